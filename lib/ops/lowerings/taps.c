#include "ops/lowerings/taps.h"

// So many are spelt out, which fuses with anything and keeps the layout. More make a reduction.
enum { MOST_UNROLLED = 4 };

struct node *linear_weights(struct call *call, struct node *distance)
{
    return FORMULA(call, "max(1 - abs(d), 0)", {"d", distance});
}

// Keys's cubic, factored so that it is exactly 0 at whole distances.
struct node *cubic_weights(struct call *call, struct node *distance, double a)
{
    if (!distance)
        return NULL;
    return FORMULA(call, "(d - 1) * (d < 1 ? ((a + 2) * d - 1) * d - 1 : a * (d - 2) * (d - 2))",
                   {"d", FORMULA(call, "min(abs(d), 2)", {"d", distance})},
                   {"a", ir_real(call->graph, distance->dtype, a)});
}

static struct node *unrolled_sum(struct graph *graph, struct node *x, int axis, struct taps taps)
{
    struct extents shape = with_extent(x->shape, axis, taps.sources->shape.dims[1 + axis]);
    struct node *sum = NULL;
    for (int64_t tap = 0; tap < taps.sources->shape.dims[0].literal; tap++) {
        struct node *read =
            gather_axis(graph, x, axis, shape, at_index(graph, taps.sources, 0, SIZE(tap)));
        struct node *term =
            ir_binary(graph, SCALAR_MUL, read, at_index(graph, taps.weights, 0, SIZE(tap)));
        sum = tap ? ir_binary(graph, SCALAR_ADD, sum, term) : term;
    }
    return sum;
}

struct node *sum_taps(struct graph *graph, struct node *x, int axis, struct taps taps)
{
    if (!x || !taps.sources || !taps.weights)
        return NULL;
    struct extents shape = taps.sources->shape;
    if (!shape.dims[0].open && shape.dims[0].literal <= MOST_UNROLLED)
        return unrolled_sum(graph, x, axis, taps);
    struct gather_map map;
    for (int d = 0; d < x->shape.rank; d++) {
        map.from[d] = d == axis ? -1 : 1 + d;
        if (d != axis)
            shape.dims[1 + d] = x->shape.dims[d];
    }
    struct node *terms =
        ir_binary(graph, SCALAR_MUL, ir_gather(graph, x, shape, &map, &taps.sources), taps.weights);
    return ir_reshape(graph, ir_reduce(graph, SCALAR_ADD, terms, 1), without_axes(&shape, 1));
}
