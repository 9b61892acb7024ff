// One step of an RNN, a GRU or an LSTM.
#pragma once

#include "ops/lowerings.h"

enum { MOST_ACTIVATIONS = 6 };

struct activation {
    const char *formula;
    double parameters[2];
};

// Each part is [sides, batch, hidden].
struct state {
    struct node *parts[2]; // h, and an LSTM's c
};

// One direction of a layer, or both at once: side 1 then takes the steps from the end.
struct sweep {
    struct call *call;
    const struct activation *activations;
    int first_side, sides;
    int64_t hidden;
    struct node *r;      // [sides, hidden, gates * hidden]
    struct node *r_bias; // [sides, 1, gates * hidden], where it cannot join the input's; or NULL
    struct node *p;      // [sides, 1, 3 * hidden], or NULL
    const struct layer *layer;
    struct node *inputs; // [sides, steps, batch, gates * hidden]
};

struct cell {
    enum cell_kind kind;
    int gates, activations, state_parts;
    // `input` is the step's product with the weights, and its bias: [sides, batch, gates * hidden].
    struct state (*step)(const struct sweep *sweep, struct node *input, struct state state);
};

// By their kinds.
extern const struct cell cells[];

// The cell's own, for each direction in turn.
bool read_activations(struct call *call, const struct cell *cell, int directions,
                      struct activation *activations);
// Whether its steps are those of PRIM_RECURRENCE.
bool has_usual_cell(const struct cell *cell, const struct sweep *sweep);
// From a tensor that has the gates side by side along its third axis.
struct node *gates_of(const struct sweep *sweep, struct node *all, int first, int count);
