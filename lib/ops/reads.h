// The inputs on whose elements lowering depends.
#pragma once

#include "ops/unsupported.h"

// Lists the inputs whose elements lowering must read. One that could only be the model's data is
// unsupported instead.
void survey_reads(struct document *document, struct unsupported *unsupported, name_list *needed);

// Those, and the small inputs from which a run would work out a size.
name_list inputs_that_set_sizes(struct arena *arena, struct document *document);
