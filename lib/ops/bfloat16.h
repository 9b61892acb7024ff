// bfloat16 values, which are held in float32.
#pragma once

#include "ops/document.h"

// The float32 values that these uint16 bits stand for.
struct node *widen_bfloat16(struct graph *graph, struct node *bits);

// Gives a Cast or a CastLike the lowering that rounds.
void round_to_bfloat16(struct arena *arena, struct operation *cast);
