// Loading a graph in a way that can be repeated after a reconnect.
#include "base/dtype.h"
#include "base/precision.h"
#include "client/library/client.h"
#include "client/library/paths.h"
#include "client/library/preparation.h"
#include "proto/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct recipe {
    struct tree tree; // owns all of the request but its descriptor
    struct model_request request;
    const void **given; // the caller's data for each value, during the first load
};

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
    static const char *const precisions[] = {PRECISION_NAMES};
    if ((unsigned)options.precision > OPFUSE_F16_FAST)
        return fail(error, ERROR_BAD_REQUEST, "%d is not an opfuse_precision", options.precision);
    const char *path = recipe->request.path;
    msgpack_object *keys = &recipe->request.keys;
    *keys = tree_map(&recipe->tree, 9);
    tree_add(keys, "precision", tree_string(precisions[options.precision]));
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

bool graph_restore(opfuse_graph *graph, struct error *error)
{
    struct reply reply = {0};
    bool ok = send_model(&graph->client->link, "load", &graph->recipe->request, &reply, error);
    if (ok)
        graph_note_load(graph, reply.result);
    reply_free(&reply);
    return ok;
}

static int duplicate(int fd, struct error *error)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        fail(error, errno == EBADF ? ERROR_BAD_REQUEST : ERROR_BUSY,
             "cannot copy the model's descriptor: %s", strerror(errno));
    return copy;
}

bool graph_borrow_request(opfuse_graph *graph, const struct model_request *request,
                          struct error *error)
{
    if (!(graph->recipe = calloc(1, sizeof *graph->recipe)))
        return fail(error, ERROR_INTERNAL, "out of memory");
    graph->recipe->request = *request;
    graph->recipe->request.fd = duplicate(request->fd, error);
    return graph->recipe->request.fd >= 0;
}

int64_t graph_load_example(opfuse_graph *graph, const msgpack_object *example, struct error *error)
{
    struct tree tree = {0};
    struct reply reply = {0};
    struct model_request request = graph->recipe->request;
    request.keys = tree_copy_map(&tree, &request.keys, 1);
    tree_set(&tree, &request.keys, "example", *example);
    bool ok = tree_check(&tree, error) &&
              send_model(&graph->client->link, "load", &request, &reply, error);
    int64_t handle = ok ? map_int(reply.result, "graph", -1) : -1;
    reply_free(&reply);
    tree_free(&tree);
    return handle;
}

// Takes over the descriptor, which is -1 with the error set where it could not be had.
static struct recipe *recipe_new(opfuse_client *client, int fd, const char *path,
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

static opfuse_status load(opfuse_client *client, int fd, const char *path,
                          const opfuse_load_options *options, opfuse_graph **graph)
{
    struct error *error = last_error();
    struct recipe *recipe = recipe_new(client, fd, path, options, error);
    struct reply reply = {0};
    *graph = NULL;
    if (recipe && send_model(&client->link, "load", &recipe->request, &reply, error))
        *graph = graph_adopt(client, reply.result, error);
    if (*graph)
        (*graph)->recipe = recipe;
    else
        recipe_free(recipe);
    reply_free(&reply);
    return status_of(*graph, client);
}

bool ask_about_model(opfuse_client *client, const char *method, int fd,
                     const opfuse_load_options *options, struct reply *reply, struct error *error)
{
    struct recipe *recipe = recipe_new(client, duplicate(fd, error), NULL, options, error);
    bool ok = recipe && send_model(&client->link, method, &recipe->request, reply, error);
    recipe_free(recipe);
    return ok;
}

static int open_model(const char *path, char absolute[PATH_MAX], struct error *error)
{
    if (!absolute_path(absolute, path, error))
        return -1;
    int fd = file_open(path, error);
    if (fd < 0)
        fail_in(error, "%s", path);
    return fd;
}

opfuse_status opfuse_load_file(opfuse_client *client, const char *path,
                               const opfuse_load_options *options, opfuse_graph **graph)
{
    char absolute[PATH_MAX];
    return load(client, open_model(path ? path : "", absolute, last_error()), absolute, options,
                graph);
}

opfuse_status opfuse_load_memory(opfuse_client *client, const void *bytes, size_t size,
                                 const opfuse_load_options *options, opfuse_graph **graph)
{
    return load(client, memfd_from_bytes("opfuse-model", bytes, bytes ? size : 0, last_error()),
                NULL, options, graph);
}

opfuse_status opfuse_load_fd(opfuse_client *client, int fd, const opfuse_load_options *options,
                             opfuse_graph **graph)
{
    return load(client, duplicate(fd, last_error()), NULL, options, graph);
}
