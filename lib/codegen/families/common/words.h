// What families need for roots of ENCODING_WORDS, which they otherwise treat as they do floats.
#pragma once

#include "codegen/writer.h"

// Defines HAS_WORDS, and SUM as the scalar type of a sum and of a factor in registers. For words it
// adds kernels/common/words.cl.
void words_define(struct writer *writer, const struct problem *problem);

// `count` elements of what a root reads in its padding.
struct node *padding_of(struct graph *graph, const struct node *root, struct size count);
// Defines PADDING as the first of them, given that they are this operand; as 0 if there is none.
void padding_define(struct writer *writer, const struct node *node, int operand);
