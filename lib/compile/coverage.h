// Which plans an open model needs.
#pragma once

#include "codegen/planner.h"
#include "ops/lower.h"

// For the dimensions of that name, or where `axis` is not negative, for that axis of that input.
struct size_range {
    const char *name;
    int axis;
    int64_t least, most;
};

typedef LIST(struct size_range) range_list;
typedef LIST(const msgpack_object *) example_list;

// Lists an `example` for each plan that runs need, while the given dimensions keep to their ranges
// and the others to ordinary sizes. Sizes that the model refuses need none. A fixed model has one
// example, which is NULL. Only plans, and keeps nothing but the examples in the arena.
bool plan_examples(struct arena *arena, const struct lower_request *request,
                   const struct plan_options *options, const range_list *ranges,
                   example_list *examples, struct error *error);
