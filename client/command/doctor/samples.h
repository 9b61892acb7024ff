// The small graphs that the doctor checks, and the typical layers that it times.
#pragma once

#include <stdint.h>

enum { MAX_SAMPLE_STEPS = 3, MAX_SAMPLE_OPERANDS = 4, MAX_SAMPLE_RANK = 4, MAX_SAMPLES = 32 };

struct operand {
    enum operand_role {
        OPERAND_NONE,
        OPERAND_LAST,    // the result of the step before
        OPERAND_INPUT,   // seeded, from -1 to 1
        OPERAND_WEIGHT,  // the same, constant, and scaled to keep a sum near 1
        OPERAND_INDICES, // constant: distinct multiples of `value`
        OPERAND_INTEGER, // constant: `value` throughout
        OPERAND_REAL,
    } role;
    int64_t dims[MAX_SAMPLE_RANK]; // zeros past its rank
    double value;
};

// A chain of operators.
struct sample {
    const char *name;
    struct sample_step {
        const char *op;
        struct operand operands[MAX_SAMPLE_OPERANDS];
        const char *attrs; // JSON with single quotes, and without the braces; or NULL
    } steps[MAX_SAMPLE_STEPS];
    int64_t terms; // of a timed layer: the multiply-adds for each result
};

struct samples {
    const struct sample *items;
    int count;
};

// The first is the simplest: where it cannot run, nothing can.
extern const struct samples checked_samples;
extern const struct samples timed_samples;
