#include "client/onnxruntime/outline.h"

#include <search.h>
#include <stdio.h>

struct reader {
    struct scratch *scratch;
    void *edges; // a search tree, by name
};

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct edge *)a)->name, ((const struct edge *)b)->name);
}

static struct edge *edge_of(struct reader *reader, const OrtValueInfo *info)
{
    struct scratch *scratch = reader->scratch;
    struct edge *fresh = scratch_new(scratch, struct edge, 1), **known = NULL;
    if (fresh) {
        *fresh = (struct edge){info, value_name(scratch, info),
                               .is_constant = value_is_constant(scratch, info)};
        known = tsearch(fresh, &reader->edges, by_name);
    }
    scratch->tree.failed |= !known;
    return known ? *known : NULL;
}

static void add_edges(struct reader *reader, struct edges *edges, struct values values)
{
    for (size_t i = 0; edges->items && i < values.count; i++) {
        struct edge *edge = values.items[i] ? edge_of(reader, values.items[i]) : NULL;
        if (edge)
            edges->items[edges->count++] = edge;
    }
}

static void read_vertex(struct reader *reader, struct vertex *vertex, const OrtNode *node)
{
    struct scratch *scratch = reader->scratch;
    struct values inputs = node_inputs(scratch, node), captures = node_captures(scratch, node);
    struct values outputs = node_outputs(scratch, node);
    *vertex = (struct vertex){
        node,
        node_text(scratch, node, ort->Node_GetOperatorType),
        node_text(scratch, node, ort->Node_GetDomain),
        node_text(scratch, node, ort->Node_GetName),
        .inputs.items = scratch_new(scratch, struct edge *, inputs.count + captures.count + 1),
        .outputs.items = scratch_new(scratch, struct edge *, outputs.count + 1)};
    if (*node_text(scratch, node, ort->Node_GetEpName))
        vertex->why_left = ALREADY_PLACED;
    add_edges(reader, &vertex->inputs, inputs);
    vertex->first_capture = vertex->inputs.count;
    add_edges(reader, &vertex->inputs, captures);
    add_edges(reader, &vertex->outputs, outputs);
    for (size_t i = 0; i < vertex->outputs.count; i++)
        vertex->outputs.items[i]->producer = vertex;
    if (!*vertex->name && vertex->outputs.count)
        vertex->name = vertex->outputs.items[0]->name;
}

static void keep(void *edge)
{
    (void)edge;
}

bool outline_read(struct outline *outline, struct scratch *scratch, const OrtGraph *graph)
{
    struct reader reader = {scratch, NULL};
    struct nodes nodes = graph_nodes(scratch, graph);
    struct values outputs = graph_outputs(scratch, graph);
    const OrtNode *parent = NULL;
    check(scratch, ort->Graph_GetParentNode(graph, &parent));
    *outline = (struct outline){scratch, graph, parent != NULL,
                                scratch_new(scratch, struct vertex, nodes.count + 1), nodes.count};
    for (size_t i = 0; outline->vertices && i < nodes.count; i++)
        read_vertex(&reader, &outline->vertices[i], nodes.items[i]);
    for (size_t i = 0; i < outputs.count; i++) {
        struct edge *edge = edge_of(&reader, outputs.items[i]);
        if (edge)
            edge->is_output = true;
    }
    tdestroy(reader.edges, keep);
    return scratch_is_sound(scratch);
}

void leave(struct outline *outline, struct vertex *vertex, const char *format, ...)
{
    if (vertex->why_left)
        return;
    char reason[ERROR_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    vertex->why_left = tree_copy(&outline->scratch->tree, reason, strlen(reason));
}

bool may_call_functions(const struct outline *outline)
{
    each_vertex (vertex, outline)
        if (*vertex->domain && strcmp(vertex->domain, PROVIDER_NAME) != 0 &&
            strcmp(vertex->domain, "com.microsoft") != 0 &&
            strncmp(vertex->domain, "ai.onnx", strlen("ai.onnx")) != 0)
            return true;
    return false;
}
