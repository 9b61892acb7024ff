// Scalar operations, casts and literals as OpenCL C, for a scalar or a vector.
#pragma once

#include "codegen/emit/context.h"

// Half lies in memory as its bits. Registers are float, double, int or long.
const char *memory_type(enum dtype dtype);
const char *register_type(enum dtype dtype);
int register_size(enum dtype dtype);
// As "float4", or "float" for a width of 1.
const char *vector_type(struct writer *writer, const char *type, int width);

const char *literal_text(struct arena *arena, enum dtype dtype, union scalar value);

// Operands are names or literals, all of the one width; an expression may repeat them.
const char *operation_text(struct writer *writer, enum scalar_op op, enum dtype dtype, int width,
                           const char *const *operands);
// MIN or MAX of floats, where `bound` is known to be no NaN.
const char *bound_text(struct writer *writer, enum scalar_op op, int width, const char *x,
                       const char *bound);
// The same, but a NaN gives the bound.
const char *confined_text(struct writer *writer, enum scalar_op op, int width, const char *x,
                          const char *bound);
const char *look_up_text(struct writer *writer, enum dtype dtype, int width, const char *table,
                         const char *bytes);
const char *cast_text(struct writer *writer, enum dtype from, enum dtype to, int width,
                      const char *x);
// Brings the result of integer arithmetic into its dtype's range.
const char *wrap_text(struct writer *writer, enum dtype dtype, int width, const char *x);

// Between the types of memory and of registers.
const char *loaded_text(struct writer *writer, enum dtype dtype, int width, const char *x);
const char *stored_text(struct writer *writer, enum dtype dtype, int width, const char *x);

// Gives skeletons EXP(width, x), for a softmax.
void declare_exp_macro(struct writer *writer);
// The same for MAD(a, b, c).
void declare_mad_macro(struct writer *writer);
