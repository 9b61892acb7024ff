#include "passes/pools.h"

#include "graph/build.h"
#include "graph/query.h"
#include "graph/replace.h"

static bool mixes_channels_alone(const struct node *conv)
{
    return conv->primitive == PRIM_CONV && conv->encoding.kind == ENCODING_NONE &&
           window_is_pointwise(&conv->conv.window);
}

// The pool may get more channels, which must not cost it more than the convolution saves.
static bool gains_by_going_first(const struct node *pool)
{
    if (pool->primitive != PRIM_POOL || pool->pool.kind == POOL_MAX || pool->is_constant)
        return false;
    const struct node *conv = pool->inputs[0];
    const struct window *window = &pool->pool.window;
    return mixes_channels_alone(conv) && conv->users == 1 &&
           window->stride[0] * window->stride[1] > 1 &&
           window->size[0] * window->size[1] <= conv->shape.dims[3].literal / conv->conv.groups;
}

void pool_before_products(struct graph *graph)
{
    struct arena scratch = {0};
    struct replacements replacements = replacements_for(&scratch, graph);
    for (int id = 0; id < replacements.count; id++) {
        const struct node *pool = graph->nodes.items[id];
        if (!gains_by_going_first(pool))
            continue;
        const struct node *conv = pool->inputs[0];
        struct node *first = ir_clone(graph, pool, conv->inputs);
        first->shape.dims[3] = conv->inputs[0]->shape.dims[3];
        replacements.of[id] = ir_clone(graph, conv, (struct node *[]){first, conv->inputs[1]});
        replacements.of[id]->shape = pool->shape;
    }
    if (graph->nodes.count > replacements.count)
        replace_everywhere(graph, replacements);
    arena_free(&scratch);
}
