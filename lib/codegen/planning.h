// What the steps of planning share, and what explanations read afterwards.
#pragma once

#include "codegen/open_fields.h"
#include "codegen/planner.h"
#include "graph/flow/flow.h"
#include "passes/fusion/fusion.h"
#include "passes/memory.h"

// A piece of memory that kernels name.
struct tensor {
    const struct node *node;         // NULL for a launch's scratch or counters
    const struct planning *planning; // once a launch names it
    enum space space;
    int port;         // which input, output or weight
    int number;       // among the temporaries, from 1
    enum dtype dtype; // in memory
    struct size count;
    bool is_counters, is_listed;
    int last_writer;    // a launch, from 1
    struct block block; // its offset serves for weights and counters too
};

typedef LIST(struct tensor *) tensor_list;

struct argument {
    struct tensor *tensor;
    bool is_written, is_image, may_be_unwanted;
    struct size skip; // elements before the one that the kernel numbers 0
    bool is_read;     // a layer of a dense block both reads and writes its concat
};

typedef LIST(struct argument) argument_list;

// The first argument whose buffer this one can use. A launch costs the host time for each buffer,
// so the small constants are passed once, and the arena once for reading and once for writing. On
// NVIDIA, where that time bounds a network, the arena is passed once in all.
int buffer_owner(const struct target *target, const argument_list *arguments, int number);

// What a plan's blocks share.
struct placed {
    const struct tensor *small_constant; // any
    struct table large_constants;        // by how they are made
    int temporaries, ports;
};

// Of a graph without a flow, or of one block. A launch's number here is its kernel's place in
// fusion->kernels. A flow's first planning is that of the ports, and has no launches.
struct planning {
    struct graph *graph;
    const struct flow_step *step; // of a block
    struct planning *next;
    int first_launch; // in the plan
    struct placed *placed;
    struct size arena_bytes, counter_bytes;
    struct target target;
    bool is_token; // see `struct problem`
    struct plan_options options;
    struct fusion *fusion;
    struct tensor *tensors; // by node id
    tensor_list temporaries, weights;

    argument_list *arguments; // by launch
    problem_list apart;
    struct open_fields open;
};

// By node id.
const enum dtype *dtypes_in_memory(const struct planning *planning);
// Decides where, and in which dtype, each value that reaches memory lies.
void describe_tensors(struct planning *planning);
// A part of an assembled concat lies in the concat's tensor.
struct tensor *tensor_of(const struct planning *planning, const struct node *node);
struct size tensor_bytes(const struct tensor *tensor);
// Of an input or an output: its number among the plan's ports and variables.
int variable_of(const struct tensor *tensor);
// Whether one writes what the other reads or writes.
bool launches_conflict(const struct planning *planning, int first, int second);
// Gives offsets to all that the launches name, and fills in the plan's arguments and sizes.
void place_tensors(struct planning *planning, struct plan *plan);

// Replaces each root by the launches of a family, and sorts the graph.
bool schedule_roots(struct planning *planning);

typedef LIST(const struct origin *) origin_list;

// The document's operators that a kernel computes, in order.
origin_list kernel_operators(struct arena *arena, const struct fusion *fusion,
                             const struct kernel *kernel);
const char *origin_name(const struct origin *origin);
