// Index maps.
#include "ops/lowerings.h"
#include "ops/table/table.h"

// clang-format off
const struct onnx_operator maps_operators[] = {
    {"Reshape", 5, ANY, "x shape#:int", "allowzero:int=0@14", .lower = lower_reshape},
    {"Flatten", 1, ANY, "x", "axis:int=1", .lower = lower_flatten},
    {"Squeeze", 1, ANY, "x axes?!:int@13", "axes?:ints@-12", .lower = lower_squeeze},
    {"Unsqueeze", 1, ANY, "x axes!:int@13", "axes:ints@-12", .lower = lower_unsqueeze},
    {"Transpose", 1, ANY, "x", "perm?:ints", .lower = lower_transpose},
    {"Concat", 4, ANY, "x*", "axis:int", .lower = lower_concat},
    {"Split", 2, ANY, "x split?#:int@13", "axis:int=0 split?:ints@-12 num_outputs?:int@18",
     .lower = lower_split, .more_outputs = ANY_NUMBER},
    {"Slice", 1, ANY, "x starts#:int@10 ends#:int@10 axes?!:int@10 steps?!:int@10",
     "starts:ints@-9 ends:ints@-9 axes?:ints@-9", .lower = lower_slice},
    {"Pad", 2, ANY, "x pads#:int@11 value?@11 axes?!:int@18",
     "mode:constant|reflect|edge|wrap pads:ints@-10 value:float=0@-10", .lower = lower_pad},
    {"Expand", 8, ANY, "x shape#:int", .lower = lower_expand},
    {"Tile", 6, ANY, "x repeats#:int", .lower = lower_tile},
    {"Gather", 1, ANY, "x indices:int", "axis:int=0", .lower = lower_gather},
    {"GatherElements", 11, ANY, "x indices:int", "axis:int=0", .lower = lower_gather_elements},
    {"GatherND", 11, ANY, "x indices:int", "batch_dims:int=0@12", .lower = lower_gather_nd},
    {"DepthToSpace", 1, ANY, "x", "blocksize:int mode:DCR|CRD@11 " LAYOUT, .lower = lower_depth_to_space},
    {"SpaceToDepth", 1, ANY, "x", "blocksize:int mode:DCR|CRD@28 " LAYOUT, .lower = lower_space_to_depth},
    {"Trilu", 14, ANY, "x k?:int", "upper:int=1", .lower = lower_trilu},
    {"ScatterND", 11, ANY, "x indices:int updates",
     "reduction:none|add|mul|max|min@16-28 reduction:none|add|mul|max|min|mean@29",
     .lower = lower_scatter_nd},
    {"ScatterElements", 11, ANY, "x indices:int updates",
     "axis:int=0 reduction:none|add|mul|max|min@16-28 reduction:none|add|mul|max|min|mean@29",
     .lower = lower_scatter_elements},
    {"TensorScatter", 24, ANY, "past_cache update write_indices?:int", "axis:int=-2 mode:linear|circular",
     .lower = lower_tensor_scatter},
    {"OneHot", 9, ANY, "indices:number depth!:number values", "axis:int=-1", .lower = lower_one_hot},
    {"EyeLike", 9, ANY, "x~", "dtype?:dtype k:int=0", .lower = lower_eye_like},
    {"ReverseSequence", 10, ANY, "x sequence_lens:int", "batch_axis:1|0 time_axis:0|1",
     .lower = lower_reverse_sequence},
    {0},
};
// clang-format on
