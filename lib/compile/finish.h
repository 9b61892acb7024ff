// The last steps of a load that has its plan and its binaries: finds or packs the weights, keeps a
// precompiled model, and writes the executable.
#pragma once

#include "compile/loading.h"

bool finish_load(struct loading *load);
