// Loads and stores: one vector access where the lanes are neighbours, else one for each lane.
#pragma once

#include "codegen/emit/emitter.h"

const struct index *tensor_offset(struct writer *writer, const struct node *node,
                                  const struct position *position);
struct expression emit_load(struct emitter *emitter, const struct node *node,
                            const struct position *position);
void emit_store(struct emitter *emitter, const struct node *node, const struct position *position,
                struct expression value);
