// A graph's inputs and outputs, as runs name them. They are known before any plan is installed.
#pragma once

#include "executable/plan.h"
#include "proto/decode.h"

struct named_port {
    struct plan_port port; // an open dimension is -1, and `bytes` is then 0
    size_t name_length;
    int index; // among a plan's inputs and then its outputs, once one is installed
    // For each open dimension of a state, one of the same name that runs give. `port` may be NULL.
    struct {
        const struct named_port *port;
        int axis;
    } * leaders;
};

struct ports {
    // The inputs by name, with the states among them, and then the other outputs by name.
    struct named_port *items;
    int inputs, count, states;
    bool are_open, are_indexed;
};

// From the `inputs`, `outputs` and `state` of a load's result.
struct ports ports_read(struct arena *arena, const msgpack_object *result);
// NULL where there is none.
const struct named_port *ports_find(const struct ports *ports, bool is_output, const char *name,
                                    size_t length);
// Takes the indices from a model's first plan. False for a plan that has other ports.
bool ports_match(struct ports *ports, const struct plan *plan, struct error *error);

// Checks that an input may have this shape, and gives its size.
bool port_takes(const struct plan_port *port, const struct shape *shape, int64_t max_bytes,
                int64_t *bytes, struct error *error);
