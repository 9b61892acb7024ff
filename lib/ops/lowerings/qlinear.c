// ONNX Runtime's QLinear operators that stand for a float operator between DequantizeLinear and
// QuantizeLinear.
#include "ops/lowerings/quantize.h"

#include <string.h>

// Its name follows "QLinear" in the row's.
static struct node *on_floats(struct call *call, int opset, struct node **operands, int count)
{
    static const char prefix[] = "com.microsoft.QLinear";
    struct graph *graph = call->graph;
    struct node *y =
        call_operator(call, call->schema->row->name + strlen(prefix), opset, operands, count);
    return quantized_to(graph, y, ir_cast(graph, call_scalar(call, "y_scale", NULL), DTYPE_F32),
                        call_scalar(call, "y_zero_point", ir_integer(graph, call->dtype, 0)));
}

static struct node *lower_at_opset(struct call *call, int opset)
{
    static const char *const coded[] = {"a", "b", "x"};
    struct node *operands[1 + COUNT_OF(coded)] = {call_input(call, "condition")};
    int count = operands[0] != NULL;
    for (size_t i = 0; i < COUNT_OF(coded); i++)
        if (call_has(call, coded[i]))
            operands[count++] =
                dequantized(call->graph, read_quantized(call, coded[i], PER_TENSOR));
    return on_floats(call, opset, operands, count);
}

struct node *lower_qlinear(struct call *call)
{
    return lower_at_opset(call, DEFAULT_OPSET);
}

struct node *lower_qlinear_softmax(struct call *call)
{
    return lower_at_opset(call, (int)min64(max64(call_int(call, "opset"), 1), NEWEST_OPSET));
}

// `inputs` are its codes, its scale and its zero point.
static struct node *dequantized_part(struct call *call, struct node *const *inputs, int part)
{
    struct graph *graph = call->graph;
    if (inputs[0]->dtype != call->dtype || inputs[1]->dtype != DTYPE_F32 ||
        inputs[2]->dtype != call->dtype)
        return refuse(graph, "part %d must be %s, with a float32 scale and a %s zero point", part,
                      dtype_name(call->dtype), dtype_name(call->dtype));
    if (!decide_equal(node_count(inputs[1]), 1) || !decide_equal(node_count(inputs[2]), 1))
        return refuse(graph, "the scale and the zero point of part %d must be scalars", part);
    struct node *zero_point = ir_reshape(graph, inputs[2], (struct extents){0});
    if (inputs[0]->is_constant)
        zero_point = literal_if_centred(graph, zero_point, 8);
    return ir_dequantize(graph, inputs[0], zero_point,
                         ir_reshape(graph, inputs[1], (struct extents){0}));
}

struct node *lower_qlinear_concat(struct call *call)
{
    enum { FIRST_PART = 2, INPUTS_OF_PART = 3 };
    int count = (call->inputs.count - FIRST_PART) / INPUTS_OF_PART;
    if (FIRST_PART + count * INPUTS_OF_PART != call->inputs.count)
        return refuse(call->graph, "each part needs its codes, its scale and its zero point");
    struct node **parts = arena_new(call->graph->arena, struct node *, (size_t)count);
    for (int i = 0; i < count; i++)
        if (!(parts[i] =
                  dequantized_part(call, &call->inputs.items[FIRST_PART + i * INPUTS_OF_PART], i)))
            return NULL;
    return on_floats(call, DEFAULT_OPSET, parts, count);
}
