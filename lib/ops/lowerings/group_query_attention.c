// ONNX Runtime's GroupQueryAttention. Each sequence's length is data, and says where in the cache
// its new rows go: the cache may be a buffer with room to spare, and the batch may be ragged.
#include "ops/lowerings/cache_codes.h"
#include "ops/lowerings/heads.h"
#include "ops/lowerings/rotary.h"

#include <math.h>

enum { QUERIES, KEYS, VALUES, OPERANDS };
enum { PAST_KEY_INPUT = 3, PAST_VALUE_INPUT };

static const struct cache_names caches[OPERANDS] = {
    [KEYS] = {"past_key", "k_scale", "k_quant_type"},
    [VALUES] = {"past_value", "v_scale", "v_quant_type"},
};

// The nodes hold a position for each sequence.
struct step {
    struct node *start, *end; // of the new tokens
    struct node *origin;      // of the past's first row
    struct size past;         // its rows
    bool has_new_rows;        // it has none where layers share a cache
    bool has_window_cache;
    bool appends; // the cache is state that grows, so new rows can only go at its end
};

static bool read_operands(struct call *call, struct node *operands[OPERANDS])
{
    static const char *const names[] = {"query", "key", "value"};
    int64_t heads = call_int(call, "num_heads"), groups = call_int(call, "kv_num_heads");
    if (groups < 1 || groups > heads || heads > INT32_MAX)
        return refuse(call->graph, "%" PRId64 " heads do not make %" PRId64 " groups", heads,
                      groups);
    struct node *packed = call_has(call, "key")
                              ? NULL
                              : split_heads(call, call_input(call, "query"), heads + 2 * groups);
    for (int i = 0; i < OPERANDS; i++) {
        int64_t count = i == QUERIES ? heads : groups;
        int64_t first = i == QUERIES ? 0 : heads + (i - KEYS) * groups;
        operands[i] = call_has(call, "key")
                          ? split_heads(call, call_input(call, names[i]), count)
                          : ir_slice(call->graph, packed, HEAD_AXIS, first, count, 1);
        if (!operands[i])
            return false;
    }
    struct size rows = operands[KEYS]->shape.dims[LENGTH_AXIS];
    return size_is(rows, 0) || decide_equal(rows, operands[QUERIES]->shape.dims[LENGTH_AXIS]) ||
           refuse(call->graph, "'key' must be as long as 'query', or empty");
}

// A window's cache drops its oldest rows, as many at once as it has room for beside the window.
static struct node *first_resident(struct call *call, const struct step *step, struct node *length)
{
    struct graph *graph = call->graph;
    struct size dropped = size_sub(step->past, call_int(call, "local_window_size") - 1);
    return FORMULA(call, "(max(length - room, 0) + dropped - 1) / dropped * dropped",
                   {"length", length}, {"room", ir_size(graph, DTYPE_I32, step->past)},
                   {"dropped", ir_size(graph, DTYPE_I32, dropped)});
}

static bool check_window(struct call *call, const struct step *step)
{
    int64_t window = call_int(call, "local_window_size");
    if (window >= 0 && !call_int(call, "causal"))
        return refuse(call->graph, "a local window needs causal=1");
    return !step->has_window_cache || (window > 0 && decide_at_most(window, step->past)) ||
           refuse(call->graph, "'sliding_window_cache' needs a past that holds a local window");
}

static bool grows_as_state(const struct call *call)
{
    for (int place = PAST_KEY_INPUT; place <= PAST_VALUE_INPUT; place++) {
        const struct value *past = call->operation->inputs.items[place];
        if (past && past->port.is_state && past->port.append_axis == LENGTH_AXIS)
            return true;
    }
    return false;
}

static bool read_step(struct call *call, struct node *const operands[OPERANDS], struct step *step)
{
    struct graph *graph = call->graph;
    const struct node *past = call_input(call, "past_key");
    if (!check_scalar(call, "total_sequence_length") ||
        (past && !check_rank(graph, "a past", past, 4)))
        return false;
    bool has_new_rows = !size_is(operands[KEYS]->shape.dims[LENGTH_AXIS], 0);
    *step = (struct step){
        .past = past ? past->shape.dims[LENGTH_AXIS] : SIZE(0),
        .has_window_cache = call_int(call, "sliding_window_cache"),
        .has_new_rows = has_new_rows,
        .appends = has_new_rows && grows_as_state(call),
    };
    if (!check_window(call, step))
        return false;
    const struct size *dims = operands[QUERIES]->shape.dims;
    struct node *count = call_has(call, "query_seqlens")
                             ? per_sequence(call, "query_seqlens", dims[BATCH_AXIS])
                             : ir_size(graph, DTYPE_I32, dims[LENGTH_AXIS]);
    step->end =
        FORMULA(call, "last + 1", {"last", per_sequence(call, "seqlens_k", dims[BATCH_AXIS])});
    step->start = FORMULA(call, "max(end - count, 0)", {"end", step->end}, {"count", count});
    step->origin = step->has_window_cache ? first_resident(call, step, step->start)
                                          : ir_integer(graph, DTYPE_I32, 0);
    return step->start && step->origin;
}

