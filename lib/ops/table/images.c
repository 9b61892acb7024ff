// Resampling of images.
#include "ops/lowerings.h"
#include "ops/table/table.h"

// clang-format off
const struct onnx_operator images_operators[] = {
    {"Resize", 10, ANY, "x roi?:float@11 scales?!:float sizes?!:int@11",
     "mode:nearest|linear|cubic "
     "coordinate_transformation_mode:half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|"
     "asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize@11 "
     "nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil@11 "
     "cubic_coeff_a:float=-0.75@11 exclude_outside:int=0@11 extrapolation_value:float=0@11 "
     "antialias:int=0@18 axes?:ints@18 keep_aspect_ratio_policy:stretch|not_larger|not_smaller@18",
     .lower = lower_resize},
    {"Upsample", 7, ANY, "x scales!:float@9", "mode:nearest|linear scales:floats@-8", .lower = lower_resize},
    {0},
};
// clang-format on
