// What the builders note of a run that does more than launch kernels. Private to this folder.
//
// All nodes are the one graph's, and each belongs to the scope in which it was made: the graph, a
// branch or a loop's body. What a branch or a loop yields is a leaf that stands for a variable.
#pragma once

#include "graph/flow/flow.h"

struct variable {
    struct variable *same; // whose memory it is written to, or NULL
    struct scope *scope;   // of the branch that yields it; NULL for any other
    int number;            // -1 until it has one
};

struct assignment {
    struct variable *variable;
    struct node *node;
    // For one row of many: where it goes, and the bytes that the whole needs by then.
    bool is_row;
    struct size offset, bytes;
};

// What a scope leaves for others. It all happens at once.
struct handover {
    LIST(struct assignment) tensors;
    setting_list sizes;
};

struct swap {
    struct variable *a, *b;
};

struct event {
    enum { EVENT_READ, EVENT_DRAW, EVENT_BRANCH, EVENT_LOOP } kind;
    const struct origin *origin;
    int node_count;             // the graph's, when it began
    LIST(struct symbol *) data; // that it defines
    struct node *node;          // that it reads
    struct variable *variable;  // which holds that, unless it is a leaf
    bool is_seeded, is_limited; // as in an instruction
    struct size test;           // positive to take the first scope
    struct scope *scopes[2];    // a loop has one
    struct handover start;      // of a loop
    LIST(struct swap) swaps;    // after each trip
    int level;                  // it follows its scope's block of that number
};

struct scope {
    struct premises premises; // unused in the outermost
    struct scope *outer;
    struct event *event; // that it belongs to
    LIST(struct event *) events;
    struct handover end;
    const struct error *failure; // in place of that
    int levels;                  // the last
    struct block *blocks;        // by level
};

struct leaf {
    struct variable *variable;
    struct event *event; // after which it exists; NULL inside a loop's body
};

struct node_facts {
    struct scope *scope;
    struct node *first_equal; // that this scope can see
    struct event *read;
};

struct control {
    struct scope top, *scope;
    LIST(struct leaf) leaves;      // leaf n has the input index -1 - n
    LIST(struct node_facts) facts; // by id, as far as they have been noted
    struct table equal_nodes, uses;
    struct table lessons; // by key: what earlier passes of lowering found out
};

// Of the nodes that have been made since the last call.
void note_nodes(struct graph *graph);

struct event *new_event(struct graph *graph, int kind);
struct scope *enter_scope(struct graph *graph, struct event *event, int number);
void leave_scope(struct graph *graph);
// Leaves the graph's error for a run that enters the scope. False unless it may be about sizes.
bool defer_failure(struct graph *graph, struct scope *scope);

// The first key of a new use by the present operator. Add less than 2^20 to it.
int64_t next_key(struct graph *graph);
struct symbol *new_datum(struct graph *graph, struct event *event, int64_t key, struct range range,
                         int64_t guess);
struct variable *new_variable(struct graph *graph);
struct node *new_leaf(struct graph *graph, struct leaf leaf, enum dtype dtype,
                      struct extents shape);

// Whether the size holds a datum that is gone with the premises.
bool is_local(struct size size, const struct premises *premises);
bool has_lesson(struct graph *graph, int64_t key);
// Outdates this pass, and returns false.
bool learn_lesson(struct graph *graph, int64_t key);
