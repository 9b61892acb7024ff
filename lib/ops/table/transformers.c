// Attention, and the fused operators of transformers.
#include "ops/lowerings.h"
#include "ops/table/table.h"

// clang-format off
const struct onnx_operator transformers_operators[] = {
    {0},
};
// clang-format on
