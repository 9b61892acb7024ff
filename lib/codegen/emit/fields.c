#include "codegen/emit/fields.h"

#include "codegen/emit/accesses.h"
#include "codegen/emit/values.h"
#include "graph/codes.h"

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
