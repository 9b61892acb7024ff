// Builds PRIM_RECURRENCE: the steps of a small recurrent layer. The host cannot compute it.
#pragma once

#include "graph/build.h"

// The inputs of PRIM_RECURRENCE. Gates lie side by side, in ONNX's order.
enum {
    RECURRENCE_GIVEN,   // [sides, steps, batch, gates * hidden]: what each step adds to its sums
    RECURRENCE_WEIGHTS, // [sides, hidden, gates * hidden]
    RECURRENCE_STATE,   // [sides, batch, parts * hidden]: h, and an LSTM's c, before the first step
    RECURRENCE_BIAS,    // [sides, 1, gates * hidden]: only a GRU's, which its reset gate scales
};

const char *cell_name(enum cell_kind cell);

// How many steps one node may take, since a work-group takes them all; 0 for a layer that is better
// served by a product for each step.
int64_t recurrence_most_steps(const struct node *weights, struct size batch);

// PRIM_RECURRENCE yields the state after each step, as [sides, steps, batch, parts * hidden].
struct recurrence {
    enum cell_kind cell;
    struct node *given, *weights, *bias;
    struct node *state; // before the first step, and afterwards after the last
    bool wants_steps;
    struct node *steps; // afterwards, if wanted: each step's h, as [steps, sides, batch, hidden]
};

// Takes any number of steps, in a loop if need be, and so may fail as flow/control.h says.
bool build_recurrence(struct graph *graph, struct recurrence *recurrence);
