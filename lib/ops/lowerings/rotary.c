#include "ops/lowerings/rotary.h"
#include "ops/lowerings/heads.h"

static struct node *look_up(struct call *call, const char *name, struct node *places)
{
    struct graph *graph = call->graph;
    struct node *table = call_input(call, name);
    if (!places || !check_rank(graph, "a table of positions", table, 2) ||
        !check_rank(graph, "'position_ids'", places, 2))
        return NULL;
    const struct size *dims = places->shape.dims;
    places = ir_reshape(graph, places, EXTENTS(dims[0], dims[1], 1));
    return ir_gather(graph, table, EXTENTS(dims[0], dims[1], table->shape.dims[1]),
                     &(struct gather_map){{-1, 2}}, &places);
}

struct rotation rotation_at(struct call *call, struct node *places, bool is_interleaved)
{
    return (struct rotation){look_up(call, "cos_cache", places), look_up(call, "sin_cache", places),
                             is_interleaved};
}

// The shape with its depth split into pairs, whose two elements lie along `*side`.
static struct extents in_pairs(struct extents shape, int64_t pairs, bool is_interleaved, int *side)
{
    *side = DEPTH_AXIS + is_interleaved;
    shape.dims[DEPTH_AXIS] = shape.dims[shape.rank++] = SIZE(pairs);
    return with_extent(shape, *side, SIZE(2));
}

// One factor for each element of a head, from one for each pair and one for each side.
static struct node *factors(struct call *call, struct node *table, bool is_interleaved,
                            const float of_sides[2])
{
    struct graph *graph = call->graph;
    const struct size *dims = table->shape.dims;
    struct extents whole = EXTENTS(dims[0], 1, dims[1], size_mul(dims[2], 2));
    int side;
    struct extents split = in_pairs(whole, size_example(dims[2]), is_interleaved, &side);
    table = ir_reshape(graph, widened(call, table), with_extent(split, side, SIZE(1)));
    if (table && of_sides) {
        struct node *signs =
            ir_cast(graph, ir_weight(graph, DTYPE_F32, EXTENTS(2), of_sides), table->dtype);
        table = ir_binary(graph, SCALAR_MUL, table, along_axis(graph, signs, side, split.rank));
    }
    return ir_reshape(graph, ir_broadcast(graph, table, split), whole);
}

// Each element meets its partner through a view, so the whole is one pointwise expression.
struct node *rotated(struct call *call, struct node *x, struct rotation rotation)
{
    static const float signs[] = {-1, 1};
    struct graph *graph = call->graph;
    if (!x || !rotation.cosines || !rotation.sines ||
        !check_rank(graph, "'cos_cache'", rotation.cosines, 3))
        return NULL;
    if (!decide_same_shape(&rotation.cosines->shape, &rotation.sines->shape))
        return refuse(graph, "'cos_cache' and 'sin_cache' must have one shape");
    int64_t pairs = decide_value(rotation.cosines->shape.dims[2]);
    int64_t depth = decide_value(x->shape.dims[DEPTH_AXIS]);
    if (2 * pairs > depth)
        return refuse(graph, "a head of %" PRId64 " does not hold %" PRId64 " pairs", depth, pairs);
    struct extents shape = with_extent(x->shape, DEPTH_AXIS, SIZE(2 * pairs));
    int side;
    struct extents split = in_pairs(shape, pairs, rotation.is_interleaved, &side);
    struct node *own = widened(call, ir_slice(graph, x, DEPTH_AXIS, 0, 2 * pairs, 1));
    struct node *partner = reverse_axis(graph, ir_reshape(graph, own, split), side);
    struct node *cosines = factors(call, rotation.cosines, rotation.is_interleaved, NULL);
    struct node *sines = factors(call, rotation.sines, rotation.is_interleaved, signs);
    struct node *turned = FORMULA(call, "own * cosines + partner * sines", {"own", own},
                                  {"partner", ir_reshape(graph, partner, shape)},
                                  {"cosines", ir_broadcast(graph, cosines, shape)},
                                  {"sines", ir_broadcast(graph, sines, shape)});
    struct node *parts[] = {ir_cast(graph, turned, x->dtype),
                            ir_slice(graph, x, DEPTH_AXIS, 2 * pairs, depth - 2 * pairs, 1)};
    return ir_concat(graph, parts, 2, DEPTH_AXIS);
}

// The input `x` in either of its forms. The tables may be wider than the pairs that are turned.
static struct node *rotate_input(struct call *call, int64_t heads, struct rotation rotation)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    bool is_joined = x->shape.rank == 3;
    if (is_joined)
        x = split_heads(call, x, heads);
    if (!x || !rotation.cosines || !rotation.sines || !check_rank(graph, "'x'", x, 4))
        return NULL;
    int64_t turned = call_int(call, "rotary_embedding_dim");
    turned = turned ? turned : decide_value(x->shape.dims[DEPTH_AXIS]);
    if (turned < 0 || turned % 2)
        return refuse(graph, "%" PRId64 " elements do not make pairs", turned);
    rotation.cosines = ir_slice(graph, rotation.cosines, 2, 0, turned / 2, 1);
    rotation.sines = ir_slice(graph, rotation.sines, 2, 0, turned / 2, 1);
    x = rotated(call, x, rotation);
    return is_joined ? join_heads(graph, x) : x;
}

struct node *lower_rotary(struct call *call)
{
    struct node *places = call_input(call, "position_ids");
    struct rotation rotation = {call_input(call, "cos_cache"), call_input(call, "sin_cache"),
                                call_int(call, "interleaved")};
    return rotate_input(call, call_int(call, "num_heads"),
                        places ? rotation_at(call, places, rotation.is_interleaved) : rotation);
}

// A single position is the first token's. Without `num_heads`, the tables give a head's depth.
struct node *lower_microsoft_rotary(struct call *call)
{
    struct graph *graph = call->graph;
    const struct node *x = call_input(call, "x"), *table = call_input(call, "cos_cache");
    struct node *places = call_input(call, "position_ids");
    if (!check_least_rank(call, x, 3) || !check_rank(graph, "'cos_cache'", table, 2))
        return NULL;
    if (places->shape.rank < 2) {
        if (!check_scalar(call, "position_ids"))
            return NULL;
        struct node *steps = ir_iota(graph, x->shape.dims[x->shape.rank - 2]);
        steps = along_axis(graph, ir_cast(graph, steps, places->dtype), 1, 2);
        places = ir_binary(graph, SCALAR_ADD, places, steps);
    }
    int64_t heads = call_int(call, "num_heads");
    if (!heads && x->shape.rank == 3)
        heads = decide_value(x->shape.dims[2]) / max64(2 * decide_value(table->shape.dims[1]), 1);
    return rotate_input(call, heads, rotation_at(call, places, call_int(call, "interleaved")));
}
