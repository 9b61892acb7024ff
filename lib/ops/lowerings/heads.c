#include "ops/lowerings/heads.h"

#include <math.h>

struct node *split_heads(struct call *call, struct node *x, int64_t heads)
{
    struct graph *graph = call->graph;
    if (!x || !check_rank(graph, "an input whose heads lie side by side", x, 3))
        return NULL;
    int64_t width = decide_value(x->shape.dims[2]);
    if (heads < 1 || width % heads)
        return refuse(graph, "shape %s does not divide into %" PRId64 " heads", SHAPE_OF(x), heads);
    x = ir_reshape(graph, x, EXTENTS(x->shape.dims[0], x->shape.dims[1], heads, width / heads));
    return move_axis(graph, x, LENGTH_AXIS, HEAD_AXIS);
}

struct node *join_heads(struct graph *graph, struct node *x)
{
    if (!x)
        return NULL;
    const struct size *dims = x->shape.dims;
    return ir_reshape(
        graph, move_axis(graph, x, HEAD_AXIS, LENGTH_AXIS),
        EXTENTS(dims[BATCH_AXIS], dims[LENGTH_AXIS], size_mul(dims[HEAD_AXIS], dims[DEPTH_AXIS])));
}

struct node *per_sequence(struct call *call, const char *name, struct size batch)
{
    struct node *x = call_input(call, name);
    if (!decide_equal(node_count(x), batch))
        return refuse(call->graph, "'%s' of shape %s does not suit a batch of %" PRId64, name,
                      SHAPE_OF(x), size_example(batch));
    return along_axis(call->graph, ir_cast(call->graph, x, DTYPE_I32), BATCH_AXIS, 4);
}

struct node *query_places(struct graph *graph, struct node *first, struct size count)
{
    return ir_binary(graph, SCALAR_ADD, along_axis(graph, ir_iota(graph, count), QUERY_AXIS, 4),
                     first);
}

struct node *key_places(struct graph *graph, struct size count)
{
    return along_axis(graph, ir_iota(graph, count), KEY_AXIS, 4);
}

struct node *and_also(struct graph *graph, struct node *test, struct node *other)
{
    return test ? ir_binary(graph, SCALAR_AND, test, other) : other;
}

bool check_paired(struct call *call, const char *first, const char *second)
{
    return call_has(call, first) == call_has(call, second) ||
           refuse(call->graph, "'%s' and '%s' must be given together", first, second);
}

struct node *after_past(struct call *call, const char *name, struct node *rows)
{
    struct node *past = call_input(call, name);
    if (!past)
        return rows;
    if (!check_rank(call->graph, "a past", past, 4))
        return NULL;
    return ir_concat(call->graph, (struct node *[]){past, rows}, 2, LENGTH_AXIS);
}

struct node *rows_at(struct graph *graph, struct node *x, struct node *places)
{
    if (!x || !places)
        return NULL;
    struct extents shape = with_extent(x->shape, LENGTH_AXIS, places->shape.dims[LENGTH_AXIS]);
    return gather_axis(graph, x, LENGTH_AXIS, shape, places);
}

static bool check_operands(struct graph *graph, const struct attention *attention)
{
    const struct node *q = attention->queries, *k = attention->keys, *v = attention->values;
    if (!q || !k || !v || !check_rank(graph, "the queries", q, 4) ||
        !check_rank(graph, "the keys", k, 4) || !check_rank(graph, "the values", v, 4))
        return false;
    struct extents keys = without_axes(&k->shape, 1U << DEPTH_AXIS);
    struct extents values = without_axes(&v->shape, 1U << DEPTH_AXIS);
    bool fits = decide_same_shape(&keys, &values) &&
                decide_equal(q->shape.dims[BATCH_AXIS], k->shape.dims[BATCH_AXIS]) &&
                decide_equal(q->shape.dims[DEPTH_AXIS], k->shape.dims[DEPTH_AXIS]);
    int64_t heads = decide_value(q->shape.dims[HEAD_AXIS]);
    int64_t groups = decide_value(k->shape.dims[HEAD_AXIS]);
    decide_value(q->shape.dims[DEPTH_AXIS]);
    decide_value(v->shape.dims[DEPTH_AXIS]);
    return (fits && groups > 0 && heads % groups == 0) ||
           refuse(graph, "queries of shape %s do not suit keys of %s and values of %s", SHAPE_OF(q),
                  SHAPE_OF(k), SHAPE_OF(v));
}

// The sink's element lies at the end of the axis.
static struct node *with_room_for_sink(struct graph *graph, const struct attention *attention,
                                       struct node *x, int axis)
{
    return attention->sinks ? ir_add_zeros(graph, x, axis, SIZE(1)) : x;
}

// Keys or values as each head of the queries sees them: a view, which kernels read in place.
static struct node *for_each_head(struct graph *graph, const struct attention *attention,
                                  struct node *x)
{
    const struct node *queries = attention->queries;
    struct size factors[] = {SIZE(1),
                             size_div(queries->shape.dims[HEAD_AXIS], x->shape.dims[HEAD_AXIS]),
                             SIZE(1), SIZE(1)};
    x = ir_cast(graph, x, queries->dtype);
    return repeat_axes(graph, with_room_for_sink(graph, attention, x, LENGTH_AXIS), factors, true);
}

