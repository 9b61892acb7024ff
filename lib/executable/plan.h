// What the compiler yields: programs, the launches of one run, and where their tensors lie.
#pragma once

#include "base/arena.h"
#include "base/dtype.h"
#include "base/instruction.h"
#include "base/shape.h"
#include "executable/sizes.h"

// Kernels assume that every tensor starts at a multiple of this many bytes.
enum { TENSOR_ALIGNMENT = 128 };

// Launches may name parts of one input, which can then be uploaded one by one.
enum { MAX_INPUT_PIECES = 8 };

// Not one struct: PoCL would then allocate memory whenever any of the kernel's parameters is set.
enum { SIZES_A_VECTOR = 4 };

static inline int size_vectors(int sizes)
{
    return (sizes + SIZES_A_VECTOR - 1) / SIZES_A_VECTOR;
}

enum space {
    SPACE_INPUT,
    SPACE_OUTPUT,
    // Must be zeroed at load, and again after a run that stopped inside a launch.
    SPACE_ARENA,
    SPACE_WEIGHTS,
    // Bytes of a weight, which the kernel reads as an RGBA image with dense rows.
    SPACE_IMAGE,
    // In a plan with instructions, in place of the first two.
    SPACE_VARIABLE,
};

// An image is one kernel parameter. Any other argument is a buffer, unless it shares an earlier
// argument's, and then a ulong offset into it in bytes. Then come the launch's sizes, as int4s.
// A kernel's last parameter is a uint, the number of its launch's first work-group, so that any
// launch can be cut into consecutive ranges of groups.
struct plan_argument {
    enum space space;
    int port;              // which input, output, variable or weight
    int64_t offset, bytes; // within the arena, the input, the variable or the weight
    int64_t skip;          // bytes of the tensor that lie before what the kernel is given
    enum dtype dtype;
    int image_width, image_height;
    bool shares_buffer, is_written;
    bool may_be_unwanted; // an output that the kernel stores unless its offset is OFFSET_UNWANTED
};

// In place of an output's offset, where the run does not want it but needs the launch.
#define OFFSET_UNWANTED UINT64_MAX

// One kernel, built with no options. Its source fixes its work-group size.
struct plan_program {
    const char *name, *source;
    int group_size;
    int bodies; // of a chain's kernel, which runs any launches of those in one; else 0
};

// Grids have one dimension.
struct plan_launch {
    int program, body;
    const char *name; // of its kernel, or of its body in a chain's
    int group_size;
    int level; // neighbours that have the same one may run at the same time
    int64_t groups;
    LIST(struct plan_argument) arguments;
    LIST(int64_t) sizes;
    LIST(int) needs;      // the earlier launches whose results it reads
    const char *label;    // the document's nodes that it computes; client text
    int problem;          // the root that it serves, or -1
    int64_t flops, bytes; // useful arithmetic, and the least traffic with memory
};

struct plan_port {
    const char *name;
    enum dtype dtype;
    struct shape shape;
    int64_t bytes;
    // The dimensions that the model leaves open, as bits: the same in all its plans. Of an output,
    // every one, unless all the model's shapes are fixed.
    unsigned open_axes;
    unsigned data_axes;               // those of an output that only a run can tell
    const char *axis_names[MAX_RANK]; // of an input's open ones; may be NULL
    bool is_state;
    // Of a state: its other port, and the axis along which it grows, or -1. That axis is outermost
    // in memory, though not in `shape`, and the output is only what a run adds after the input.
    int partner, append_axis;
};

// A root for which a schedule was chosen. Equal roots share one entry.
struct plan_problem {
    const char *key;      // stable across releases: tuning is stored under it
    const char *schedule; // as text: the family, then its parameters by name
    const struct problem *problem;
};

typedef LIST(struct plan_problem) problem_list;

// The schedule of two roots that one kernel could compute, and does not.
#define SCHEDULE_APART "apart"

struct plan_instruction {
    struct instruction does;
    int64_t value;
    int64_t counter_bytes; // of a block's arena
    const char *text;      // a failure's message, or else a node's name; client text
    struct plan_sizes sizes;
};

// It holds a run's value from instruction `first` to the one before `end`.
struct plan_register {
    int64_t key; // by which lowering knows it
    int64_t least, most;
    int first, end;
};

struct plan {
    LIST(struct plan_port) inputs, outputs;
    LIST(struct plan_program) programs;
    LIST(struct plan_launch) launches;
    LIST(int64_t) weights;   // the bytes of each: a large constant, or all the small ones
    struct plan_sizes sizes; // what the inputs' shapes tell
    // Without these, a run is all the launches in order.
    LIST(struct plan_instruction) instructions;
    LIST(struct plan_register) registers;
    LIST(int) lifetimes;  // for each variable, the last instruction that needs it
    bool depends_on_data; // in an output's shape, or in whether it suits a run
    problem_list problems, apart;
    int kernels; // fused groups
    int64_t arena_bytes, weight_bytes;
    int64_t counter_bytes;     // at the start of the arena: all of it that must be zero
    int64_t live_bytes;        // the largest sum of temporaries that are live at once
    struct planning *planning; // for packing weights and for explanations
};

// The ways in which a plan can be described to people.
enum explain_format { EXPLAIN_TEXT, EXPLAIN_JSON, EXPLAIN_SOURCE, EXPLAIN_DOT };
