// Rotary position embeddings.
#pragma once

#include "ops/lowerings.h"

// What turns each head: [batch, length, pairs] of each, where either of the first two may be 1.
struct rotation {
    struct node *cosines, *sines;
    bool is_interleaved; // a pair is two neighbours, and not one element from each half
};

// Looks up `places`, of [batch, length], in the inputs `cos_cache` and `sin_cache`.
struct rotation rotation_at(struct call *call, struct node *places, bool is_interleaved);
// For x of [batch, heads, length, depth]. Elements after the pairs stay as they are.
struct node *rotated(struct call *call, struct node *x, struct rotation rotation);
