// Where a graph can be cut, so that it runs without what is unsupported.
#pragma once

#include "ops/unsupported.h"

// The last tensors that are computed from the inputs before anything that was refused, and the
// outputs that need none of it.
value_list find_cut(const struct unsupported *unsupported);
