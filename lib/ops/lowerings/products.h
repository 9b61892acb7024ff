// The functions that the table of products names, beyond those of ops/lowerings.h.
#pragma once

#include "ops/lowerings.h"

// products.c
lowering_function lower_fused_matmul;
// einsum.c
lowering_function lower_einsum;
