// A kernel family: one way to compute some roots, with a skeleton in kernels/.
//
// Schedules are chosen before fusion. `prepare` then replaces the root by scheduled nodes, one for
// each launch, and expresses any packing of operands as ordinary nodes. On constants those fold at
// load; on inputs they run on the device.
#pragma once

#include "base/target.h"
#include "graph/build.h"
#include "passes/stage.h"

enum { MAX_SCHEDULE_PARAMETERS = 12 };

struct schedule {
    const struct family *family;
    int values[MAX_SCHEDULE_PARAMETERS]; // in the order of family->parameters
};

typedef LIST(struct schedule) schedule_list;

struct writer;

struct family {
    const char *name;
    // Lower case. Skeletons see each as an upper-case macro.
    const char *parameters[MAX_SCHEDULE_PARAMETERS];
    enum conv_method method; // what a Conv's "method" calls it
    bool takes_words;        // roots of ENCODING_WORDS are offered to it

    // The rule. False where the family does not apply. The first family in families.c that applies
    // and sets *preferred gives the default; failing that, the first that applies.
    bool (*pick)(const struct problem *problem, struct schedule *schedule, bool *preferred);
    // May be NULL. Adds the other legal schedules, the likeliest first. Called only if `pick` held.
    void (*list)(const struct problem *problem, struct arena *arena, schedule_list *schedules);
    // Returns a node with the root's dtype, shape and value, made with ir_stage.
    struct node *(*prepare)(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule);
    // Writes the kernel of one scheduled node; node->stage says which.
    void (*write)(struct writer *writer, const struct node *node);
};

// One launch, which yields `shape` in the root's dtype. Keeps a copy of `stage`.
struct node *ir_stage(struct graph *graph, const struct stage *stage, struct extents shape,
                      struct node *const *operands, int operand_count);

// For a family that takes problem->inner: input 0 of the root, with a hole in place of the inner
// root. Pass it to ir_stage as an OPERAND_INLINE, beside the inner root's own inputs.
struct node *ir_between_roots(struct graph *graph, const struct problem *problem);
