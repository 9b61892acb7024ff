// Decisions about open sizes. Each goes by the example, and whichever way it falls, becomes a
// condition of the plan unless it always holds.
#pragma once

#include "base/arena.h"
#include "graph/sizes/size.h"

bool decide_at_most(struct size a, struct size b);
#define decide_at_most(a, b) decide_at_most(SIZE(a), SIZE(b))

// Its most, after keeping it to a wide range round its example: for what grows with the bound.
int64_t decide_bound(struct size size);

// These two are for lowering alone. Where they find two expressions equal, one replaces the other,
// and lowering starts again once the operator is done; what that returns meanwhile is dropped.
bool decide_equal(struct size a, struct size b);
#define decide_equal(a, b) decide_equal(SIZE(a), SIZE(b))
// Each value then has a plan of its own.
int64_t decide_value(struct size size);

struct sizes;
// Keeps the replacements, and forgets all other decisions.
void start_again(struct sizes *sizes);

struct condition {
    struct size size;
    enum { SIZE_IS_ZERO, SIZE_IS_NOT_ZERO, SIZE_IS_NOT_NEGATIVE } relation;
};

typedef LIST(struct condition) condition_list;

struct premises;
// Those of a branch or a body, or for NULL, of the graph outside them.
condition_list list_conditions(struct arena *arena, const struct sizes *sizes,
                               const struct premises *premises);
