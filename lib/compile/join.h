// Joins self-contained kernel sources into one program, since a driver's cost for each program
// (350 ms on PoCL) can be several times its cost for each kernel.
#pragma once

#include "compile/code_set.h"

// Each kernel takes its `entry` as its name. The writer has made its other names unique.
const char *join_sources(struct arena *arena, struct code *const *codes, int count);
