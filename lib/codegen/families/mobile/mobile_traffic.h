// What the rules for joining layers assume of the memory of a Mali, an Adreno or an Intel GPU.
#pragma once

#include "codegen/family.h"

// The terms that a product adds while memory moves a byte, and the tensor that a cache would hold.
enum { TERMS_PER_BYTE = 4, CACHED_BYTES = 512 << 10 };

// Whether a joined kernel that adds `joined` terms in place of the products' `apart` is quicker, if
// it saves so many passes over a tensor of `count` elements. Its tile is a quarter slower than a
// product's own, and never sums in half.
static inline bool joining_pays(const struct problem *problem, double joined, double apart,
                                double count, double passes)
{
    double bytes = count * (problem->half ? 2 : 4);
    double extra = 1.25 * joined - (problem->half_sums ? 0.5 : 1) * apart;
    return bytes > CACHED_BYTES && extra < passes * bytes * TERMS_PER_BYTE;
}
