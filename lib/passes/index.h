// Symbolic integer expressions for tensor indices: sums of variables, quotients and remainders.
// Their factors, divisors and ranges are sizes, which may be open.
//
// They are simplified as they are made, using each variable's range, and interned: equal
// expressions of one context are the same pointer.
#pragma once

#include "base/table.h"
#include "graph/sizes/extents.h"

enum atom_kind { ATOM_VARIABLE, ATOM_LANE, ATOM_QUOTIENT, ATOM_REMAINDER };

struct atom {
    enum atom_kind kind;
    int id;
    const char *name;             // of a variable or the lane
    const struct index *dividend; // never negative
    struct size divisor;
    struct size min, max;
    unsigned tags; // those of the variables inside
    bool has_lane;
};

struct term {
    struct size factor;
    const struct atom *atom;
};

struct index {
    struct size constant;
    int term_count;
    const struct term *terms;
    struct size min, max;
    unsigned tags;
    bool has_lane;
};

// One index for each axis of a tensor.
struct position {
    const struct index *at[MAX_RANK];
};

struct index_context {
    struct arena *arena;
    struct table atoms, sums;
    int atom_count;
    LIST(int64_t) key; // scratch
};

struct index_context index_context(struct arena *arena);

const struct index *index_constant(struct index_context *context, struct size value);
// A new variable in [0, extent). Its tags are the caller's to choose.
const struct index *index_variable(struct index_context *context, const char *name,
                                   struct size extent, unsigned tags);
// The number of a vector's lane.
const struct index *index_lane(struct index_context *context, const char *name, int width);

// a + factor * b
const struct index *index_add(struct index_context *context, const struct index *a,
                              struct size factor, const struct index *b);
const struct index *index_offset(struct index_context *context, const struct index *a,
                                 struct size offset);
// These two are for an index that is never negative.
const struct index *index_quotient(struct index_context *context, const struct index *a,
                                   struct size divisor);
const struct index *index_remainder(struct index_context *context, const struct index *a,
                                    struct size divisor);
// The sum of position[d] * strides[d], with quotients and remainders put together again.
const struct index *index_dot(struct index_context *context, const struct position *position,
                              const struct size *strides, int rank);

// Whether the index is `first + step * lane`, where `first` is the same for all lanes.
bool index_split_lane(struct index_context *context, const struct index *index,
                      const struct index **first, struct size *step);
// The largest number that is known to divide the index; 0 for the constant 0.
int64_t index_alignment(const struct index *index);

// These take integers for sizes too.
#define index_constant(context, value) index_constant(context, SIZE(value))
#define index_variable(context, name, extent, tags)                                                \
    index_variable(context, name, SIZE(extent), tags)
#define index_add(context, a, factor, b) index_add(context, a, SIZE(factor), b)
#define index_offset(context, a, offset) index_offset(context, a, SIZE(offset))
#define index_quotient(context, a, divisor) index_quotient(context, a, SIZE(divisor))
#define index_remainder(context, a, divisor) index_remainder(context, a, SIZE(divisor))
