#include "codegen/emit/values.h"

#include "codegen/emit/accesses.h"
#include "codegen/emit/branches.h"
#include "codegen/emit/codes.h"
#include "codegen/emit/open_sizes.h"
#include "graph/query.h"
#include "passes/fusion/cost.h"
#include "passes/node_cost.h"

#include <math.h>

static struct expression emit_iota(struct emitter *emitter, const struct node *node,
                                   const struct position *position)
{
    const struct index *first = position->at[0];
    struct size step;
    if (!index_is_vector(emitter, first))
        return emit_variable(emitter, node->dtype, false, index_text(emitter, first));
    if (!index_split_lane(emitter->indices, position->at[0], &first, &step))
        return emit_lane_by_lane(emitter, emit_iota, node, position);
    struct text text = {.arena = emitter->writer->arena};
    text_printf(&text, "%s + (int%d)(0", index_text(emitter, first), emitter->width);
    for (int lane = 1; lane < emitter->width; lane++)
        text_printf(&text, ", %s", size_source(emitter->writer, size_mul(lane, step)));
    text_append(&text, ")");
    return emit_variable(emitter, node->dtype, true, text_string(&text));
}

// The operand of a float MIN or MAX that is a literal and no NaN, or -1.
static int bounding_operand(const struct node *node)
{
    if ((node->op != SCALAR_MIN && node->op != SCALAR_MAX) || !dtype_is_float(node->dtype))
        return -1;
    for (int i = 1; i >= 0; i--) {
        const struct node *literal = node_literal(node->inputs[i]);
        if (literal && !isnan(literal->literal.real))
            return i;
    }
    return -1;
}

static bool is_whole_sum(const struct node *node)
{
    return node->primitive == PRIM_SCHEDULED &&
           node->stage->problem->root->encoding.kind == ENCODING_WHOLE;
}

struct expression emit_pointwise(struct emitter *emitter, const struct node *node,
                                 const struct expression *operands)
{
    struct writer *writer = emitter->writer;
    bool is_vector = false;
    for (int i = 0; i < node->input_count; i++)
        is_vector |= operands[i].is_vector;
    emitter->cost += (node_cost(node) - 1) * (emitter->in_lane_loop ? emitter->width : 1);
    if (node->op == SCALAR_QUANTIZE)
        return emit_quantize(emitter, node->dtype, operands, is_vector);
    if (node->op == SCALAR_LOOK_UP)
        return emit_look_up(emitter, node, operands[0]);
    const char *texts[3] = {0};
    for (int i = 0; i < node->input_count; i++)
        texts[i] = expression_as(emitter, operands[i], node->inputs[i]->dtype, is_vector);
    if (dequantizes_fields(node))
        return emit_dequantize_fields(emitter, node, texts, is_vector);
    enum dtype dtype = node->inputs[node->input_count - 1]->dtype;
    // Exact sums need no saturating.
    if (node->op == SCALAR_CAST && node->dtype == DTYPE_I32 && is_whole_sum(node->inputs[0]))
        dtype = DTYPE_I32;
    int width = expression_width(emitter, is_vector), bound = bounding_operand(node);
    const char *text =
        node->op == SCALAR_CAST ? cast_text(writer, dtype, node->dtype, width, texts[0])
        : bound >= 0 ? bound_text(writer, node->op, width, texts[1 - bound], texts[bound])
                     : operation_text(writer, node->op, dtype, width, texts);
    return emit_variable(emitter, node->dtype, is_vector, text);
}

static struct expression emit_inlined_pointwise(struct emitter *emitter, const struct node *node,
                                                const struct position *position)
{
    struct expression operands[3] = {{0}};
    for (int i = 0; i < node->input_count; i++)
        operands[i] = emit_value(emitter, node->inputs[i], position);
    return emit_pointwise(emitter, node, operands);
}

struct expression emit_from_inputs(struct emitter *emitter, const struct node *node,
                                   const struct position *position)
{
    switch (node->primitive) {
    case PRIM_LITERAL:
        return (struct expression){literal_text(emitter->writer->arena, node->dtype, node->literal),
                                   false};
    case PRIM_SIZE:
        return emit_variable(emitter, node->dtype, false,
                             size_as_long(emitter->writer, node->size));
    case PRIM_IOTA:
        return emit_iota(emitter, node, position);
    case PRIM_HOLE:
        return emitter->hole;
    case PRIM_POINTWISE:
        return emit_inlined_pointwise(emitter, node, position);
    case PRIM_PAD:
        return emit_pad(emitter, node, position);
    case PRIM_CONCAT:
        return emit_concat(emitter, node, position);
    case PRIM_GATHER:
        return emit_gather(emitter, node, position);
    case PRIM_PACK:
        return emit_pack(emitter, node, position);
    case PRIM_UNPACK:
        return emit_unpack(emitter, node, position);
    default: {
        struct position source = position_in_input(emitter->indices, node, position);
        return emit_value(emitter, node->inputs[0], &source);
    }
    }
}

struct expression emit_value(struct emitter *emitter, const struct node *node,
                             const struct position *position)
{
    const struct binding *known = find_binding(emitter, node, position, node->shape.rank);
    if (known)
        return known->value;
    bool is_inlined = value_of(emitter->writer->fusion, node)->placement == PLACE_INLINE;
    struct expression value =
        is_inlined ? emit_from_inputs(emitter, node, position) : emit_load(emitter, node, position);
    add_binding(emitter, node, position, value);
    return value;
}
