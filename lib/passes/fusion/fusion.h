// Splits a scheduled graph into kernels.
//
// A kernel runs over a space of positions. Its members are the nodes that it has in registers,
// each at one position that follows from the space's. What else they need is inlined: evaluated
// wherever it is read, down to the tensors in memory.
#pragma once

#include "base/target.h"
#include "passes/position.h"
#include "passes/stage.h"

enum placement {
    PLACE_INLINE,    // evaluated by each kernel that reads it
    PLACE_COMPUTED,  // a member of exactly one kernel
    PLACE_INPUT,     // the client's
    PLACE_FOLDED,    // among the packed weights
    PLACE_ASSEMBLED, // a concat whose parts are stored straight into it
};

// What fusion has decided for a node.
struct value {
    struct node *node;
    enum placement placement;
    struct order order;
    enum operand_storage storage; // as roots demand it
    bool is_stored;               // a computed value that reaches memory
    bool must_be_stored;
    bool feeds_half_root;
    bool is_in_place;         // see packs_in_place
    int output;               // the graph's output that it is, or -1
    const struct node *whole; // the assembled concat that it is a part or the start of, or NULL
    struct size start;        // where that part begins, on the concat's axis
    struct kernel *kernel;    // that computes it; for others, the last one that it waits for
};

enum { NO_MEMBER = -1, MAX_MEMBER_INPUTS = 3 };

struct member {
    const struct node *node;
    int inputs[MAX_MEMBER_INPUTS]; // the members that its inputs are, or NO_MEMBER
    int anchor;  // the member that its position follows from; NO_MEMBER for the space
    bool is_row; // has one element for each row of the kernel's reduction
    struct position position;
};

struct read {
    const struct node *node;
    double evaluations;      // of its elements, in one run
    bool by_root, is_narrow; // as a root's operand; as one of at most four channels
};

// Sums over a kernel's members and all that they inline.
struct kernel_size {
    int operators, primitives, tensors, forced_stores;
    double work; // in scalar operations
    bool is_expensive;
};

struct kernel {
    const struct node *root; // a scheduled node, or NULL
    struct extents space;
    struct order order;
    struct position position; // of variables
    unsigned reduced;         // the space's axes that its reductions run over
    LIST(struct member) members;
    LIST(struct read) reads;
    struct kernel_size size;
    const struct kernel *after; // the last that its first member depends on, or NULL
    const char *why_new;        // why that member did not join it
    int launch;                 // its place in the order of launches
    // A kernel reads only from kernels that compare lower on these three.
    int after_root, depth, number;
};

typedef LIST(struct kernel *) kernel_list;

struct fusion {
    struct graph *graph;
    const struct target *target;
    bool unfused;
    LIST(struct value) values; // by node id
    node_list sequence;        // the graph's nodes and fusion's copies, inputs first
    kernel_list kernels;       // in the order of their launches
    struct index_context indices;
};

struct fusion *fuse_graph(struct graph *graph, const struct target *target, bool unfused);

static inline struct value *value_of(const struct fusion *fusion, const struct node *node)
{
    return &fusion->values.items[node->id];
}

// The tensor in memory that a node is a view of, and where the node's element begins in it.
struct source_place {
    struct value *tensor; // NULL where the node is computed
    struct position position;
    int width; // the tensor's elements in one of the node's: over 1 where bytes are seen as words
};

struct source_place find_source(const struct fusion *fusion, struct index_context *context,
                                const struct node *node, const struct position *position);
// Whether a PRIM_PACK is such a view, of bytes that lie together. Any other is evaluated.
bool packs_in_place(const struct fusion *fusion, const struct node *pack);

// A member's position, given its anchor's.
struct position member_position(struct index_context *context, const struct member *member,
                                const struct position *anchor);

// Whether it is a token's worth of what a run adds to its state. In a chain, that is stored beside
// the stage that reads the same values, and not before it.
bool is_appended_aside(const struct fusion *fusion, const struct value *value);

// Whether a kernel only serves a root, and so does not count as a fused kernel.
bool kernel_is_auxiliary(const struct kernel *kernel);

// The steps of fuse_graph.
void assign_placements(struct fusion *fusion);
void group_nodes(struct fusion *fusion, bool join_siblings);
void inline_cheap_kernels(struct fusion *fusion);
