// Resampling of images.
#include "ops/lowerings.h"
#include "ops/table/table.h"

// clang-format off
const struct onnx_operator images_operators[] = {
    {"Resize", 10, ANY, "x roi?:float@11 scales?!:float sizes?#:int@11",
     "mode:nearest|linear|cubic "
     "coordinate_transformation_mode:half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|"
     "asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize@11 "
     "nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil@11 "
     "cubic_coeff_a:float=-0.75@11 exclude_outside:int=0@11 extrapolation_value:float=0@11 "
     "antialias:int=0@18 axes?:ints@18 keep_aspect_ratio_policy:stretch|not_larger|not_smaller@18",
     .lower = lower_resize},
    {"Upsample", 7, ANY, "x scales!:float@9", "mode:nearest|linear scales:floats@-8", .lower = lower_resize},
    {"GridSample", 16, ANY, "x grid:float",
     "mode:bilinear|nearest|bicubic@-19 mode:linear|nearest|cubic@20 "
     "padding_mode:zeros|border|reflection align_corners:int=0",
     .lower = lower_grid_sample},
    {"AffineGrid", 20, FLOATS, "theta size#:int", "align_corners:int=0", .lower = lower_affine_grid,
     .widens = true},
    {"RoiAlign", 10, FLOATS, "x rois batch_indices:int",
     "mode:avg|max output_height:int=1 output_width:int=1 sampling_ratio:int=0 spatial_scale:float=1 "
     "coordinate_transformation_mode:half_pixel|output_half_pixel@16",
     .lower = lower_roi_align, .widens = true},
    {"Col2Im", 18, ANY, "x image_shape#:int block_shape!:int", "strides?:ints pads?:ints dilations?:ints",
     .lower = lower_col2im, .widens = true},
    {"PrepareFrame", 1, 1 << DTYPE_U8, "frame boxes?:float",
     "format:nv12|i420|yuyv|rgb|bgr matrix:bt601|bt709 range:limited|full size:ints pads?:ints fill:int=0 "
     "order:rgb|bgr mean?:floats scale?:floats to:dtype=1 keepdims:int=1 channels_last:int=0",
     .lower = lower_prepare_frame},
    {0},
};
// clang-format on
