// Convolutions and pools.
#include "ops/lowerings.h"
#include "ops/table/table.h"

#define POOL "kernel_shape:window ceil_mode:int=0@10 " WINDOW LAYOUT

// clang-format off
const struct onnx_operator windows_operators[] = {
    {"Conv", 1, FLOATS, "x w b?", FILTER LAYOUT " method:auto|direct|gemm|winograd", .lower = lower_conv,
     .takes_weights = true},
    {"ConvTranspose", 1, FLOATS, "x w b?", FILTER LAYOUT " output_padding?:window output_shape?:ints",
     .lower = lower_conv_transpose, .takes_weights = true},
    {"com.microsoft.FusedConv", 1, FLOATS, "x w b? z?", FILTER
     "activation:none|Relu|Tanh|Sigmoid|LeakyRelu|Clip|HardSigmoid activation_params?:floats",
     .lower = lower_fused_conv, .takes_weights = true, .is_continuous = true},
    {"MaxPool", 1, FLOATS | BYTES, "x", POOL " dilations?:window@10 storage_order:0|1@8",
     .lower = lower_max_pool, .more_outputs = 1},
    {"AveragePool", 1, FLOATS, "x", POOL " dilations?:window@19 count_include_pad:int=0@7",
     .lower = lower_average_pool},
    {"LpPool", 2, FLOATS, "x", "kernel_shape:window ceil_mode:int=0@18 dilations?:window@18 p:int=2 " WINDOW,
     .lower = lower_lp_pool, .widens = true},
    {"MaxUnpool", 9, FLOATS, "x indices:int output_shape?!:int", "kernel_shape:ints pads?:ints strides?:ints",
     .lower = lower_max_unpool},
    {"GlobalAveragePool", 1, FLOATS, "x", LAYOUT, .lower = lower_global_average_pool, .widens = true},
    {"GlobalMaxPool", 1, FLOATS, "x", LAYOUT, .lower = lower_global_max_pool},
    {"GlobalLpPool", 2, FLOATS, "x", "p:int=2", .lower = lower_global_lp_pool, .widens = true},
    {0},
};
// clang-format on
