// Chooses the vectors and work-groups of a kernel with reductions.
#pragma once

#include "codegen/emit/context.h"

void write_row(struct writer *writer);
