#include "graph/ir.h"
#include "graph/query.h"

struct visit {
    struct node *node;
    int next_input;
};

struct sorter {
    struct graph *graph;
    struct arena scratch;
    LIST(struct visit) stack;
};

// Holds whatever stale id a node has, so no marks need clearing.
static bool is_placed(const struct graph *graph, const struct node *node)
{
    return node->id >= 0 && node->id < graph->nodes.count && graph->nodes.items[node->id] == node;
}

static void place(struct graph *graph, struct node *node)
{
    node->id = graph->nodes.count;
    node->users = 0;
    node->is_constant = node_computes_constant(node);
    list_push(graph->arena, &graph->nodes, node);
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i]->users++;
}

static void enter(struct sorter *sorter, struct node *node)
{
    if (!is_placed(sorter->graph, node))
        list_push(&sorter->scratch, &sorter->stack, (struct visit){node, 0});
}

static void place_after_inputs(struct sorter *sorter, struct node *node)
{
    enter(sorter, node);
    while (sorter->stack.count) {
        struct visit *top = &sorter->stack.items[sorter->stack.count - 1];
        if (top->next_input < top->node->input_count) {
            enter(sorter, top->node->inputs[top->next_input++]);
        } else {
            place(sorter->graph, top->node);
            sorter->stack.count--;
        }
    }
}

void graph_sort(struct graph *graph)
{
    struct sorter sorter = {.graph = graph};
    // A fresh list, since a caller may still hold the old one.
    int capacity = graph->nodes.count;
    list_reserve(graph->arena, &graph->nodes, capacity);
    list_each (input, &graph->inputs)
        place_after_inputs(&sorter, input->node);
    list_each (output, &graph->outputs) {
        place_after_inputs(&sorter, output->node);
        output->node->users++;
    }
    arena_free(&sorter.scratch);
}
