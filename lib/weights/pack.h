// Packs a plan's weights into a sealed memfd.
#pragma once

#include "base/digest.h"
#include "executable/plan.h"

// Returns a descriptor, or -1. A plan without its planning gets weights of zero.
int weights_write(const struct plan *plan, struct digest *digest, struct error *error);
