// ONNX Runtime's MultiHeadAttention, and its Attention, which also projects its input.
#include "ops/lowerings.h"
#include "ops/lowerings/heads.h"

#include <float.h>

enum { QUERIES, KEYS, VALUES, OPERANDS };

// A vector holds each sequence's end; and if it has twice as many elements, then each one's start.
static struct node *between_ends(struct call *call, struct node *mask, struct size batch,
                                 struct size keys)
{
    struct graph *graph = call->graph;
    struct size count = node_count(mask);
    bool has_starts = !decide_equal(count, batch) && decide_equal(count, size_mul(batch, 2));
    if (!has_starts && !decide_equal(count, batch) &&
        !decide_equal(count, size_add(size_mul(batch, 3), 2)))
        return refuse(graph, "a mask of shape %s does not suit a batch of %" PRId64, SHAPE_OF(mask),
                      size_example(batch));
    mask = ir_cast(graph, mask, DTYPE_I32);
    struct node *end = along_axis(graph, ir_slice(graph, mask, 0, 0, batch, 1), BATCH_AXIS, 4);
    struct node *key = key_places(graph, keys), *is_kept = ir_binary(graph, SCALAR_LESS, key, end);
    if (!has_starts)
        return is_kept;
    struct node *start =
        along_axis(graph, ir_slice(graph, mask, 0, batch, batch, 1), BATCH_AXIS, 4);
    return and_also(graph, is_kept, ir_binary(graph, SCALAR_LESS_EQUAL, start, key));
}

static struct node *unpadded_keys(struct call *call, struct size batch, struct size keys)
{
    struct node *mask = call_input(call, "mask");
    int rank = mask->shape.rank;
    if (rank == 1)
        return between_ends(call, mask, batch, keys);
    if (rank != 2 && rank != 3)
        return unsupported(call, "%s with a mask of rank %d", call->schema->row->name, rank);
    const struct size *dims = mask->shape.dims;
    return ir_reshape(call->graph, formula(call, "mask > 0", NULL, 0),
                      EXTENTS(dims[0], 1, rank == 3 ? dims[1] : SIZE(1), dims[rank - 1]));
}

// The last query sees every key, even where there are more new keys than queries.
static struct node *earlier_keys(struct call *call, struct size past, struct size queries,
                                 struct size keys)
{
    struct graph *graph = call->graph;
    struct size end = size_add(past, queries);
    return FORMULA(call, size_is(end, keys) ? "key <= query" : "key <= query || query + 1 == end",
                   {"key", key_places(graph, keys)}, {"end", ir_size(graph, DTYPE_I32, end)},
                   {"query", query_places(graph, ir_size(graph, DTYPE_I32, past), queries)});
}

// These operators hide a key by adding a finite number to its score.
static struct node *bias_for(struct call *call, const struct attention *attention, struct size past)
{
    struct graph *graph = call->graph;
    const struct size *queries = attention->queries->shape.dims;
    struct size keys = attention->keys->shape.dims[LENGTH_AXIS];
    struct node *given = widened(call, call_input(call, "attention_bias"));
    bool is_causal = call_int(call, "unidirectional") && !size_is(queries[LENGTH_AXIS], 1);
    if (!is_causal && !call_has(call, "mask"))
        return given;
    struct node *bias = ir_real(graph, DTYPE_F32, 0);
    if (call_has(call, "mask"))
        bias = FORMULA(call, "is_kept ? bias : mask_filter_value", {"bias", bias},
                       {"is_kept", unpadded_keys(call, queries[BATCH_AXIS], keys)});
    if (is_causal)
        bias = ir_select(graph, earlier_keys(call, past, queries[LENGTH_AXIS], keys), bias,
                         ir_real(graph, DTYPE_F32, -FLT_MAX));
    return given ? ir_binary(graph, SCALAR_ADD, ir_cast(graph, bias, given->dtype), given) : bias;
}

// The keys and values begin with `past` older ones.
static bool attend_masked(struct call *call, struct node *const operands[OPERANDS],
                          struct size past, struct attended *attended)
{
    struct attention attention = {operands[QUERIES], operands[KEYS], operands[VALUES],
                                  .scale = call_real(call, "scale")};
    if (!attention.queries || !attention.keys || !attention.values)
        return false;
    attention.bias = bias_for(call, &attention, past);
    return attend(call, &attention, attended);
}

