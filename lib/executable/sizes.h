// The sizes that a plan leaves open: which it accepts, and what its numbers are for each.
#pragma once

#include "base/arena.h"
#include "base/shape.h"

enum size_op {
    SIZE_NUMBER,   // a
    SIZE_EXTENT,   // of input a, along axis b
    SIZE_REGISTER, // a
                   // The rest take the results of steps a and b.
    SIZE_SUM,
    SIZE_PRODUCT,
    SIZE_QUOTIENT, // rounded down
    SIZE_LESSER,
    SIZE_GREATER,
};

struct size_step {
    enum size_op op;
    int64_t a, b;
};

struct plan_condition {
    int step;
    enum { IS_ZERO, IS_NOT_ZERO, IS_NOT_NEGATIVE } relation;
};

// A number of the plan that is a step's result.
struct open_field {
    enum {
        FIELD_ARENA_BYTES,
        FIELD_COUNTER_BYTES,
        FIELD_INPUT_BYTES, // `owner` is the port
        FIELD_OUTPUT_BYTES,
        FIELD_INPUT_EXTENT, // and `index` the axis
        FIELD_OUTPUT_EXTENT,
        FIELD_GROUPS, // `owner` is the launch
        FIELD_FLOPS,
        FIELD_TRAFFIC,
        FIELD_SIZE,   // and `index` one of its sizes
        FIELD_OFFSET, // or one of its arguments
        FIELD_BYTES,
        FIELD_SKIP,
        FIELD_VALUE,    // `owner` is the instruction, and `index` 1 for its counters
        FIELD_REGISTER, // `owner`
    } kind;
    int owner, index, step;
};

// Empty where every shape is fixed. Steps come after those that they take, and the conditions'
// steps before all others.
struct plan_sizes {
    LIST(struct size_step) steps;
    LIST(struct plan_condition) conditions;
    LIST(struct open_field) fields;
    int64_t *results; // room for each step's
};

struct plan;

// Both take a shape for each input, whose rank and fixed dimensions the caller has checked, and
// whose open ones are not negative. Neither is safe beside another call on the same plan.
bool plan_accepts(const struct plan *plan, const struct shape *inputs);
// For shapes that the plan accepts.
void plan_resize(struct plan *plan, const struct shape *inputs);
// Both, for the sizes of an instruction. False where a condition does not hold.
bool plan_follow_sizes(struct plan *plan, const struct plan_sizes *sizes,
                       const struct shape *inputs, int64_t *registers);
