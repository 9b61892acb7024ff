// Turns a plan's open sizes into the steps, conditions and fields that an executor evaluates.
#pragma once

#include "executable/plan.h"
#include "graph/sizes/conditions.h"

struct open_size {
    struct open_field field;
    struct size size;
};

// Start one as `struct open_fields fields = {arena}`.
struct open_fields {
    struct arena *arena;
    LIST(struct open_size) fields;
    LIST(struct size) ints; // that kernels hold in an int
};

// Returns the field's value in the example.
int64_t set_field(struct open_fields *fields, int kind, int owner, int index, struct size size);
// Whether the size fits an int in the example. The plan will accept only sizes at which it does.
bool require_int(struct open_fields *fields, struct size size);

// Those of the conditions that a run checks at a level of the premises.
condition_list conditions_at(struct arena *arena, const condition_list *all,
                             const struct premises *premises, int level);
// Those that the inputs' shapes alone decide.
condition_list conditions_on_inputs(struct arena *arena, const struct sizes *sizes);

struct plan_sizes compile_sizes(const struct open_fields *fields, const condition_list *conditions);
