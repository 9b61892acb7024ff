// What packing a plan's weights would take, known before any of it is done.
#pragma once

#include "executable/plan.h"

// Fails, to the graph's error, unless the packed weights and the folding of each fit in memory.
bool plan_packing_fits(const struct plan *plan);
