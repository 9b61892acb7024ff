// What the families share that take elements one at a time, in any dtype.
#pragma once

#include "codegen/writer.h"

static inline struct access scalar_access(struct extents view)
{
    return (struct access){view, 0, 1};
}

// VALUE, the dtype in registers, and SUM, which is unsigned for integers so that they wrap.
void define_value_types(struct writer *writer, enum dtype dtype);
// COMBINE(a, b).
void define_combine(struct writer *writer, enum scalar_op op, enum dtype dtype);

// An int32 operand. Launches that differ only in numbers which they read from one share a program.
struct node *launch_numbers(struct graph *graph, const struct size *numbers, int count);