static struct node *normalised(struct call *call, struct node *x, const char *weight,
                               const char *epsilon)
{
    if (!call_has(call, weight))
        return x;
    if (!check_operand_shape(call, weight, EXTENTS(x->shape.dims[DEPTH_AXIS])))
        return NULL;
    x = widened(call, x);
    struct node *inverse = inverse_root_mean_square(
        call, x, 1U << DEPTH_AXIS,
        call_real(call, call_has(call, epsilon) ? epsilon : "qk_norm_epsilon"));
    return ir_cast(call->graph,
                   FORMULA(call, "x * inverse * weight", {"x", x}, {"inverse", inverse},
                           {"weight", widened(call, call_input(call, weight))}),
                   call->dtype);
}

// In a first prompt only the first of `position_ids` counts.
static struct node *token_places(struct call *call, const struct step *step, struct extents tokens)
{
    struct graph *graph = call->graph;
    struct node *given = call_input(call, "position_ids");
    if (!given)
        return ir_reshape(graph, query_places(graph, step->start, tokens.dims[1]), tokens);
    if (!check_rank(graph, "'position_ids'", given, 2))
        return NULL;
    given = ir_cast(graph, ir_slice(graph, given, 1, 0, tokens.dims[1], 1), DTYPE_I32);
    if (call_has(call, "query_seqlens"))
        return given;
    struct node *total = ir_cast(graph, call_input(call, "total_sequence_length"), DTYPE_I32);
    return FORMULA(call, "total == count ? first + token : given", {"given", given},
                   {"total", ir_reshape(graph, total, EXTENTS(1))},
                   {"count", ir_size(graph, DTYPE_I32, tokens.dims[1])},
                   {"first", ir_slice(graph, ir_slice(graph, given, 0, 0, 1, 1), 1, 0, 1, 1)},
                   {"token", positions(graph, &tokens, 1)});
}

static bool embed_places(struct call *call, const struct step *step,
                         struct node *operands[OPERANDS])
{
    const struct size *dims = operands[QUERIES]->shape.dims;
    operands[QUERIES] = normalised(call, operands[QUERIES], "q_norm_weight", "q_norm_epsilon");
    operands[KEYS] = normalised(call, operands[KEYS], "k_norm_weight", "k_norm_epsilon");
    if (call_int(call, "do_rotary")) {
        if (!call_has(call, "cos_cache") || !call_has(call, "sin_cache"))
            return refuse(call->graph, "'do_rotary' needs 'cos_cache' and 'sin_cache'");
        struct rotation rotation = rotation_at(
            call, token_places(call, step, EXTENTS(dims[BATCH_AXIS], dims[LENGTH_AXIS])),
            call_int(call, "rotary_interleaved"));
        for (int i = QUERIES; i <= (step->has_new_rows ? KEYS : QUERIES); i++)
            operands[i] = rotated(call, operands[i], rotation);
    }
    return operands[QUERIES] && operands[KEYS];
}

static struct node *row_places(struct graph *graph, struct size count)
{
    return along_axis(graph, ir_iota(graph, count), LENGTH_AXIS, 4);
}

// Each sequence's rows in use, then its new ones, then zeros.
static struct node *written(struct call *call, const struct step *step, struct node *both,
                            struct size length)
{
    struct graph *graph = call->graph;
    struct node *used =
        ir_binary(graph, SCALAR_SUB, step->has_new_rows ? step->start : step->end, step->origin);
    struct node *row = row_places(graph, length);
    struct node *places =
        FORMULA(call, "row >= used ? row - used + past : row < past ? row : -1", {"row", row},
                {"used", used}, {"past", ir_size(graph, DTYPE_I32, step->past)});
    if (call_has(call, "query_seqlens"))
        places = FORMULA(call, "row + origin < end ? places : -1", {"row", row},
                         {"origin", step->origin}, {"end", step->end}, {"places", places});
    return rows_at(graph, both, places);
}

// Returns the rows to attend to, from the step's origin on.
static struct node *update_cache(struct call *call, const struct step *step, const char *name,
                                 struct node *rows, struct node **present)
{
    struct graph *graph = call->graph;
    struct node *both = after_past(call, name, rows);
    if (!both || step->appends)
        return *present = both;
    if (!step->has_window_cache) {
        struct size_list total = call_sizes(call, "total_sequence_length");
        if (!total.count)
            return NULL;
        *present = written(call, step, both, size_max(total.items[0], step->past));
        return ir_slice(graph, *present, LENGTH_AXIS, 0, total.items[0], 1);
    }
    rows = written(call, step, both, both->shape.dims[LENGTH_AXIS]);
    *present = rows_at(graph, rows,
                       FORMULA(call, "row + first - origin", {"row", row_places(graph, step->past)},
                               {"first", first_resident(call, step, step->end)},
                               {"origin", step->origin}));
    return rows;
}

