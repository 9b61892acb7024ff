// Scalar operations on the host, with the meaning that ir.h gives them.
#pragma once

#include "graph/ir.h"

// Lower case, for messages.
const char *scalar_op_name(enum scalar_op op);
int scalar_op_arity(enum scalar_op op);
bool scalar_op_takes(enum scalar_op op, enum dtype dtype);
bool scalar_op_compares(enum scalar_op op);
// Of one float, as exp and sin are.
bool scalar_op_is_transcendental(enum scalar_op op);

union scalar scalar_cast(union scalar value, enum dtype from, enum dtype to);
// An op whose one or two operands are of `dtype`; a unary one ignores `b`. The result is not yet
// rounded or wrapped: scalar_cast or scalar_store does that.
union scalar scalar_apply(enum scalar_op op, enum dtype dtype, union scalar a, union scalar b);
// The same for any op, given three operands and the dtypes of the first and of the result.
union scalar scalar_evaluate(enum scalar_op op, enum dtype first, enum dtype result,
                             const union scalar *operands);
// What a reduction by ADD, MUL, MIN or MAX gives over nothing.
union scalar scalar_identity(enum scalar_op op, enum dtype dtype);

// Element `index` of dense data, which need not be aligned.
union scalar scalar_load(const void *data, enum dtype dtype, int64_t index);
void scalar_store(void *data, enum dtype dtype, int64_t index, union scalar value);
