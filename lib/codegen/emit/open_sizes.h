// Sizes in a kernel's source. An open one is a multiple of a parameter, and a constant.
#pragma once

#include "codegen/emit/context.h"

// An int expression that needs no brackets.
const char *size_source(struct writer *writer, struct size size);
// The same as a long, whose parameter alone must fit an int.
const char *size_as_long(struct writer *writer, struct size size);
// The uint quotient of an expression that is below 2^31 and not negative. `dividend` may be
// repeated.
const char *quotient_source(struct writer *writer, const char *dividend, struct size divisor,
                            struct size most);
// The remainder, which needs brackets.
const char *remainder_source(struct writer *writer, const char *dividend, struct size divisor,
                             struct size most);

// Drops the parameters that only discarded text has named.
void keep_used_sizes(struct writer *writer);
