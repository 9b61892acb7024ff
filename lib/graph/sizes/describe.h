// Open sizes and conditions as text, in the names of the model's dimensions: client text.
#pragma once

#include "graph/sizes/polynomial.h"

// As "2*length + 1".
const char *size_text(struct arena *arena, struct size size);

typedef LIST(const char *) condition_texts;
// As "batch = 1" and "2 <= length <= 512". It leaves out that dimensions of one name are equal.
condition_texts describe_conditions(struct arena *arena, const struct sizes *sizes);
