// A graph that does more than launch kernels, as a list of instructions. Those that launch have a
// *block*: a graph of its own, whose ports are variables.
#pragma once

#include "base/instruction.h"
#include "graph/ir.h"
#include "graph/sizes/conditions.h"
#include "graph/sizes/data.h"

struct setting {
    struct symbol *symbol;
    struct size value;
};

typedef LIST(struct setting) setting_list;

// Where a block's port lies.
struct block_port {
    int variable;
    struct size offset; // in bytes
};

typedef LIST(struct block_port) block_port_list;

struct flow_step {
    struct instruction instruction;
    struct size value;
    setting_list settings;
    const char *text;          // a failure's message; else the name of its node, or NULL
    struct premises *premises; // in force
    // The conditions of those premises that are first known here are checked here.
    bool checks;
    int level;
    struct graph *block;
    block_port_list inputs, outputs;
};

// A register holds a run's value from instruction `first` to the one before `end`.
struct flow_register {
    const struct symbol *symbol;
    int first, end;
};

struct flow {
    LIST(struct flow_step) steps;
    LIST(struct flow_register) registers; // by each datum's place
    int variables;
};

// Sorts a graph that has been built. If it has more to do than launch, it then has only its ports
// and its flow.
void graph_finish(struct graph *graph);

// A port's own, or else "v" and a number.
const char *flow_variable_name(const struct graph *graph, int number);
// The level of the step that checks a condition on this size.
int level_of_size(struct size size, const struct premises *premises);
