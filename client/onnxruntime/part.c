#include "client/onnxruntime/part.h"

#include "client/onnxruntime/document.h"
#include "client/onnxruntime/run.h"
#include "proto/scan.h"

#include <unistd.h>

static size_t count_edges(const struct vertices *members)
{
    size_t count = 1;
    for (size_t i = 0; i < members->count; i++)
        count += members->items[i]->inputs.count + members->items[i]->outputs.count;
    return count;
}

// Each is listed once: the list itself is the mark.
static void list_edge(struct edges *list, struct edge *edge)
{
    if (edge->mark != list->items)
        list->items[list->count++] = edge;
    edge->mark = list->items;
}

// The model's own come first, and in its order, which the graph's hash goes by.
static void list_ports(struct scratch *scratch, struct edges *list, struct values own,
                       const struct edges *found)
{
    for (size_t i = 0; i < own.count; i++) {
        const char *name = value_name(scratch, own.items[i]);
        for (size_t j = 0; j < found->count; j++)
            if (strcmp(found->items[j]->name, name) == 0)
                list_edge(list, found->items[j]);
    }
    for (size_t i = 0; i < found->count; i++)
        list_edge(list, found->items[i]);
}

static bool find_borders(const struct outline *outline, const struct vertices *members,
                         struct borders *borders)
{
    struct scratch *scratch = outline->scratch;
    struct edges inputs = {0}, outputs = {0};
    struct edges *lists[] = {&inputs, &outputs, &borders->inputs, &borders->outputs};
    for (size_t i = 0, room = count_edges(members); i < 4; i++)
        if (!(lists[i]->items = scratch_new(scratch, struct edge *, room)))
            return false;
    const struct vertex *member = members->items[0];
    each_vertex (vertex, outline) {
        bool is_member = in_one_part(vertex, member);
        for (size_t i = 0; i < vertex->inputs.count; i++) {
            struct edge *edge = vertex->inputs.items[i];
            if (!edge->is_constant && is_member != in_one_part(edge->producer, member))
                list_edge(is_member ? &inputs : &outputs, edge);
        }
        for (size_t i = 0; is_member && i < vertex->outputs.count; i++)
            if (vertex->outputs.items[i]->is_output)
                list_edge(&outputs, vertex->outputs.items[i]);
    }
    list_ports(scratch, &borders->inputs, graph_inputs(scratch, outline->graph), &inputs);
    list_ports(scratch, &borders->outputs, graph_outputs(scratch, outline->graph), &outputs);
    return true;
}

static struct port *ports_of(struct part *part, struct scratch *scratch, const struct edges *edges)
{
    struct port *ports = tree_alloc(&part->tree, edges->count + 1, sizeof *ports);
    for (size_t i = 0; ports && i < edges->count; i++) {
        const struct edge *edge = edges->items[i];
        struct dimensions dimensions = value_dimensions(scratch, edge->info);
        int64_t *sizes = tree_alloc(&part->tree, dimensions.rank + 1, sizeof *sizes);
        ports[i] = (struct port){tree_copy(&part->tree, edge->name, strlen(edge->name)),
                                 .is_scalar = dimensions.rank == 0, .rank = dimensions.rank,
                                 .sizes = sizes};
        for (size_t axis = 0; sizes && axis < dimensions.rank; axis++) {
            sizes[axis] = dimensions.sizes[axis];
            ports[i].is_open |= sizes[axis] < 0;
        }
    }
    return ports;
}

// The file's name, or else the graph's.
static const char *label_for(struct part *part, const struct outline *outline)
{
    enum { LONGEST = 63 };
    const char *name = NULL;
    check(outline->scratch, ort->Graph_GetModelPath(outline->graph, &name));
    if (name && *name)
        name = basename(name);
    else if (!check(outline->scratch, ort->Graph_GetName(outline->graph, &name)))
        name = "";
    return tree_copy(&part->tree, name, utf8_prefix(name, strnlen(name, LONGEST)));
}

static OrtStatus *no_state(OrtNodeComputeInfo *base, OrtNodeComputeContext *context, void **state)
{
    (void)context;
    *state = base;
    return NULL;
}

static void release_state(OrtNodeComputeInfo *base, void *state)
{
    (void)base, (void)state;
}

static OrtStatus *compute(OrtNodeComputeInfo *base, void *state, OrtKernelContext *context)
{
    (void)state;
    return part_run((struct part *)base, context);
}

struct part *part_new(struct connection *connection, const struct outline *outline,
                      const struct vertices *members, struct error *error)
{
    struct borders borders = {0};
    struct part *part = find_borders(outline, members, &borders) ? malloc(sizeof *part) : NULL;
    if (!part) {
        fail(error, ERROR_INTERNAL, "out of memory");
        return NULL;
    }
    *part = (struct part){.base = {API_VERSION, no_state, compute, release_state},
                          .connection = connection,
                          .document = document_write(outline->graph, members, &borders, error),
                          .input_count = borders.inputs.count,
                          .output_count = borders.outputs.count};
    part->label = label_for(part, outline);
    part->inputs = ports_of(part, outline->scratch, &borders.inputs);
    part->outputs = ports_of(part, outline->scratch, &borders.outputs);
    if (part->document >= 0 && tree_check(&part->tree, error))
        return part;
    part_free(part);
    return NULL;
}

opfuse_graph *part_graph(const struct part *part)
{
    return part->generation == part->connection->generation ? part->graph : NULL;
}

void part_free(struct part *part)
{
    if (!part)
        return;
    if (part->connection->owner == getpid())
        opfuse_unload(part_graph(part));
    if (part->document >= 0)
        close(part->document);
    tree_free(&part->tree);
    free(part);
}

opfuse_status part_survey(const struct part *part, opfuse_survey **survey)
{
    opfuse_load_options options = {sizeof options,
                                   .precision = part->connection->settings.precision};
    return opfuse_survey_fd(part->connection->client, part->document, &options, survey);
}

opfuse_status part_load(struct part *part, opfuse_load_options options)
{
    struct connection *connection = part->connection;
    options.size = sizeof options;
    options.precision = connection->settings.precision;
    options.label = part->label;
    opfuse_graph *earlier = part_graph(part), *graph;
    opfuse_status status = opfuse_load_fd(connection->client, part->document, &options, &graph);
    if (status)
        return status;
    opfuse_unload(earlier);
    part->graph = graph;
    part->generation = connection->generation;
    return OPFUSE_OK;
}

static bool find_slots(struct scratch *scratch, struct port *ports, size_t count,
                       struct values values)
{
    for (struct port *port = ports; port < ports + count; port++) {
        for (port->slot = 0; port->slot < values.count; port->slot++)
            if (strcmp(value_name(scratch, values.items[port->slot]), port->name) == 0)
                break;
        if (port->slot == values.count)
            return false;
    }
    return true;
}

bool part_bind(struct part *part, struct scratch *scratch, const OrtNode *fused)
{
    struct values outputs = node_outputs(scratch, fused);
    return outputs.count == part->output_count &&
           find_slots(scratch, part->outputs, part->output_count, outputs) &&
           find_slots(scratch, part->inputs, part->input_count, node_inputs(scratch, fused));
}
