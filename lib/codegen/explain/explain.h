// Describes a plan to people: its kernels, why each begins where it does, and its memory.
#pragma once

#include "executable/plan.h"

// The text lives in the plan's arena.
const char *plan_explain(const struct plan *plan, enum explain_format format);
