// Decides which of a plan's kernels become one, so that their launches can be chained.
#pragma once

#include "codegen/emit/chain_source.h"

// Replaces those programs. `bodies` has one for each program, or NULL where it must stay alone.
void gather_chains(struct arena *arena, const struct target *target, const chain_bodies *bodies,
                   struct plan *plan);
