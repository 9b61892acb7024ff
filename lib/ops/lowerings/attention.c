// ONNX's Attention.
#include "ops/lowerings.h"
#include "ops/lowerings/heads.h"

#include <math.h>

static struct node *operand(struct call *call, const char *name, const char *attribute)
{
    struct node *x = call_input(call, name);
    int64_t heads = call_int(call, attribute);
    if (call_input(call, "q")->shape.rank == 3)
        return call_has(call, attribute)
                   ? split_heads(call, x, heads)
                   : refuse(call->graph, "inputs of rank 3 need attribute '%s'", attribute);
    if (!check_rank(call->graph, "an input", x, 4))
        return NULL;
    if (call_has(call, attribute) && !decide_equal(x->shape.dims[HEAD_AXIS], heads))
        return refuse(call->graph, "'%s' of shape %s does not have %" PRId64 " heads", name,
                      SHAPE_OF(x), heads);
    return x;
}

// A mask that is too short hides the other keys. Before opset 24 a single column broadcasts.
static struct node *mask_for(struct call *call, struct size keys)
{
    struct graph *graph = call->graph;
    struct node *mask = call_input(call, "attn_mask");
    int last = mask->shape.rank - 1;
    if (last < 0 || decide_equal(mask->shape.dims[last], keys) ||
        (call->schema->opset < 24 && decide_equal(mask->shape.dims[last], 1)))
        return mask;
    if (!decide_at_most(mask->shape.dims[last], keys))
        return refuse(graph, "a mask of shape %s is too long for %" PRId64 " keys", SHAPE_OF(mask),
                      size_example(keys));
    struct size missing = size_sub(keys, mask->shape.dims[last]);
    if (mask->dtype == DTYPE_BOOL)
        return ir_add_zeros(graph, mask, last, missing);
    enum dtype dtype = dtype_is_float(mask->dtype) ? mask->dtype : call->dtype;
    return ir_pad_end(graph, ir_cast(graph, mask, dtype), last, missing,
                      ir_real(graph, dtype, -INFINITY));
}

// Hides the keys that lie further than `reach` from a query, in the sense of `distance`.
static void limit_reach(struct call *call, struct attention *attention, struct node *distance,
                        int64_t reach)
{
    struct graph *graph = call->graph;
    if (reach < 0)
        return;
    struct node *most = ir_integer(graph, DTYPE_I32, min64(reach, INT32_MAX));
    attention->is_visible =
        and_also(graph, attention->is_visible, ir_binary(graph, SCALAR_LESS_EQUAL, distance, most));
}

static bool mask_by_place(struct call *call, struct attention *attention)
{
    struct graph *graph = call->graph;
    bool has_windows = call->schema->opset >= 25;
    int64_t left = has_windows ? call_int(call, "left_window_size") : -1;
    int64_t right = has_windows ? call_int(call, "right_window_size") : -1;
    if (left < -1 || right < -1)
        return refuse(graph, "a window's size must be at least -1, not %" PRId64,
                      min64(left, right));
    const struct size *queries = attention->queries->shape.dims;
    const struct node *past = call_input(call, "past_key");
    struct node *first = ir_size(graph, DTYPE_I32, past ? past->shape.dims[LENGTH_AXIS] : SIZE(0));
    struct node *key = key_places(graph, attention->keys->shape.dims[LENGTH_AXIS]);
    if (call_has(call, "nonpad_kv_seqlen")) {
        if (past)
            return refuse(graph, "'nonpad_kv_seqlen' cannot be given with a past");
        struct node *end = per_sequence(call, "nonpad_kv_seqlen", queries[BATCH_AXIS]);
        first = ir_binary(graph, SCALAR_SUB, end, ir_size(graph, DTYPE_I32, queries[LENGTH_AXIS]));
        attention->is_visible =
            and_also(graph, attention->is_visible, ir_binary(graph, SCALAR_LESS, key, end));
    }
    struct node *query = query_places(graph, first, queries[LENGTH_AXIS]);
    limit_reach(call, attention, ir_binary(graph, SCALAR_SUB, query, key), left);
    limit_reach(call, attention, ir_binary(graph, SCALAR_SUB, key, query),
                call_int(call, "is_causal") ? 0 : right);
    attention->may_see_no_key |= left >= 0 || call_has(call, "nonpad_kv_seqlen");
    return true;
}

struct node *lower_attention(struct call *call)
{
    if (!check_paired(call, "past_key", "past_value"))
        return NULL;
    struct attention attention = {
        .queries = operand(call, "q", "q_num_heads"),
        .keys = after_past(call, "past_key", operand(call, "k", "kv_num_heads")),
        .values = after_past(call, "past_value", operand(call, "v", "kv_num_heads")),
        .scale = call_real(call, "scale"),
        .softcap = call_real(call, "softcap"),
        .may_see_no_key = call_has(call, "attn_mask"),
    };
    if (!attention.queries || !attention.keys || !attention.values)
        return NULL;
    if (call_has(call, "scale") && attention.scale == 0)
        attention.queries = FORMULA(call, "q * 0", {"q", attention.queries});
    if (call_has(call, "attn_mask")) {
        struct node *mask = mask_for(call, attention.keys->shape.dims[LENGTH_AXIS]);
        *(mask && mask->dtype == DTYPE_BOOL ? &attention.is_visible : &attention.bias) = mask;
    }
    struct attended attended;
    if (!mask_by_place(call, &attention) || !attend(call, &attention, &attended))
        return NULL;
    struct node *steps[] = {attended.scaled, attended.capped, attended.masked, attended.weights};
    call->outputs[1] = attention.keys;
    call->outputs[2] = attention.values;
    call->outputs[3] =
        ir_cast(call->graph, steps[call_int(call, "qk_matmul_output_mode")], call->dtype);
    return call_input(call, "q")->shape.rank == 3 ? join_heads(call->graph, attended.result)
                                                  : attended.result;
}
