// Convolutions and pools.
#include "ops/lowerings.h"
#include "ops/table/table.h"

#define WINDOW "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID pads?:ints strides?:window " LAYOUT
#define FILTER "kernel_shape?:window dilations?:window group:int=1 " WINDOW
#define POOL "kernel_shape:window ceil_mode:int=0@10 " WINDOW

// clang-format off
const struct onnx_operator windows_operators[] = {
    {"Conv", 1, FLOATS, "x w b?", FILTER " method:auto|direct|gemm|winograd", .lower = lower_conv,
     .takes_weights = true},
    {"ConvTranspose", 1, FLOATS, "x w b?", FILTER " output_padding?:window output_shape?:ints",
     .lower = lower_conv_transpose, .takes_weights = true},
    // storage_order bears only on MaxPool's indices, which are refused.
    {"MaxPool", 1, FLOATS | BYTES, "x", POOL " dilations?:window@10 storage_order:0|1@8",
     .lower = lower_max_pool, .more_outputs = 1},
    {"AveragePool", 7, FLOATS, "x", POOL " dilations?:window@19 count_include_pad:int=0",
     .lower = lower_average_pool},
    {"GlobalAveragePool", 1, FLOATS, "x", LAYOUT, .lower = lower_global_average_pool, .widens = true},
    {"GlobalMaxPool", 1, FLOATS, "x", LAYOUT, .lower = lower_global_max_pool},
    {0},
};
// clang-format on
