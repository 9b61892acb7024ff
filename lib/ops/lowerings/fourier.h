// Discrete Fourier transforms of any length, as matrix products.
#pragma once

#include "ops/lowerings.h"

struct transform {
    struct size length;
    struct size bins; // how many of the results are wanted, from the first on
    int parts;        // of each: 2, or 1 for its real part alone
    int sign;         // of the exponent: -1 forwards
};

// From [rows, samples, 1 or 2] to [rows, bins, parts], unscaled. There are at most `length`
// samples, and those that lack are zeros.
struct node *fourier_transform(struct call *call, struct node *x, struct transform transform);
