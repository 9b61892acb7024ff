// Builders for quantised tensors. A *code* is an integer that stands for (code - zero point) times
// a scale. Every operator that has them is lowered to these, and passes/quantized goes on from
// there. They fail as those of build.h do.
#pragma once

#include "graph/ir.h"

// Codes in the zero point's dtype, of 8 or 16 bits, from float32 values over their scale.
struct node *ir_quantize(struct graph *graph, struct node *steps, struct node *zero_point);
// In the scale's dtype: float32, or int32 for the operands of an integer product.
struct node *ir_dequantize(struct graph *graph, struct node *codes, struct node *zero_point,
                           struct node *scale);

struct node *ir_multiply_add(struct graph *graph, struct node *a, struct node *b, struct node *c);
// For each byte, the element of a constant of 256 bytes that its bits number. The node is
// pointwise, so that it fuses: its second operand shows the first element of the table, which is
// resident.
struct node *ir_look_up(struct graph *graph, struct node *bytes, struct node *table);

// Words of uint8, uint16 or int32 from the int8 or uint8 codes along the last axis, which must
// fill them.
struct node *ir_pack(struct graph *graph, struct node *codes, enum dtype word,
                     struct fields fields);
// The reverse. An int8 takes its field's sign.
struct node *ir_unpack(struct graph *graph, struct node *words, enum dtype code,
                       struct fields fields);
// The constant as a tensor that the device holds: what is computed from it is not folded.
struct node *ir_resident(struct graph *graph, struct node *constant);

static inline int fields_in(enum dtype word, struct fields fields)
{
    return 8 * (int)dtype_size(word) / fields.bits;
}

static inline bool node_applies(const struct node *node, enum scalar_op op)
{
    return node->primitive == PRIM_POINTWISE && node->op == op;
}
