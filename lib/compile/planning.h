// The first steps of a load that is not recalled: lowers the document, and plans the graph.
#pragma once

#include "codegen/planner.h"
#include "compile/loading.h"

struct plan_options plan_options_of(struct loading *load);
// Sets the result's plan and hash, and the load's key and example. For a request's example it takes
// a plan that the cache knows, if one accepts those sizes.
bool make_plan(struct loading *load);
// As compile_plans.
bool visit_plans(struct loading *load, const range_list *ranges,
                 const struct plan_visitor *visitor);
// As the cache stores them with the plan.
const char *schedules_text(const struct loading *load);
