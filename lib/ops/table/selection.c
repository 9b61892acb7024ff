// Operators that select elements, so that a size depends on data.
#include "ops/lowerings.h"
#include "ops/table/table.h"

// clang-format off
const struct onnx_operator selection_operators[] = {
    {"NonZero", 9, ANY, "x", "", .lower = lower_non_zero},
    {"Compress", 9, ANY, "x condition:bool", "axis?:int", .lower = lower_compress},
    {"NonMaxSuppression", 10, 1 << DTYPE_F32,
     "boxes scores max_output_boxes_per_class?:int iou_threshold? score_threshold?",
     "center_point_box:0|1", .lower = lower_non_max_suppression},
    {0},
};
// clang-format on
