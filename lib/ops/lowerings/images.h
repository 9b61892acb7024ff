// The lowerings of table/images.c, by the file that has them. lowerings.h has Resize's.
#pragma once

#include "ops/lowerings.h"

// grids.c
lowering_function lower_grid_sample, lower_affine_grid;
// roi_align.c
lowering_function lower_roi_align;
// frames.c
lowering_function lower_prepare_frame;
// col2im.c
lowering_function lower_col2im;
