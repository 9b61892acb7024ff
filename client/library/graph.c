// A loaded graph.
#include "base/dtype.h"
#include "client/library/frame_options.h"
#include "client/library/recipe.h"

#include <stdlib.h>
#include <string.h>

static bool read_port(struct tree *tree, const msgpack_object *map, opfuse_port *port)
{
    struct shape shape;
    enum dtype dtype;
    if (!tree_to_shape(map_get(map, "shape"), &shape) ||
        !dtype_from_name(tree_text(tree, map, "dtype"), &dtype))
        return false;
    *port = (opfuse_port){.name = tree_text(tree, map, "name"),
                          .dtype = (opfuse_dtype)dtype_to_onnx(dtype),
                          .rank = (size_t)shape.rank,
                          .bytes = (size_t)map_int(map, "bytes", 0),
                          .is_open = !map_get(map, "bytes")};
    memcpy(port->dims, shape.dims, sizeof port->dims);
    return true;
}

struct shape port_shape(const opfuse_port *port)
{
    struct shape shape = {.rank = (int)port->rank};
    memcpy(shape.dims, port->dims, sizeof port->dims);
    return shape;
}

// An input that is declared as a scalar takes any shape, so the ranks may differ.
static void name_dimensions(struct tree *tree, const msgpack_object *declared, opfuse_port *port)
{
    const msgpack_object *shape = map_get(declared, "shape");
    for (size_t axis = 0; axis < port->rank && tree_count(shape) == port->rank; axis++)
        if (tree_at(shape, axis)->type == MSGPACK_OBJECT_STR)
            port->dim_names[axis] = tree_to_string(tree, tree_at(shape, axis));
}

static void read_metadata(opfuse_graph *graph, const msgpack_object *map)
{
    struct tree *tree = &graph->tree;
    const msgpack_object *custom = map_get(map, "custom");
    size_t count = custom && custom->type == MSGPACK_OBJECT_MAP ? custom->via.map.size : 0;
    opfuse_property *properties = tree_alloc(tree, count, sizeof *properties);
    for (size_t i = 0; properties && i < count; i++)
        properties[i] = (opfuse_property){tree_to_string(tree, &custom->via.map.ptr[i].key),
                                          tree_to_string(tree, &custom->via.map.ptr[i].val)};
    graph->metadata = (opfuse_metadata){
        .producer_name = tree_text(tree, map, "producer_name"),
        .producer_version = tree_text(tree, map, "producer_version"),
        .graph_name = tree_text(tree, map, "graph_name"),
        .domain = tree_text(tree, map, "domain"),
        .description = tree_text(tree, map, "description"),
        .graph_description = tree_text(tree, map, "graph_description"),
        .version = map_int(map, "version", 0),
        .properties = properties,
        .property_count = count,
    };
    graph->info.metadata = &graph->metadata;
}

static bool read_ports(opfuse_graph *graph, const msgpack_object *result, struct error *error)
{
    const msgpack_object *inputs = map_get(result, "inputs"), *outputs = map_get(result, "outputs");
    const msgpack_object *model = map_get(result, "model");
    size_t first_output = tree_count(inputs), count = first_output + tree_count(outputs);
    graph->info.input_count = first_output;
    graph->info.output_count = tree_count(outputs);
    graph->info.state_count = tree_count(map_get(result, "state"));
    graph->ports = tree_alloc(&graph->tree, count, sizeof *graph->ports);
    for (size_t i = 0; graph->ports && i < count; i++) {
        const msgpack_object *map =
            i < first_output ? tree_at(inputs, i) : tree_at(outputs, i - first_output);
        if (!read_port(&graph->tree, map, &graph->ports[i]))
            return fail(error, ERROR_UNSUPPORTED, "a port of the graph needs a newer libopfuse");
        const char *name = graph->ports[i].name;
        if (i < first_output)
            graph->ports[i].frame =
                frame_info(&graph->tree, map_get(map_get(result, "frames"), name));
        name_dimensions(&graph->tree, map, &graph->ports[i]);
        name_dimensions(&graph->tree,
                        i < first_output ? declared_input(model, name)
                                         : declared_port(model, "outputs", name),
                        &graph->ports[i]);
    }
    return tree_check(&graph->tree, error);
}

void graph_note_load(opfuse_graph *graph, const msgpack_object *result)
{
    graph->handle = map_int(result, "graph", -1);
    if (!graph->info.hash || !string_is(map_get(result, "hash"), graph->info.hash))
        graph->info.hash = tree_text(&graph->tree, result, "hash");
    graph->info.cache_hit = string_is(map_get(result, "cache"), "hit");
    graph->info.kernels = (int)map_int(result, "kernels", 0);
    graph->info.launches = (int)map_int(result, "launches", 0);
    graph->info.compiled = (int)map_int(result, "compiled", 0);
}

opfuse_graph *graph_adopt(opfuse_client *client, const msgpack_object *result, struct error *error)
{
    opfuse_graph *graph = calloc(1, sizeof *graph);
    if (!graph) {
        link_release(&client->link, "unload", "graph", map_int(result, "graph", -1));
        fail(error, ERROR_INTERNAL, "out of memory");
        return NULL;
    }
    graph->client = client;
    TAILQ_INSERT_TAIL(&client->graphs, graph, entry);
    graph_note_load(graph, result);
    read_metadata(graph, map_get(map_get(result, "model"), "metadata"));
    if (read_ports(graph, result, error))
        return graph;
    opfuse_unload(graph);
    return NULL;
}

void graph_free(opfuse_graph *graph)
{
    TAILQ_REMOVE(&graph->client->graphs, graph, entry);
    recipe_free(graph->recipe);
    tree_free(&graph->tree);
    free(graph);
}

void opfuse_unload(opfuse_graph *graph)
{
    if (!graph)
        return;
    runs_settle(graph->client);
    link_release(&graph->client->link, "unload", "graph", graph->handle);
    graph_free(graph);
}

const opfuse_graph_info *opfuse_info(const opfuse_graph *graph)
{
    return &graph->info;
}

const opfuse_port *opfuse_input(const opfuse_graph *graph, size_t index)
{
    return index < graph->info.input_count ? &graph->ports[index] : NULL;
}

const opfuse_port *opfuse_output(const opfuse_graph *graph, size_t index)
{
    return index < graph->info.output_count ? &graph->ports[graph->info.input_count + index] : NULL;
}