static void add_masks(struct call *call, const struct step *step, struct attention *attention)
{
    struct graph *graph = call->graph;
    const struct size *queries = attention->queries->shape.dims;
    struct size keys = attention->keys->shape.dims[LENGTH_AXIS];
    struct node *key = ir_binary(graph, SCALAR_ADD, key_places(graph, keys), step->origin);
    struct node *query = query_places(graph, step->start, queries[LENGTH_AXIS]);
    // A query in the padding takes the place of its sequence's last.
    struct node *last = FORMULA(call, call_int(call, "causal") ? "min(query, end - 1)" : "end - 1",
                                {"query", query}, {"end", step->end});
    int64_t window = min64(call_int(call, "local_window_size"), INT32_MAX);
    attention->is_visible = FORMULA(
        call, window < 0 ? "key <= last" : "key <= last && last - key < window", {"key", key},
        {"last", last}, {"window", ir_integer(graph, DTYPE_I32, max64(window, 0))});
    attention->may_see_no_key = window == 0;
    struct node *bias = call_input(call, "attention_bias");
    if (!bias || !check_rank(graph, "'attention_bias'", bias, 4))
        return;
    if (!step->has_window_cache) {
        attention->bias = ir_slice(graph, bias, KEY_AXIS, 0, keys, 1);
        return;
    }
    struct extents each = with_extent(bias->shape, BATCH_AXIS, queries[BATCH_AXIS]);
    attention->bias = gather_axis(graph, ir_broadcast(graph, bias, each), KEY_AXIS,
                                  with_extent(each, KEY_AXIS, keys), key);
}

static struct node *sinks_of(struct call *call, struct extents heads)
{
    if (call_has(call, "head_sink"))
        return check_operand_shape(call, "head_sink", heads) ? call_input(call, "head_sink") : NULL;
    return call_int(call, "smooth_softmax") == 1 ? ir_zeros(call->graph, call->dtype, heads) : NULL;
}

static struct node *scores_output(struct call *call, const struct step *step,
                                  const struct attention *attention,
                                  const struct attended *attended)
{
    enum { BEFORE_SOFTMAX = 1, AFTER_SOFTMAX };
    int64_t kind = call_int(call, "qk_output");
    if (!kind)
        return refuse(call->graph, "a fourth output needs attribute 'qk_output'");
    if (step->has_window_cache)
        return unsupported(call,
                           "GroupQueryAttention with both qk_output and sliding_window_cache");
    struct node *scores = kind == AFTER_SOFTMAX ? attended->weights
                                                : FORMULA(call, "is_visible ? scores : 0",
                                                          {"scores", attended->masked},
                                                          {"is_visible", attention->is_visible});
    return ir_cast(call->graph, scores, call->dtype);
}

// A chunk's padding gives zeros. Growing state cannot put new rows over a sequence's padding, and a
// run cannot fail by its data, so a sequence that needs that gives NaN.
static struct node *where_defined(struct call *call, const struct step *step, struct node *y)
{
    struct graph *graph = call->graph;
    if (call_has(call, "query_seqlens"))
        y = FORMULA(call, "query < end ? y : 0", {"end", step->end}, {"y", y},
                    {"query", query_places(graph, step->start, y->shape.dims[LENGTH_AXIS])});
    if (!step->appends)
        return y;
    return FORMULA(call, "start == past ? y : invalid", {"start", step->start}, {"y", y},
                   {"past", ir_size(graph, DTYPE_I32, step->past)},
                   {"invalid", ir_real(graph, call->dtype, NAN)});
}

struct node *lower_group_query_attention(struct call *call)
{
    struct node *operands[OPERANDS];
    struct step step;
    if (!check_paired(call, "key", "value") || !check_paired(call, "past_key", "past_value") ||
        !check_paired(call, "q_norm_weight", "k_norm_weight") || !read_operands(call, operands) ||
        !read_step(call, operands, &step) || !embed_places(call, &step, operands))
        return NULL;
    for (int i = KEYS; i <= VALUES; i++) {
        struct node *rows = encoded_for_cache(call, &caches[i], operands[i]);
        rows = update_cache(call, &step, caches[i].past, rows, &call->outputs[i]);
        if (!(operands[i] = decoded_from_cache(call, &caches[i], rows)))
            return NULL;
    }
    struct attention attention = {
        operands[QUERIES],
        operands[KEYS],
        operands[VALUES],
        .scale = call_real(call, "scale"),
        .softcap = call_real(call, "softcap"),
        .sinks = sinks_of(call, EXTENTS(operands[QUERIES]->shape.dims[HEAD_AXIS]))};
    add_masks(call, &step, &attention);
    struct attended attended;
    if (!attend(call, &attention, &attended))
        return NULL;
    if (call_wants_output(call, 3))
        call->outputs[3] = scores_output(call, &step, &attention, &attended);
    return join_heads(call->graph, where_defined(call, &step, attended.result));
}