// One of the operands that lie together as [batch, length, heads, operands, depth].
static struct node *unpacked(struct call *call, struct node *packed, int part, int parts)
{
    enum { PART_AXIS = 3 };
    struct graph *graph = call->graph;
    const struct size *dims = packed->shape.dims;
    if (packed->shape.rank != 5 || !decide_equal(dims[PART_AXIS], parts))
        return refuse(graph, "shape %s does not hold %d packed operands", SHAPE_OF(packed), parts);
    return ir_reshape(graph, ir_slice(graph, packed, PART_AXIS, part, 1, 1),
                      EXTENTS(dims[0], dims[1], size_mul(dims[2], dims[4])));
}

static struct node *given_operand(struct call *call, int which)
{
    struct node *query = call_input(call, "query"), *key = call_input(call, "key");
    if (!key)
        return unpacked(call, query, which, 3);
    if (which == QUERIES)
        return query;
    if (!call_has(call, "value"))
        return unpacked(call, key, which - KEYS, 2);
    return which == KEYS ? key : call_input(call, "value");
}

// Keys and values that come with their heads apart have had their bias.
static bool read_operands(struct call *call, struct node *operands[OPERANDS])
{
    struct graph *graph = call->graph;
    struct node *bias = call_input(call, "bias");
    struct size start = SIZE(0);
    if (bias && !check_rank(graph, "'bias'", bias, 1))
        return false;
    for (int i = 0; i < OPERANDS; i++) {
        struct node *x = operands[i] = given_operand(call, i);
        if (!x || !check_least_rank(call, x, 3))
            return false;
        if (i != QUERIES && x->shape.rank == 4)
            continue;
        struct size width = x->shape.dims[2];
        if (bias)
            x = ir_binary(graph, SCALAR_ADD, x, ir_slice(graph, bias, 0, start, width, 1));
        start = size_add(start, width);
        if (!(operands[i] = split_heads(call, x, call_int(call, "num_heads"))))
            return false;
    }
    return true;
}

// Each older row comes from the beam that `cache_indirection` names, among its own sequence's.
static struct node *through_beams(struct call *call, struct node *rows, struct size past)
{
    struct graph *graph = call->graph;
    struct node *beams = call_input(call, "cache_indirection");
    if (!rows || !beams)
        return rows;
    if (!check_rank(graph, "'cache_indirection'", beams, 3))
        return NULL;
    const struct size *dims = rows->shape.dims;
    struct node *named =
        ir_cast(graph, ir_slice(graph, beams, 2, 0, dims[LENGTH_AXIS], 1), DTYPE_I32);
    struct node *source = FORMULA(
        call, "row < past ? own - rem(own, width) + named : own",
        {"row", positions(graph, &rows->shape, LENGTH_AXIS)},
        {"past", ir_size(graph, DTYPE_I32, past)},
        {"own", positions(graph, &rows->shape, BATCH_AXIS)},
        {"width", ir_size(graph, DTYPE_I32, beams->shape.dims[1])},
        {"named", ir_reshape(graph, named, EXTENTS(dims[BATCH_AXIS], 1, dims[LENGTH_AXIS], 1))});
    return gather_axis(graph, rows, BATCH_AXIS, rows->shape, source);
}

// The past is a buffer, of which `past` rows are in use. Returns those that are so afterwards.
static struct node *write_to_buffer(struct call *call, const char *name, struct node *rows,
                                    struct size past, struct node **present)
{
    struct graph *graph = call->graph;
    struct node *both = after_past(call, name, rows);
    if (!both)
        return NULL;
    const struct extents *buffer = &call_input(call, name)->shape;
    struct size end = size_add(past, rows->shape.dims[LENGTH_AXIS]);
    if (!decide_at_most(0, past) || !decide_at_most(end, buffer->dims[LENGTH_AXIS]))
        return refuse(graph, "'%s' of shape %s has no room after row %" PRId64, name,
                      extents_text(buffer).string, size_example(past));
    struct node *places =
        FORMULA(call, "past <= row && row < end ? row - past + room : row",
                {"row", positions(graph, buffer, LENGTH_AXIS)},
                {"past", ir_size(graph, DTYPE_I32, past)}, {"end", ir_size(graph, DTYPE_I32, end)},
                {"room", ir_size(graph, DTYPE_I32, buffer->dims[LENGTH_AXIS])});
    *present = rows_at(graph, both, places);
    return through_beams(call, ir_slice(graph, *present, LENGTH_AXIS, 0, end, 1), past);
}

