// Reads an Einsum's equation.
#pragma once

#include "ops/call.h"

// The axes that an ellipsis stands for come first, aligned at their end; then A to Z, and a to z.
enum { LABEL_COUNT = MAX_RANK + 2 * 26 };

// One label for each axis of a tensor.
struct labels {
    int count;
    int of[MAX_RANK];
};

struct equation {
    struct labels *inputs; // one for each of the call's
    struct labels output;
};

// Bit n is set for label n.
uint64_t label_set(const struct labels *labels);
bool read_equation(struct call *call, struct equation *equation);
