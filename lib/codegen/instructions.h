// Turns a graph's flow into a plan's instructions.
#pragma once

#include "codegen/planning.h"

// Once every block has been planned, since that adds conditions. `first` is the planning of the
// ports, and `outputs` has their sizes that depend on data.
bool add_instructions(const struct planning *first, const struct open_fields *outputs,
                      struct plan *plan);
