// A graph's set of plans. The one that was used least recently is dropped, but the first stays,
// since helpers make the others from it. The front holds a plan until it hears "dropped".
#pragma once

#include "daemon/executor/installed_graph.h"

struct installed_plan *plans_find_or_add(struct installed_graph *graph, int64_t serial);
// Drops those beyond the limit.
void plans_trim(struct executor *executor, struct installed_graph *graph);
void plan_drop(struct executor *executor, struct installed_plan *plan);
// Puts its install ahead of those that nobody waits for.
void plan_want(struct executor *executor, struct installed_plan *plan);
void plan_report(struct executor *executor, const char *op, const struct installed_plan *plan);
// What it holds. Calls the driver.
void plan_free(struct installed_plan *plan);
