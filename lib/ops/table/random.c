// Random numbers.
#include "ops/lowerings.h"
#include "ops/table/table.h"

// clang-format off
const struct onnx_operator random_operators[] = {
    {0},
};
// clang-format on