static struct node *times(struct graph *graph, struct node *x, double factor)
{
    return !x || factor == 1 ? x
                             : ir_binary(graph, SCALAR_MUL, x, ir_real(graph, x->dtype, factor));
}

// A product in half may overflow unless it is scaled first, and a half holds only a power of two
// of the scale exactly.
static struct node *scaled_products(struct call *call, const struct attention *attention)
{
    enum { LEAST_EXPONENT = -8 };
    struct graph *graph = call->graph;
    struct node *queries = attention->queries;
    double depth = (double)max64(size_example(queries->shape.dims[DEPTH_AXIS]), 1);
    double scale = attention->scale != 0 ? attention->scale : 1 / sqrt(depth);
    double early =
        queries->dtype == DTYPE_F16 ? exp2(fmin(fmax(logb(scale), LEAST_EXPONENT), 0)) : 1;
    struct node *keys = for_each_head(graph, attention, attention->keys);
    struct node *products = matrix_product(graph, times(graph, queries, early),
                                           move_axis(graph, keys, DEPTH_AXIS, LENGTH_AXIS));
    return times(graph, widened(call, products), scale / early);
}

// A bias or a mask, in the shape of the scores.
static struct node *spread(struct graph *graph, const struct attention *attention, struct node *x)
{
    x = ir_broadcast(
        graph, x,
        with_extent(attention->queries->shape, KEY_AXIS, attention->keys->shape.dims[LENGTH_AXIS]));
    return with_room_for_sink(graph, attention, x, KEY_AXIS);
}

static struct node *masked(struct call *call, const struct attention *attention,
                           struct node *scores)
{
    struct graph *graph = call->graph;
    if (scores && attention->bias)
        scores =
            ir_binary(graph, SCALAR_ADD, scores,
                      spread(graph, attention, ir_cast(graph, attention->bias, scores->dtype)));
    if (attention->is_visible)
        scores = FORMULA(call, "is_visible ? scores : -inf", {"scores", scores},
                         {"is_visible", spread(graph, attention, attention->is_visible)});
    if (!scores || !attention->sinks)
        return scores;
    struct node *sinks = ir_cast(graph, attention->sinks, scores->dtype);
    return FORMULA(call, "key < count ? scores : sinks", {"scores", scores},
                   {"key", key_places(graph, scores->shape.dims[KEY_AXIS])},
                   {"count", ir_size(graph, DTYPE_I32, attention->keys->shape.dims[LENGTH_AXIS])},
                   {"sinks", along_axis(graph, sinks, HEAD_AXIS, 4)});
}

// It goes by the masks alone, so that layers share the work, and a NaN in the data still shows.
static struct node *zeroed_where_unseeing(struct call *call, const struct attention *attention,
                                          struct node *x)
{
    struct graph *graph = call->graph;
    if (!attention->may_see_no_key || attention->sinks)
        return x;
    struct node *sees = attention->is_visible;
    if (attention->bias && dtype_is_float(attention->bias->dtype))
        sees = and_also(graph, sees, FORMULA(call, "bias != -inf", {"bias", attention->bias}));
    if (!sees)
        return x;
    if (sees->shape.rank)
        sees = ir_reduce(graph, SCALAR_MAX, sees, 1U << (sees->shape.rank - 1));
    return FORMULA(call, "sees ? x : 0", {"sees", sees}, {"x", x});
}

static bool attend_checked(struct call *call, const struct attention *attention,
                           struct attended *attended)
{
    struct graph *graph = call->graph;
    struct node *scaled = scaled_products(call, attention), *capped = scaled;
    if (attention->softcap > 0)
        capped =
            times(graph, ir_unary(graph, SCALAR_TANH, times(graph, scaled, 1 / attention->softcap)),
                  attention->softcap);
    struct node *scores = masked(call, attention, capped);
    struct node *weights = ir_softmax(graph, scores, 1U << KEY_AXIS);
    struct node *result = matrix_product(graph, ir_cast(graph, weights, attention->queries->dtype),
                                         for_each_head(graph, attention, attention->values));
    if (!result)
        return false;
    struct size keys = attention->keys->shape.dims[LENGTH_AXIS];
    *attended = (struct attended){
        ir_slice(graph, scaled, KEY_AXIS, 0, keys, 1),
        ir_slice(graph, capped, KEY_AXIS, 0, keys, 1),
        ir_slice(graph, scores, KEY_AXIS, 0, keys, 1),
        ir_slice(graph, zeroed_where_unseeing(call, attention, weights), KEY_AXIS, 0, keys, 1),
        zeroed_where_unseeing(call, attention, result)};
    return attended->result;
}

// The host rounds each step of half arithmetic, which a kernel does not.
bool attend(struct call *call, const struct attention *attention, struct attended *attended)
{
    struct graph *graph = call->graph;
    if (graph->error->code != ERROR_NONE || !check_operands(graph, attention))
        return false;
    struct attention own = *attention;
    if (own.queries->is_constant && own.keys->is_constant && own.values->is_constant)
        own.queries = widened(call, own.queries);
    if (!own.queries || !attend_checked(call, &own, attended))
        return false;
    attended->result = ir_cast(graph, attended->result, attention->queries->dtype);
    return attended->result;
}
