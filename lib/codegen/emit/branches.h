// Pads, concats and gathers: each reads an input only under a test that keeps it in bounds.
// They evaluate that input as any other value, so this and values.h call each other.
#pragma once

#include "codegen/emit/emitter.h"

struct expression emit_pad(struct emitter *emitter, const struct node *node,
                           const struct position *position);
struct expression emit_concat(struct emitter *emitter, const struct node *node,
                              const struct position *position);
struct expression emit_gather(struct emitter *emitter, const struct node *node,
                              const struct position *position);
