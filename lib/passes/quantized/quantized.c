#include "passes/quantized/quantized.h"

#include "base/util.h"
#include "graph/replace.h"
#include "passes/quantized/rewrites.h"

typedef struct node *rewrite_function(struct rewriter *rewriter, struct node *node);

bool has_quantized_nodes(const struct graph *graph)
{
    list_each (node, &graph->nodes)
        if (node_applies(*node, SCALAR_QUANTIZE) || node_applies(*node, SCALAR_DEQUANTIZE))
            return true;
    return false;
}

static bool rewrite_each(struct graph *graph, struct word_form form, rewrite_function *rewrite)
{
    struct arena scratch = {0};
    struct replacements results = replacements_for(&scratch, graph);
    struct rewriter rewriter = {graph, form, &scratch, {.arena = &scratch}};
    bool done = true;
    for (int id = 0; done && id < results.count; id++) {
        struct node *node = graph->nodes.items[id];
        replace_inputs(node, results);
        graph->origin = node->origin;
        struct node *result = results.of[id] = rewrite(&rewriter, node);
        done = result;
        if (done && result->id >= results.count)
            result->ends_operator = node->ends_operator;
    }
    if (done) {
        replace_outputs(graph, results);
        graph_sort(graph);
    }
    arena_free(&scratch);
    return done;
}

bool encode_quantized(struct graph *graph, const struct target *target)
{
    static rewrite_function *const steps[] = {quantized_early,   with_dot_signs,
                                              with_integer_sums, looked_up,
                                              without_division,  with_small_weights};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (!rewrite_each(graph, word_form_of(target), steps[i]))
            return false;
    return true;
}
