#include "graph/replace.h"

#include "graph/signature.h"

struct replacements replacements_for(struct arena *arena, const struct graph *graph)
{
    int count = graph->nodes.count;
    return (struct replacements){arena_new(arena, struct node *, (size_t)count), count};
}

static void replace(struct node **slot, struct replacements replacements)
{
    if ((*slot)->id < replacements.count && replacements.of[(*slot)->id])
        *slot = replacements.of[(*slot)->id];
}

void replace_inputs(struct node *node, struct replacements replacements)
{
    for (int i = 0; i < node->input_count; i++)
        replace(&node->inputs[i], replacements);
}

void replace_outputs(struct graph *graph, struct replacements replacements)
{
    list_each (output, &graph->outputs)
        replace(&output->node, replacements);
}

void replace_everywhere(struct graph *graph, struct replacements replacements)
{
    list_each (node, &graph->nodes)
        replace_inputs(*node, replacements);
    replace_outputs(graph, replacements);
    graph_sort(graph);
}

struct node *first_equal_node(struct equal_nodes *nodes, struct node *node)
{
    if (node->primitive == PRIM_WEIGHT || node->primitive == PRIM_HOLE ||
        node->primitive == PRIM_SCHEDULED)
        return node;
    struct signature signature = node_signature(node);
    nodes->key.count = 0;
    for (int i = 0; i < signature.count; i++)
        list_push(nodes->known.arena, &nodes->key, signature.words[i]);
    for (int i = 0; i < node->input_count; i++)
        list_push(nodes->known.arena, &nodes->key, node->inputs[i]->id);
    size_t size = (size_t)nodes->key.count * sizeof(int64_t);
    struct node *first = table_get(&nodes->known, nodes->key.items, size);
    if (!first)
        table_put(&nodes->known, nodes->key.items, size, node);
    return first ? first : node;
}
