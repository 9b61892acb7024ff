#include "client/library/recipe.h"

#include "base/dtype.h"
#include "base/precision.h"
#include "client/library/frame_options.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void recipe_free(struct recipe *recipe)
{
    if (!recipe)
        return;
    if (recipe->request.fd >= 0)
        close(recipe->request.fd);
    tree_free(&recipe->tree);
    free(recipe);
}

static const char *keep(struct recipe *recipe, const char *string)
{
    return tree_copy(&recipe->tree, string, string ? strlen(string) : 0);
}

static bool keep_shapes(struct recipe *recipe, const opfuse_load_options *options,
                        struct error *error)
{
    struct tree *tree = &recipe->tree;
    struct model_request *request = &recipe->request;
    msgpack_object shapes = tree_map(tree, options->shape_count);
    request->values = tree_alloc(tree, options->shape_count, sizeof *request->values);
    recipe->given = tree_alloc(tree, options->shape_count, sizeof *recipe->given);
    for (size_t i = 0; !tree->failed && i < options->shape_count; i++) {
        const opfuse_shape *given = &options->shapes[i];
        struct input_value value = {.name = keep(recipe, given->name)};
        if (!shape_from_dims(&value.shape, given->rank, given->dims, error))
            return fail_in(error, "'%s'", value.name);
        if (given->data) {
            recipe->given[request->value_count] = given->data;
            request->values[request->value_count++] = value;
        } else {
            tree_add(&shapes, value.name, tree_ints(tree, given->dims, given->rank));
        }
    }
    if (options->shape_count > request->value_count)
        tree_add(&request->keys, "shapes", shapes);
    return true;
}

static bool keep_example(struct recipe *recipe, const opfuse_load_options *options,
                         struct error *error)
{
    msgpack_object example = tree_map(&recipe->tree, options->example_count);
    for (size_t i = 0; i < options->example_count; i++) {
        const opfuse_shape *given = &options->example[i];
        const char *name = keep(recipe, given->name);
        struct shape shape;
        if (!shape_from_dims(&shape, given->rank, given->dims, error))
            return fail_in(error, "'%s'", name);
        if (given->data)
            return fail(error, ERROR_BAD_REQUEST, "the data of '%s' belongs in `shapes`", name);
        tree_add(&example, name, tree_ints(&recipe->tree, shape.dims, given->rank));
    }
    if (options->example_count)
        tree_add(&recipe->request.keys, "example", example);
    return true;
}

static void keep_state(struct recipe *recipe, const opfuse_load_options *options)
{
    msgpack_object state = tree_map(&recipe->tree, options->state_count);
    for (size_t i = 0; i < options->state_count; i++)
        tree_add(&state, keep(recipe, options->state[i].output),
                 tree_string(keep(recipe, options->state[i].input)));
    if (options->state_count)
        tree_add(&recipe->request.keys, "state", state);
}

static bool keep_options(struct recipe *recipe, const opfuse_load_options *given,
                         struct error *error)
{
    opfuse_load_options options;
    if (!options_copy(&options, sizeof options, given, error))
        return false;
    if ((unsigned)options.precision > OPFUSE_F16_FAST)
        return fail(error, ERROR_BAD_REQUEST, "%d is not an opfuse_precision", options.precision);
    const char *path = recipe->request.path;
    msgpack_object *keys = &recipe->request.keys;
    *keys = tree_map(&recipe->tree, 9);
    tree_add(keys, "precision", tree_string(precision_name((enum precision)options.precision)));
    tree_add(keys, "fuse", tree_bool(!options.no_fuse));
    tree_add(keys, "cache_only", tree_bool(options.cache_only));
    if (options.label || path)
        tree_add(keys, "label",
                 options.label ? tree_string(keep(recipe, options.label)) : label_of(path));
    msgpack_object outputs = tree_array(&recipe->tree, options.output_count);
    for (size_t i = 0; i < options.output_count; i++)
        tree_push(&outputs, tree_string(keep(recipe, options.outputs[i])));
    if (options.output_count)
        tree_add(keys, "outputs", outputs);
    keep_state(recipe, &options);
    return keep_shapes(recipe, &options, error) && keep_example(recipe, &options, error) &&
           add_frames(&recipe->tree, keys, &options, error) && tree_check(&recipe->tree, error);
}

static bool keep_value(struct recipe *recipe, const msgpack_object *model, size_t index,
                       struct error *error)
{
    struct input_value *value = &recipe->request.values[index];
    const msgpack_object *input = declared_input(model, value->name);
    enum dtype dtype;
    if (!dtype_from_name(tree_text(&recipe->tree, input, "dtype"), &dtype) ||
        shape_count(&value->shape) < 0)
        return fail(error, ERROR_BAD_REQUEST, "the graph has no input '%s' that can hold %s",
                    value->name, shape_text(&value->shape).string);
    value->size = (size_t)shape_count(&value->shape) * dtype_size(dtype);
    value->bytes = tree_copy(&recipe->tree, recipe->given[index], value->size);
    return tree_check(&recipe->tree, error);
}

// The size of a value's data shows only in its input's dtype, so the daemon is first asked for
// that.
static bool keep_values(opfuse_client *client, struct recipe *recipe, struct error *error)
{
    if (!recipe->request.value_count)
        return true;
    struct reply reply = {0};
    send_model(&client->link, "load", &recipe->request, &reply, error);
    const msgpack_object *model = map_get(reply.error, "model");
    bool ok = model;
    for (size_t i = 0; ok && i < recipe->request.value_count; i++)
        ok = keep_value(recipe, model, i, error);
    reply_free(&reply);
    return ok;
}

struct recipe *recipe_new(opfuse_client *client, int fd, const char *path,
                          const opfuse_load_options *options, struct error *error)
{
    struct recipe *recipe = fd < 0 ? NULL : calloc(1, sizeof *recipe);
    if (!recipe) {
        if (fd >= 0) {
            close(fd);
            fail(error, ERROR_INTERNAL, "out of memory");
        }
        return NULL;
    }
    recipe->request.fd = fd;
    recipe->request.path = path ? keep(recipe, path) : NULL;
    if (keep_options(recipe, options, error) && keep_values(client, recipe, error))
        return recipe;
    recipe_free(recipe);
    return NULL;
}
