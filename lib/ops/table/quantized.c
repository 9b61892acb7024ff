// Operators on quantised tensors. Their scales and zero points are weights.
#include "ops/lowerings.h"
#include "ops/table/table.h"

#define HALF_OR_SINGLE (1 << DTYPE_F16 | 1 << DTYPE_F32)
// An operand of the operator's own dtype, whose zero point may be optional; and one of either sign.
#define CODED(name, mark) name " " name "_scale:float " name "_zero_point" mark " "
#define BYTES_OF(name) name ":byte " name "_scale:float " name "_zero_point:byte "
#define RESULT "y_scale:float y_zero_point"
#define QLINEAR_CONV BYTES_OF("x") BYTES_OF("w") RESULT " b?:int32"

// clang-format off
const struct onnx_operator quantized_operators[] = {
    {"QuantizeLinear", 10, FLOATS | 1 << DTYPE_I32, "x scale:number zero_point?:number",
     "axis:int=1@13 saturate:int=1@19 block_size:int=0@21 output_dtype?:dtype@21 precision?:dtype@23",
     .lower = lower_quantize, .takes_weights = true},
    {"DequantizeLinear", 10, BYTES | SHORTS | 1 << DTYPE_I32, "x scale:float zero_point?",
     "axis:int=1@13 block_size:int=0@21 output_dtype?:dtype@23", .lower = lower_dequantize,
     .takes_weights = true},
    {"com.microsoft.QuantizeLinear", 1, HALF_OR_SINGLE, "x scale zero_point?:number", "axis:int=1",
     .lower = lower_quantize, .takes_weights = true},
    {"com.microsoft.DequantizeLinear", 1, BYTES | SHORTS | 1 << DTYPE_I32, "x scale:float zero_point?",
     "axis:int=1", .lower = lower_dequantize, .takes_weights = true},
    {"DynamicQuantizeLinear", 11, 1 << DTYPE_F32, "x", .lower = lower_dynamic_quantize, .more_outputs = 2,
     .takes_weights = true},
    {"ConvInteger", 10, BYTES, "x w:byte x_zero_point? w_zero_point?:byte", FILTER,
     .lower = lower_integer_conv, .takes_weights = true},
    {"QLinearConv", 10, BYTES, QLINEAR_CONV, FILTER, .lower = lower_integer_conv, .takes_weights = true},
    {"com.microsoft.QLinearConv", 1, BYTES, QLINEAR_CONV, FILTER "channels_last:0|1",
     .lower = lower_integer_conv, .takes_weights = true},
    {"MatMulInteger", 10, BYTES, "a b:byte a_zero_point? b_zero_point?:byte",
     .lower = lower_integer_matmul, .takes_weights = true},
    {"QLinearMatMul", 10, BYTES, BYTES_OF("a") BYTES_OF("b") RESULT,
     .lower = lower_integer_matmul, .takes_weights = true},
    {"com.microsoft.MatMulIntegerToFloat", 1, HALF_OR_SINGLE,
     "a:byte b:byte a_scale b_scale a_zero_point?:byte b_zero_point?:byte bias?",
     .lower = lower_integer_matmul, .takes_weights = true},
    {"com.microsoft.DynamicQuantizeMatMul", 1, 1 << DTYPE_F32, "a b:byte b_scale b_zero_point?:byte bias?",
     .lower = lower_dynamic_matmul, .takes_weights = true},
    {"com.microsoft.QGemm", 1, BYTES, BYTES_OF("a") BYTES_OF("b") "c?:int32 y_scale?:float y_zero_point?",
     "alpha:float=1 transA:int=0 transB:int=0", .lower = lower_qgemm, .takes_weights = true},
    {"com.microsoft.QAttention", 1, HALF_OR_SINGLE,
     "x:byte weights:byte bias x_scale weights_scale mask?:int x_zero_point?:byte weights_zero_point?:byte past?",
     HEADS " do_rotary:0| past_present_share_buffer:0|", .lower = lower_quantized_attention,
     .more_outputs = 1, .takes_weights = true},
    {"com.microsoft.QEmbedLayerNormalization", 1, 1 << DTYPE_F32,
     "input_ids:int segment_ids?:int word_embedding:byte position_embedding:byte segment_embedding?:byte "
     "gamma:byte beta:byte mask?:int word_embedding_scale position_embedding_scale segment_embedding_scale? "
     "gamma_scale beta_scale word_embedding_zero_point:byte position_embedding_zero_point:byte "
     "segment_embedding_zero_point?:byte gamma_zero_point:byte beta_zero_point:byte",
     SMALL_EPSILON, .lower = lower_quantized_embed_norm, .more_outputs = 1,
     .takes_weights = true},
    {"com.microsoft.DynamicQuantizeLSTM", 1, 1 << DTYPE_F32,
     "x w:byte r:byte b? sequence_lens?:int initial_h? initial_c? p? w_scale w_zero_point:byte r_scale "
     "r_zero_point:byte", RECURRENCE " input_forget:int=0", .lower = lower_quantized_lstm,
     .more_outputs = 2, .takes_weights = true},
    {"com.microsoft.MatMulNBits", 1, HALF_OR_SINGLE, "a b:uint8 scales zero_points?:number g_idx?:int32 bias?",
     "K:int N:int bits:4|8 block_size:int accuracy_level:int=0 weight_prepacked:0|",
     .lower = lower_matmul_nbits, .takes_weights = true},
    {"com.microsoft.GatherBlockQuantized", 1, BYTES, "x indices:int scales:float zero_points?",
     "gather_axis:int=0 quantize_axis:int=1 block_size:int=128 bits:4|8",
     .lower = lower_gather_blocks, .takes_weights = true},
    {"com.microsoft.QLinearAdd", 1, BYTES, CODED("a", "?") CODED("b", "?") RESULT "?",
     .lower = lower_qlinear, .takes_weights = true},
    {"com.microsoft.QLinearMul", 1, BYTES, CODED("a", "?") CODED("b", "?") RESULT "?",
     .lower = lower_qlinear, .takes_weights = true},
    {"com.microsoft.QLinearWhere", 1, BYTES, "condition:bool " CODED("a", "") CODED("b", "") RESULT,
     .lower = lower_qlinear, .takes_weights = true},
    {"com.microsoft.QLinearSigmoid", 1, BYTES, CODED("x", "?") RESULT "?",
     .lower = lower_qlinear, .takes_weights = true},
    {"com.microsoft.QLinearLeakyRelu", 1, BYTES, CODED("x", "?") RESULT "?", "alpha:float=0.01",
     .lower = lower_qlinear, .takes_weights = true, .is_continuous = true},
    {"com.microsoft.QLinearSoftmax", 1, BYTES, CODED("x", "?") RESULT, "axis:int=-1 opset:int",
     .lower = lower_qlinear_softmax, .takes_weights = true},
    {"com.microsoft.QLinearAveragePool", 1, BYTES, CODED("x", "?") RESULT "?",
     "kernel_shape:window ceil_mode:int=0 " WINDOW "count_include_pad:int=0 channels_last:0|1",
     .lower = lower_qlinear, .takes_weights = true},
    {"com.microsoft.QLinearGlobalAveragePool", 1, BYTES, CODED("x", "") RESULT, "channels_last:0|1",
     .lower = lower_qlinear, .takes_weights = true},
    {"com.microsoft.QLinearConcat", 1, BYTES, RESULT " parts*:number", "axis:int",
     .lower = lower_qlinear_concat, .takes_weights = true},
    {0},
};
// clang-format on
