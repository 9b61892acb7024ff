// A size is a literal, or an expression over the dimensions that a model leaves open.
//
// An open size has two values. Its *example* is what the run that asked for the plan has, and only
// conditions.h decides by it. Its *typical* value stands for all the sizes that the plan will
// accept, and serves for costs. Nothing that a result depends on may come from that.
//
// The macros take sizes and integers alike. Arithmetic on literals saturates.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Expressions are canonical and interned: equal ones are the same pointer.
struct size {
    int64_t literal; // 0 where it is open
    struct polynomial *open;
};

static inline struct size size_from_integer(int64_t value)
{
    return (struct size){value, NULL};
}

static inline struct size size_from_size(struct size size)
{
    return size;
}

#define SIZE(x) _Generic((x), struct size : size_from_size, default : size_from_integer)(x)

struct size size_add(struct size a, struct size b);
struct size size_sub(struct size a, struct size b);
struct size size_mul(struct size a, struct size b);
// These four are for a positive `b`. The first rounds down.
struct size size_div(struct size a, struct size b);
struct size size_mod(struct size a, struct size b);
struct size size_ceil_div(struct size a, struct size b);
struct size size_round_up(struct size a, struct size b);
struct size size_min(struct size a, struct size b);
struct size size_max(struct size a, struct size b);
#define size_add(a, b) size_add(SIZE(a), SIZE(b))
#define size_sub(a, b) size_sub(SIZE(a), SIZE(b))
#define size_mul(a, b) size_mul(SIZE(a), SIZE(b))
#define size_div(a, b) size_div(SIZE(a), SIZE(b))
#define size_mod(a, b) size_mod(SIZE(a), SIZE(b))
#define size_ceil_div(a, b) size_ceil_div(SIZE(a), SIZE(b))
#define size_round_up(a, b) size_round_up(SIZE(a), SIZE(b))
#define size_min(a, b) size_min(SIZE(a), SIZE(b))
#define size_max(a, b) size_max(SIZE(a), SIZE(b))

// What rounding up to a multiple adds.
struct size size_short_of(struct size a, int64_t multiple);

// These answer true only for what holds at every size that the plan accepts.
static inline bool size_is(struct size a, struct size b)
{
    return a.literal == b.literal && a.open == b.open;
}
bool size_at_most(struct size a, struct size b);
bool size_below(struct size a, struct size b);
// `quotient` may be NULL.
bool size_divides(struct size divisor, struct size a, struct size *quotient);
#define size_is(a, b) size_is(SIZE(a), SIZE(b))
#define size_at_most(a, b) size_at_most(SIZE(a), SIZE(b))
#define size_below(a, b) size_below(SIZE(a), SIZE(b))
#define size_divides(divisor, a, quotient) size_divides(SIZE(divisor), SIZE(a), quotient)

// Whether it depends on what a run learns from its data. Such an extent may be 0.
bool size_has_data(struct size size);
// 1 where `a` is at most `b`, and else 0, with no condition.
struct size size_test_at_most(struct size a, struct size b);
struct size size_test_equal(struct size a, struct size b);
#define size_test_at_most(a, b) size_test_at_most(SIZE(a), SIZE(b))
#define size_test_equal(a, b) size_test_equal(SIZE(a), SIZE(b))

// Bounds, which need not be tight.
int64_t size_least(struct size size);
int64_t size_most(struct size size);
// The largest number that is known to divide it; 0 for the literal 0.
int64_t size_factor(struct size size);
// Notes bounds that the caller knows always to hold, and returns the size.
struct size size_within(struct size size, int64_t least, int64_t most);

// At least 1 for an open size.
int64_t size_typical(struct size size);
int64_t size_example(struct size size);
// A word for signatures: the literal, or a digest of the expression.
int64_t size_word(struct size size);
