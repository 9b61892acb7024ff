#include "passes/branches.h"

#include "base/util.h"
#include "graph/query.h"
#include "passes/stage.h"

enum { LONGEST_BRANCH = 5 };

static bool takes_a_turn(const struct node *node)
{
    return node->primitive == PRIM_SCHEDULED || (node_is_root(node) && !node->is_constant);
}

int *branch_depths(struct arena *arena, const struct graph *graph)
{
    int *depths = arena_new(arena, int, (size_t)graph->nodes.count);
    int64_t deepest = 0;
    list_each (item, &graph->nodes) {
        const struct node *node = *item;
        int64_t depth = max64(deepest - LONGEST_BRANCH, 0);
        for (int i = 0; i < node->input_count; i++)
            depth = max64(depth, depths[node->inputs[i]->id]);
        depths[node->id] = (int)depth + takes_a_turn(node);
        deepest = max64(deepest, depths[node->id]);
    }
    return depths;
}

static bool has_convolutions(const struct graph *graph)
{
    list_each (node, &graph->nodes)
        if ((*node)->primitive == PRIM_SCHEDULED &&
            (*node)->stage->problem->root->primitive == PRIM_CONV)
            return true;
    return false;
}

void interleave_branches(struct graph *graph)
{
    if (!has_convolutions(graph))
        return;
    struct arena scratch = {0};
    const int *depths = branch_depths(&scratch, graph);
    node_list *by_depth = arena_new(&scratch, node_list, (size_t)graph->nodes.count);
    list_each (node, &graph->nodes)
        list_push(&scratch, &by_depth[depths[(*node)->id]], *node);
    for (int depth = 0, id = 0; id < graph->nodes.count; depth++) {
        list_each (node, &by_depth[depth]) {
            (*node)->id = id;
            graph->nodes.items[id++] = *node;
        }
    }
    arena_free(&scratch);
}
