// The daemon's advice, in the command's terms.
#pragma once

#include "base/arena.h"

// Writes the cut that ends a refusal as options, quoted for a shell.
void advise_in_options(struct arena *arena, struct error *error);
