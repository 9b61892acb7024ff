// Operators that select elements, so that a size depends on data.
#include "ops/lowerings.h"
#include "ops/table/table.h"

// clang-format off
const struct onnx_operator selection_operators[] = {
    {0},
};
// clang-format on
