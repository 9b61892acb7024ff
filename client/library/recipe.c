// Loading a graph in a way that can be repeated after a reconnect. A graph from a file is read
// again, so that no client holds a copy of the weights.
#include "client/library/client.h"
#include "read/edit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct recipe {
    struct tree tree; // owns all but the descriptor
    int fd;
    const char *path;
    uint64_t stamp; // 0 until the first load
    const void *bytes;
    size_t size;

    msgpack_object keys;
    const char **outputs;
    opfuse_shape *shapes;
    size_t output_count, shape_count;
};

void recipe_free(struct recipe *recipe)
{
    if (!recipe)
        return;
    if (recipe->fd >= 0)
        close(recipe->fd);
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
    msgpack_object shapes = tree_map(&recipe->tree, options->shape_count);
    recipe->shapes = tree_alloc(&recipe->tree, options->shape_count, sizeof *recipe->shapes);
    for (size_t i = 0; recipe->shapes && i < options->shape_count; i++) {
        opfuse_shape *shape = &recipe->shapes[recipe->shape_count++];
        *shape = options->shapes[i];
        shape->name = keep(recipe, shape->name);
        if (shape->rank > OPFUSE_MAX_RANK)
            return fail(error, ERROR_BAD_REQUEST, "the shape of '%s' has over %d dimensions",
                        shape->name, OPFUSE_MAX_RANK);
        if (!shape->data)
            tree_add(&shapes, shape->name, tree_ints(&recipe->tree, shape->dims, shape->rank));
    }
    tree_add(&recipe->keys, "shapes", shapes);
    return true;
}

static bool keep_options(struct recipe *recipe, const opfuse_load_options *given,
                         struct error *error)
{
    opfuse_load_options options;
    if (!options_copy(&options, sizeof options, given, error))
        return false;
    if (options.precision != OPFUSE_F32 && options.precision != OPFUSE_F16)
        return fail(error, ERROR_BAD_REQUEST, "%d is not an opfuse_precision", options.precision);
    recipe->keys = tree_map(&recipe->tree, 5);
    tree_add(&recipe->keys, "precision", tree_string(options.precision ? "f16" : "f32"));
    tree_add(&recipe->keys, "fuse", tree_bool(!options.no_fuse));
    tree_add(&recipe->keys, "cache_only", tree_bool(options.cache_only));
    if (options.label || recipe->path)
        tree_add(&recipe->keys, "label",
                 options.label ? tree_string(keep(recipe, options.label)) : label_of(recipe->path));
    recipe->outputs = tree_alloc(&recipe->tree, options.output_count, sizeof *recipe->outputs);
    for (size_t i = 0; recipe->outputs && i < options.output_count; i++)
        recipe->outputs[recipe->output_count++] = keep(recipe, options.outputs[i]);
    return keep_shapes(recipe, &options, error) && tree_check(&recipe->tree, error);
}

// The size of the data shows only once the model is read, so the first load copies it.
static bool bind_constant(struct recipe *recipe, struct model *model, opfuse_shape *given,
                          struct error *error)
{
    struct array array = {.shape.rank = (int)given->rank, .bytes = (void *)given->data};
    memcpy(array.shape.dims, given->dims, sizeof given->dims);
    const char *dtype = tree_text(&model->tree, model_find_input(model, given->name), "dtype");
    if (!dtype_from_name(dtype, &array.dtype) || shape_count(&array.shape) < 0)
        return fail(error, ERROR_BAD_REQUEST, "the graph has no input '%s' that can hold %s",
                    given->name, shape_text(&array.shape).string);
    if (!recipe->stamp)
        given->data = tree_copy(&recipe->tree, given->data, array_size(&array));
    return tree_check(&recipe->tree, error) &&
           model_bind_constant(model, given->name, &array, error);
}

static bool prepare(struct recipe *recipe, struct model *model, struct error *error)
{
    model->stamp = 1;
    bool read = recipe->path
                    ? model_read_open(model, recipe->fd, recipe->path, error)
                    : model_parse(model, FORMAT_UNKNOWN, recipe->bytes, recipe->size, error);
    if (recipe->path && recipe->stamp && recipe->stamp != model->stamp)
        return fail(error, ERROR_INVALID_GRAPH,
                    "%s has changed since it was loaded, so load it again%s%s", recipe->path,
                    read ? "" : "; ", read ? "" : error->message);
    if (!read)
        return false;
    for (size_t i = 0; i < recipe->shape_count; i++)
        if (recipe->shapes[i].data && !bind_constant(recipe, model, &recipe->shapes[i], error))
            return false;
    recipe->stamp = model->stamp;
    return !recipe->output_count || model_cut(model, recipe->outputs, recipe->output_count, error);
}

static bool follow(opfuse_client *client, struct recipe *recipe, struct reply *reply,
                   struct error *error)
{
    struct model model = {0};
    bool ok = link_check(&client->link, false, error) && prepare(recipe, &model, error) &&
              client_send_model(client, "load", &model, &recipe->keys, reply, error);
    model_free(&model);
    return ok;
}

bool graph_restore(opfuse_graph *graph, struct error *error)
{
    struct reply reply = {0};
    bool ok = follow(graph->client, graph->recipe, &reply, error);
    if (ok)
        graph_note_load(graph, reply.result);
    reply_free(&reply);
    return ok;
}

static bool keep_source(struct recipe *recipe, const char *path, const void *bytes, size_t size,
                        struct error *error)
{
    char absolute[PATH_MAX];
    if (!path) {
        recipe->size = bytes ? size : 0;
        recipe->bytes = tree_copy(&recipe->tree, bytes, recipe->size);
        return true;
    }
    if (!absolute_path(absolute, path, error))
        return false;
    recipe->path = keep(recipe, absolute);
    recipe->fd = file_open(path, error);
    return recipe->fd >= 0 || fail_in(error, "%s", path);
}

static opfuse_status load(opfuse_client *client, const char *path, const void *bytes, size_t size,
                          const opfuse_load_options *options, opfuse_graph **graph)
{
    struct error *error = last_error();
    struct recipe *recipe = calloc(1, sizeof *recipe);
    struct reply reply = {0};
    *graph = NULL;
    if (!recipe)
        return status_of(fail(error, ERROR_INTERNAL, "out of memory"), client);
    recipe->fd = -1;
    if (keep_source(recipe, path, bytes, size, error) && keep_options(recipe, options, error) &&
        follow(client, recipe, &reply, error))
        *graph = graph_adopt(client, reply.result, error);
    if (*graph)
        (*graph)->recipe = recipe;
    else
        recipe_free(recipe);
    reply_free(&reply);
    return status_of(*graph, client);
}

opfuse_status opfuse_load_file(opfuse_client *client, const char *path,
                               const opfuse_load_options *options, opfuse_graph **graph)
{
    return load(client, path ? path : "", NULL, 0, options, graph);
}

opfuse_status opfuse_load_memory(opfuse_client *client, const void *bytes, size_t size,
                                 const opfuse_load_options *options, opfuse_graph **graph)
{
    return load(client, NULL, bytes, size, options, graph);
}