static bool past_length(struct call *call, struct size *length)
{
    const struct node *past = call_input(call, "past_key");
    *length = SIZE(0);
    if (!check_paired(call, "past_key", "past_value") ||
        !check_scalar(call, "past_sequence_length"))
        return false;
    if (!past)
        return true;
    struct size_list used = call_sizes(call, "past_sequence_length");
    *length = used.count ? used.items[0] : past->shape.dims[LENGTH_AXIS];
    return check_rank(call->graph, "a past", past, 4);
}

struct node *lower_multi_head_attention(struct call *call)
{
    static const char *const pasts[] = {[KEYS] = "past_key", [VALUES] = "past_value"};
    struct node *operands[OPERANDS];
    struct size past;
    if (!past_length(call, &past) || !read_operands(call, operands))
        return NULL;
    bool is_buffer = call_has(call, "past_sequence_length") && call_has(call, "past_key");
    if (call_has(call, "cache_indirection") && !is_buffer)
        return refuse(call->graph, "'cache_indirection' needs a past and 'past_sequence_length'");
    for (int i = KEYS; i <= VALUES; i++)
        if (is_buffer)
            operands[i] = write_to_buffer(call, pasts[i], operands[i], past, &call->outputs[i]);
        else
            operands[i] = call->outputs[i] = after_past(call, pasts[i], operands[i]);
    struct attended attended;
    if (!attend_masked(call, operands, past, &attended))
        return NULL;
    call->outputs[3] = ir_cast(call->graph, attended.masked, call->dtype);
    return join_heads(call->graph, attended.result);
}

static bool project(struct call *call, struct node *operands[OPERANDS])
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x"), *weights = call_input(call, "weights");
    if (!check_rank(graph, "'x'", x, 3) || !check_rank(graph, "'weights'", weights, 2) ||
        !check_operand_shape(call, "bias", EXTENTS(weights->shape.dims[1])))
        return false;
    x = matrix_product(graph, x, weights);
    if (call_has(call, "bias"))
        x = ir_binary(graph, SCALAR_ADD, x, call_input(call, "bias"));
    struct ints widths = call_ints(call, "qkv_hidden_sizes");
    int64_t start = 0, all = decide_value(weights->shape.dims[1]);
    if (widths.count && widths.count != OPERANDS)
        return refuse(graph, "'qkv_hidden_sizes' must have 3 elements, not %d", widths.count);
    for (int i = 0; i < OPERANDS; i++) {
        int64_t width = widths.count ? widths.items[i] : all / OPERANDS;
        operands[i] =
            split_heads(call, ir_slice(graph, x, 2, start, width, 1), call_int(call, "num_heads"));
        if (!operands[i])
            return false;
        start += width;
    }
    return start == all ||
           refuse(graph, "'weights' of shape %s is not three projections wide", SHAPE_OF(weights));
}

// A past or present of this operator holds the keys and the values, along a first axis.
static struct node *stacked(struct graph *graph, struct node *const operands[OPERANDS])
{
    struct node *parts[2];
    for (int i = 0; i < 2; i++) {
        const struct size *dims = operands[KEYS + i]->shape.dims;
        parts[i] =
            ir_reshape(graph, operands[KEYS + i], EXTENTS(1, dims[0], dims[1], dims[2], dims[3]));
    }
    return ir_concat(graph, parts, 2, 0);
}

struct node *lower_projected_attention(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *operands[OPERANDS], *past = call_input(call, "past");
    if (!project(call, operands) || (past && !check_rank(graph, "'past'", past, 5)))
        return NULL;
    if (past || call_wants_output(call, 1))
        call->outputs[1] = stacked(graph, operands);
    if (past) {
        struct node *present = call->outputs[1] =
            ir_concat(graph, (struct node *[]){past, call->outputs[1]}, 2, 1 + LENGTH_AXIS);
        for (int i = 0; present && i < 2; i++)
            operands[KEYS + i] = ir_reshape(graph, ir_slice(graph, present, 0, i, 1, 1),
                                            without_axes(&present->shape, 1));
    }
    struct attended attended;
    if (!attend_masked(call, operands, past ? past->shape.dims[1 + LENGTH_AXIS] : SIZE(0),
                       &attended))
        return NULL;
    return join_heads(graph, attended.result);
}
