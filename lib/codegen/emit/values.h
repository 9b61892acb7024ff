// Evaluates a node at a position, through whatever is inlined, down to the tensors in memory.
#pragma once

#include "codegen/emit/emitter.h"

// A node's elements at a position, from memory or, if it is inlined, from its inputs.
struct expression emit_value(struct emitter *emitter, const struct node *node,
                             const struct position *position);
// The same from its inputs, whatever its placement.
struct expression emit_from_inputs(struct emitter *emitter, const struct node *node,
                                   const struct position *position);
struct expression emit_pointwise(struct emitter *emitter, const struct node *node,
                                 const struct expression *operands);
