// Codes of 8 bits are int8. Those of 4 bits count from -8, and lie two to a byte, the first lowest.
#include "ops/lowerings/cache_codes.h"

#include "ops/lowerings/heads.h"

static bool is_quantised(const struct call *call, const struct cache_names *names)
{
    return !call_choice_is(call, names->quant_type, "NONE");
}

static bool has_nibbles(const struct call *call)
{
    return call_int(call, "kv_cache_bit_width") == 4;
}

static struct node *scale_for(struct call *call, const struct cache_names *names,
                              const struct node *rows)
{
    struct node *scale = call_input(call, names->scale);
    if (!rows)
        return NULL;
    if (!scale || !call_int(call, "kv_cache_bit_width"))
        return refuse(call->graph, "a quantised cache needs '%s' and 'kv_cache_bit_width'",
                      names->scale);
    const struct size *dims = rows->shape.dims;
    return ir_reshape(call->graph, ir_cast(call->graph, scale, DTYPE_F32),
                      call_choice_is(call, names->quant_type, "PER_TENSOR")
                          ? EXTENTS(1)
                          : EXTENTS(dims[HEAD_AXIS], 1, dims[DEPTH_AXIS]));
}

struct node *encoded_for_cache(struct call *call, const struct cache_names *names,
                               struct node *rows)
{
    struct graph *graph = call->graph;
    if (!is_quantised(call, names))
        return rows;
    struct node *steps =
        FORMULA(call, "round(rows / scale)", {"rows", ir_cast(graph, rows, DTYPE_F32)},
                {"scale", scale_for(call, names, rows)});
    if (!steps || !has_nibbles(call))
        return ir_cast(graph, steps, DTYPE_I8);
    int64_t depth = decide_value(steps->shape.dims[DEPTH_AXIS]);
    if (depth % 2)
        return refuse(graph, "a head of %" PRId64 " does not fill whole bytes", depth);
    struct node *codes = FORMULA(call, "min(max(steps, -8), 7) + 8", {"steps", steps});
    return ir_cast(graph,
                   FORMULA(call, "low + 16 * high",
                           {"low", ir_slice(graph, codes, DEPTH_AXIS, 0, depth / 2, 2)},
                           {"high", ir_slice(graph, codes, DEPTH_AXIS, 1, depth / 2, 2)}),
                   DTYPE_U8);
}

static struct node *nibbles_of(struct call *call, struct node *bytes)
{
    struct graph *graph = call->graph;
    bytes = repeat_axes(graph, bytes, (struct size[]){SIZE(1), SIZE(1), SIZE(1), SIZE(2)}, true);
    if (!bytes)
        return NULL;
    return FORMULA(call, "(rem(place, 2) == 0 ? rem(bytes, 16) : bytes / 16) - 8",
                   {"place", positions(graph, &bytes->shape, DEPTH_AXIS)},
                   {"bytes", ir_cast(graph, bytes, DTYPE_I32)});
}

struct node *decoded_from_cache(struct call *call, const struct cache_names *names,
                                struct node *codes)
{
    struct graph *graph = call->graph;
    if (!is_quantised(call, names))
        return codes;
    codes = ir_cast(graph, has_nibbles(call) ? nibbles_of(call, codes) : codes, DTYPE_F32);
    return ir_binary(graph, SCALAR_MUL, codes, scale_for(call, names, codes));
}
