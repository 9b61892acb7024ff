// What a graph allows of half precision. Registers are single, and a float may be rounded to half
// wherever codegen/precision.c finds that it pays, but for these two ends of the rule:
//
//   A declared float16 must be rounded where a step depends on it.
//   A float32 that is a power must not be.
#pragma once

#include "graph/ir.h"

// A step is what turns the last place into a whole difference: a rounding, a remainder, a
// comparison, a cast to an integer, a ranking. Rounds the float16 result of each operator that
// reaches one through pointwise operations and index maps. Takes and leaves a sorted graph.
void round_halves_before_steps(struct graph *graph);

// Sets node->is_power on squares and exponentials, and on what is computed from them until a root,
// a logarithm, a quotient or a bounded function brings it back to the size of an activation.
void mark_powers(struct graph *graph);
// Whether it is a product of a Fourier transform. A loud bin would overflow a half, and its
// rounding would drown the quiet ones. So it runs in single, and its result counts as a power.
bool makes_spectrum(const struct node *node);

// What becomes of a node's values, up to the next root that multiplies them.
struct fate {
    bool meets_half_root;
    // They reach a step, an angle, an exponent or a softmax's scores, where rounding would show.
    bool needs_all_places;
};

// By id, for scheduled nodes that are listed inputs first and numbered from 0.
struct fate *find_fates(struct arena *arena, const node_list *nodes);

// Whether each of the node's elements is one of its inputs'.
bool node_only_picks(const struct node *node);
