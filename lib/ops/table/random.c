// Random numbers.
#include "ops/lowerings.h"
#include "ops/table/table.h"

#define NORMAL "mean:float=0 scale:float=1 seed?:float"
#define UNIFORM "low:float=0 high:float=1 seed?:float"

// clang-format off
const struct onnx_operator random_operators[] = {
    {"RandomNormal", 1, FLOATS, "", "shape:ints dtype:dtype=1 " NORMAL, .lower = lower_random_normal},
    {"RandomNormalLike", 1, ANY, "x~", "dtype?:dtype " NORMAL, .lower = lower_random_normal},
    {"RandomUniform", 1, FLOATS, "", "shape:ints dtype:dtype=1 " UNIFORM, .lower = lower_random_uniform},
    {"RandomUniformLike", 1, ANY, "x~", "dtype?:dtype " UNIFORM, .lower = lower_random_uniform},
    {0},
};
// clang-format on
