// What other families take from TopK's.
#pragma once

#include "codegen/family.h"

// The positions along the middle axis of `x`, largest first, as a step of another problem.
struct node *launches_to_sort(struct graph *graph, const struct stage *owner, struct node *x);
