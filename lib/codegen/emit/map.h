// The kernel of pointwise operators and views. It runs over its space as rows of vectors.
#pragma once

#include "codegen/emit/context.h"

void write_map(struct writer *writer);
