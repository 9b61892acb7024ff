// One element of a small tensor, as an expression of sizes.
#pragma once

#include "graph/ir.h"

// Exporters compute sizes in floats too, as in floor(height / 2).
struct ratio {
    struct size top;
    int64_t bottom;  // 0 where the value has no such form
    bool is_rounded; // by the division that made it, so it is good only for rounding
};

static inline struct ratio whole(struct size size)
{
    return (struct ratio){size, 1, false};
}

struct ratio ratio_of_scalar(union scalar value, enum dtype dtype);
// From all the elements of each of the node's inputs. Only `may_decide` lets it add conditions.
struct ratio ratio_of_element(bool may_decide, const struct node *node,
                              const struct ratio *const *inputs, int64_t at);

// Whether it always lies where arithmetic on sizes is exact.
bool size_is_moderate(struct size size);
