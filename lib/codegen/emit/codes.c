#include "codegen/emit/codes.h"

#include "codegen/emit/accesses.h"
#include "codegen/emit/values.h"
#include "graph/codes.h"
#include "graph/query.h"
#include "graph/scalar.h"
#include "passes/quantized/coded.h"

// The bounds keep the sum with 1.5 * 2^23 where a float's last place is 1, so that it rounds, and
// leaves the integer in its low bits. What depends only on the zero point is worked out as a
// scalar.
struct expression emit_quantize(struct emitter *emitter, enum dtype dtype,
                                const struct expression *operands, bool is_vector)
{
    int width = expression_width(emitter, is_vector);
    struct expression zero = operands[1];
    const char *real = expression_type(emitter, DTYPE_F32, zero.is_vector);
    const char *steps = expression_as(emitter, operands[0], DTYPE_F32, is_vector);
    for (enum scalar_op op = SCALAR_MAX; op >= SCALAR_MIN; op--) {
        struct expression bound =
            emit_variable(emitter, DTYPE_F32, zero.is_vector,
                          emit_format(emitter, "convert_%s(%d - %s)", real,
                                      (int)scalar_identity(op, dtype).integer, zero.text));
        steps = emit_variable(emitter, DTYPE_F32, is_vector,
                              confined_text(emitter->writer, op, width, steps,
                                            expression_as(emitter, bound, DTYPE_F32, is_vector)))
                    .text;
    }
    return emit_variable(emitter, dtype, is_vector,
                         emit_format(emitter, "as_%s(%s + 12582912.0f) + (%s - 0x4b400000)",
                                     expression_type(emitter, dtype, is_vector), steps, zero.text));
}

bool dequantizes_fields(const struct node *node)
{
    return node->op == SCALAR_DEQUANTIZE && node->dtype == DTYPE_F32 &&
           node->inputs[0]->dtype == DTYPE_U8 &&
           under_views(node->inputs[0])->primitive == PRIM_UNPACK;
}

// Under the exponent of 2^23, a code is a float without being converted, which GPUs do slowly. Its
// mask and that exponent are then one instruction. NVIDIA's compiler would keep a product by 1.
struct expression emit_dequantize_fields(struct emitter *emitter, const struct node *node,
                                         const char *const *operands, bool is_vector)
{
    const char *type = expression_type(emitter, DTYPE_F32, is_vector);
    const char *value = emit_format(emitter, "(as_%s(%s | 0x4b000000) - as_%s(%s | 0x4b000000))",
                                    type, operands[0], type, operands[1]);
    if (!node_is_number(node->inputs[2], 1))
        value = emit_format(emitter, "%s * %s", value, operands[2]);
    return emit_variable(emitter, DTYPE_F32, is_vector, value);
}

struct expression emit_look_up(struct emitter *emitter, const struct node *node,
                               struct expression bytes)
{
    struct writer *writer = emitter->writer;
    struct argument table = {.tensor = tensor_of(writer->planning, under_views(node->inputs[1]))};
    return emit_variable(emitter, node->dtype, bytes.is_vector,
                         look_up_text(writer, node->dtype,
                                      expression_width(emitter, bytes.is_vector),
                                      argument_start(writer, table), bytes.text));
}

// Bytes that lie together in memory are the word already.
struct expression emit_pack(struct emitter *emitter, const struct node *node,
                            const struct position *position)
{
    if (packs_in_place(emitter->writer->fusion, node))
        return emit_load(emitter, node, position);
    int last = node->shape.rank - 1, count = fields_in(node->dtype, node->fields);
    struct expression codes[4];
    bool is_vector = false;
    for (int i = 0; i < count; i++) {
        struct position source = *position;
        source.at[last] = index_add(emitter->indices, index_constant(emitter->indices, i), count,
                                    position->at[last]);
        codes[i] = emit_value(emitter, node->inputs[0], &source);
        is_vector |= codes[i].is_vector;
    }
    struct text text = {.arena = emitter->writer->arena};
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s(%s & 255) << %d", i ? " | " : "",
                    expression_as(emitter, codes[i], DTYPE_I32, is_vector), 8 * i);
    return emit_variable(emitter, node->dtype, is_vector, text_string(&text));
}

struct expression emit_unpack(struct emitter *emitter, const struct node *node,
                              const struct position *position)
{
    const struct node *words = node->inputs[0];
    int last = node->shape.rank - 1, count = fields_in(words->dtype, node->fields);
    int bits = node->fields.bits;
    if (index_is_vector(emitter, position->at[last]))
        return emit_lane_by_lane(emitter, emit_unpack, node, position);
    struct position source = *position;
    source.at[last] = index_quotient(emitter->indices, position->at[last], count);
    struct expression word = emit_value(emitter, words, &source);
    const char *field =
        index_text(emitter, index_remainder(emitter->indices, position->at[last], count));
    const char *all = node->fields.flips ? emit_format(emitter, "(%s ^ 1 << (%d * (%s) + %d))",
                                                       word.text, bits, field, bits - 1)
                                         : word.text;
    const char *code =
        node->dtype == DTYPE_I8
            ? emit_format(emitter, "%s << (%d - %d * (%s)) >> %d", all, 32 - bits, bits, field,
                          32 - bits)
            : emit_format(emitter, "%s >> %d * (%s) & %d", all, bits, field, (1 << bits) - 1);
    return emit_variable(emitter, node->dtype, word.is_vector, code);
}
