// The operators, in sections that each end with an empty row.
//
// A row has the name, the first opset, the dtypes, the inputs, the attributes, and
// a formula (see formula.h) or a function.
//
// Inputs and attributes are words of the form  name[marks][:type][=default][@first-last].
//   marks    ? optional   * repeated   ! lowering reads its elements   ~ nothing reads them
//            # its elements are sizes, which may depend on data
//   type     of an input: int, int32, uint8, byte (int8 or uint8), float, bool, number or any;
//   without
//            one, the operator's own dtype
//            of an attribute: int, float, ints, floats, string, strings, tensor, graph, dtype, or
//            window (ints, one for each spatial axis); or the supported values, the default
//            first: a|b, or a|
//   @        the opsets that have it; either end may be left out
#pragma once

#include "ops/operator.h"

#define LAYOUT "layout:NCHW|NHWC"
#define WINDOW "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID pads?:ints strides?:window "
#define FILTER "kernel_shape?:window dilations?:window group:int=1 " WINDOW
#define EPSILON "epsilon:float=1e-5"
#define SMALL_EPSILON "epsilon:float=1e-12"
#define HEADS "num_heads:int scale:float=0 mask_filter_value:float=-10000 unidirectional:int=0"
#define RECURRENCE                                                                                 \
    "hidden_size?:int direction:forward|reverse|bidirectional layout:0|1@14 clip?:float "          \
    "activations?:strings activation_alpha?:floats activation_beta?:floats"

extern const struct onnx_operator pointwise_operators[], windows_operators[], products_operators[],
    recurrent_operators[], transformers_operators[], reductions_operators[], maps_operators[],
    images_operators[], signals_operators[], selection_operators[], random_operators[],
    control_operators[], constants_operators[], quantized_operators[];
