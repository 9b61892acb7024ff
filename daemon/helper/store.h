// A helper's side of the front's store of weights and plans.
#pragma once

#include "compile/store.h"
#include "daemon/registry.h"
#include "daemon/role.h"

// Zero-initialise, but for the first two.
struct store_link {
    struct arena *arena;
    struct from_front *front;
    struct message message;
    struct registry lent; // descriptors, by the front's number for their segment
};

struct store_calls store_calls_over(struct store_link *link);
// Gives the front each segment in which the load has found or put weights.
void store_offer(struct store_link *link, const packed_weights *weights);
