#include "passes/simplify.h"

#include "graph/replace.h"
#include "passes/identities.h"

struct simplifier {
    struct graph *graph;
    struct arena scratch;
    struct equal_nodes equals;
    node_list replacements; // by id
    // By id, for the original nodes: a concat that only a concat on the same axis reads. The outer
    // one takes its parts; doing that at every level of a chain would take quadratic time.
    bool *is_nested;
    int original_count;
};

static void find_nested_concats(struct simplifier *simplifier)
{
    simplifier->is_nested =
        arena_new(&simplifier->scratch, bool, (size_t)simplifier->original_count);
    list_each (item, &simplifier->graph->nodes) {
        const struct node *node = *item;
        for (int i = 0; node->primitive == PRIM_CONCAT && i < node->input_count; i++) {
            const struct node *part = node->inputs[i];
            simplifier->is_nested[part->id] = part->primitive == PRIM_CONCAT && part->users == 1 &&
                                              part->concat_axis == node->concat_axis;
        }
    }
}

static bool is_nested(const struct simplifier *simplifier, const struct node *node)
{
    return node->id < simplifier->original_count && simplifier->is_nested[node->id];
}

static node_list flat_parts(struct simplifier *simplifier, struct node *concat)
{
    node_list parts = {0}, stack = {0};
    list_push(&simplifier->scratch, &stack, concat);
    while (stack.count) {
        struct node *node = stack.items[--stack.count];
        if (node != concat && !is_nested(simplifier, node))
            list_push(&simplifier->scratch, &parts, node);
        else
            for (int i = node->input_count - 1; i >= 0; i--)
                list_push(&simplifier->scratch, &stack, node->inputs[i]);
    }
    return parts;
}

static struct node *rewrite(struct simplifier *simplifier, struct node *node)
{
    if (node->primitive != PRIM_CONCAT)
        return simpler_node(simplifier->graph, node);
    return simpler_concat(simplifier->graph, node, flat_parts(simplifier, node));
}

static struct replacements replacements_so_far(const struct simplifier *simplifier)
{
    return (struct replacements){simplifier->replacements.items, simplifier->replacements.count};
}

// What a rewrite has built may exist already, too.
static void merge_new_nodes(struct simplifier *simplifier)
{
    while (simplifier->replacements.count < simplifier->graph->nodes.count) {
        struct node *node = simplifier->graph->nodes.items[simplifier->replacements.count];
        replace_inputs(node, replacements_so_far(simplifier));
        list_push(&simplifier->scratch, &simplifier->replacements,
                  first_equal_node(&simplifier->equals, node));
    }
}

static bool simplify_node(struct simplifier *simplifier, struct node *node)
{
    replace_inputs(node, replacements_so_far(simplifier));
    if (is_nested(simplifier, node))
        return true;
    simplifier->graph->origin = node->origin;
    struct node *simpler = rewrite(simplifier, node);
    if (!simpler)
        return false;
    merge_new_nodes(simplifier);
    struct node **replacements = simplifier->replacements.items;
    replacements[node->id] =
        simpler == node ? first_equal_node(&simplifier->equals, node) : replacements[simpler->id];
    return true;
}

bool simplify_graph(struct graph *graph)
{
    struct simplifier simplifier = {.graph = graph, .original_count = graph->nodes.count};
    simplifier.equals.known.arena = &simplifier.scratch;
    const struct origin *origin = graph->origin;
    find_nested_concats(&simplifier);
    list_each (node, &graph->nodes)
        list_push(&simplifier.scratch, &simplifier.replacements, *node);
    bool done = true;
    for (int id = 0; done && id < simplifier.original_count; id++)
        done = simplify_node(&simplifier, graph->nodes.items[id]);
    replace_outputs(graph, replacements_so_far(&simplifier));
    graph->origin = origin;
    graph_sort(graph);
    arena_free(&simplifier.scratch);
    return done;
}
