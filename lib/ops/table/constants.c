// What is known at load.
#include "ops/lowerings.h"
#include "ops/table/table.h"

// clang-format off
const struct onnx_operator constants_operators[] = {
    {"Constant", 1, ANY, "",
     "value?:tensor value_float?:float value_floats?:floats value_int?:int value_ints?:ints",
     .lower = lower_constant_node},
    {"ConstantOfShape", 9, ANY, "shape#:int", "value?:tensor", .lower = lower_constant_of_shape},
    {"Shape", 1, ANY, "x~", "start:int=0@15 end?:int@15", .lower = lower_shape},
    {"Size", 1, ANY, "x~", .lower = lower_size},
    {"Range", 11, FLOATS | INDICES | 1 << DTYPE_I16, "start# limit# delta#", "stash_type:1|11@27",
     .lower = lower_range},
    {0},
};
// clang-format on
