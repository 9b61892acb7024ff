// Whole layers as ONNX Runtime's dynamic quantiser writes them. Each is its float operator, on
// dequantised operands.
#include "ops/lowerings/quantize.h"

// NULL for an absent input too.
static struct node *values_of(struct call *call, const char *name, int axis)
{
    if (!call_input(call, name))
        return NULL;
    return ir_cast(call->graph, dequantized(call->graph, read_quantized(call, name, axis)),
                   call->dtype);
}

struct node *lower_quantized_attention(struct call *call)
{
    if (!check_rank(call->graph, "'weights'", call_input(call, "weights"), 2))
        return NULL;
    struct node *operands[] = {values_of(call, "x", PER_TENSOR), values_of(call, "weights", 1),
                               call_input(call, "bias"), call_input(call, "mask"),
                               call_input(call, "past")};
    return call_operator(call, "com.microsoft.Attention", 1, operands, COUNT_OF(operands));
}

struct node *lower_quantized_embed_norm(struct call *call)
{
    struct node *operands[] = {call_input(call, "input_ids"),
                               call_input(call, "segment_ids"),
                               values_of(call, "word_embedding", PER_TENSOR),
                               values_of(call, "position_embedding", PER_TENSOR),
                               values_of(call, "segment_embedding", PER_TENSOR),
                               values_of(call, "gamma", PER_TENSOR),
                               values_of(call, "beta", PER_TENSOR),
                               call_input(call, "mask")};
    return call_operator(call, "com.microsoft.EmbedLayerNormalization", 1, operands,
                         COUNT_OF(operands));
}

// A scale or a zero point serves a direction, or one of its columns.
static struct node *gate_setting(struct call *call, const char *name, const struct node *codes)
{
    struct node *given = call_input(call, name);
    struct size sides = codes->shape.dims[0];
    bool by_column = given->shape.rank > 1;
    struct size columns = by_column ? codes->shape.dims[2] : SIZE(1);
    if (!check_operand_shape(call, name, by_column ? EXTENTS(sides, columns) : EXTENTS(sides)))
        return NULL;
    return ir_reshape(call->graph, given, EXTENTS(sides, 1, columns));
}

// The codes are the transpose of LSTM's weights.
static struct node *gate_weights(struct call *call, const char *name, const char *scale,
                                 const char *zero_point)
{
    struct graph *graph = call->graph;
    struct node *codes = call_input(call, name);
    if (!check_rank(graph, "a weight", codes, 3))
        return NULL;
    if (call_input(call, zero_point)->dtype != codes->dtype)
        return refuse(graph, "'%s' and its zero point must have one type", name);
    struct node *zero = gate_setting(call, zero_point, codes);
    if (codes->is_constant)
        zero = literal_if_centred(graph, zero, 8);
    return move_axis(graph, ir_dequantize(graph, codes, zero, gate_setting(call, scale, codes)), 1,
                     2);
}

struct node *lower_quantized_lstm(struct call *call)
{
    struct node *operands[] = {call_input(call, "x"),
                               gate_weights(call, "w", "w_scale", "w_zero_point"),
                               gate_weights(call, "r", "r_scale", "r_zero_point"),
                               call_input(call, "b"),
                               call_input(call, "sequence_lens"),
                               call_input(call, "initial_h"),
                               call_input(call, "initial_c"),
                               call_input(call, "p")};
    return call_operator(call, "LSTM", DEFAULT_OPSET, operands, COUNT_OF(operands));
}
