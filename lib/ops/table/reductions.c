// Reductions and normalisations.
#include "ops/lowerings.h"
#include "ops/table/table.h"

#define AXES_INPUT "x axes?!:int@18"
#define REDUCTION "axes?:ints@-17 keepdims:int=1 noop_with_empty_axes:int=0@18"
#define ARG_REDUCTION "axis:int=0 keepdims:int=1 select_last_index:int=0@12"
#define SOFTMAX_AXIS "axis:int=1@-12 axis:int=-1@13"

// clang-format off
const struct onnx_operator reductions_operators[] = {
    {"ReduceSum", 1, FLOATS | WORDS, "x axes?!:int@13",
     "axes?:ints@-12 keepdims:int=1 noop_with_empty_axes:int=0@13", .lower = lower_reduce_sum, .widens = true},
    {"ReduceMean", 1, FLOATS | WORDS, AXES_INPUT, REDUCTION, .lower = lower_reduce_mean, .widens = true},
    {"ReduceMax", 1, ANY, AXES_INPUT, REDUCTION, .lower = lower_reduce_max},
    {"ReduceMin", 1, ANY, AXES_INPUT, REDUCTION, .lower = lower_reduce_min},
    {"ReduceProd", 1, FLOATS | WORDS, AXES_INPUT, REDUCTION, .lower = lower_reduce_prod, .widens = true},
    {"ReduceL1", 1, FLOATS | WORDS, AXES_INPUT, REDUCTION, .lower = lower_reduce_l1, .widens = true},
    {"ReduceL2", 1, FLOATS | WORDS, AXES_INPUT, REDUCTION, .lower = lower_reduce_l2, .widens = true},
    {"ReduceSumSquare", 1, FLOATS | WORDS, AXES_INPUT, REDUCTION, .lower = lower_reduce_sum_square,
     .widens = true},
    {"ReduceLogSumExp", 1, FLOATS | WORDS, AXES_INPUT, REDUCTION, .lower = lower_reduce_log_sum_exp,
     .widens = true, .is_continuous = true},
    {"ReduceLogSum", 1, FLOATS | WORDS, AXES_INPUT, REDUCTION, .lower = lower_reduce_log_sum, .widens = true},
    {"ArgMax", 1, NUMBERS, "x", ARG_REDUCTION, .lower = lower_arg_max},
    {"ArgMin", 1, NUMBERS, "x", ARG_REDUCTION, .lower = lower_arg_min},
    {"Softmax", 1, FLOATS, "x", SOFTMAX_AXIS, .lower = lower_softmax},
    {"LogSoftmax", 1, FLOATS, "x", SOFTMAX_AXIS, .lower = lower_log_softmax, .widens = true,
     .is_continuous = true},
    {"Hardmax", 1, FLOATS, "x", SOFTMAX_AXIS, .lower = lower_hardmax},
    // ONNX has it from 17, but ONNX Runtime's optimiser writes it at any opset.
    {"LayerNormalization", 1, FLOATS, "x scale bias?", "axis:int=-1 stash_type:1| " EPSILON,
     .lower = lower_layer_norm, .more_outputs = 2, .widens = true, .takes_weights = true},
    {"InstanceNormalization", 6, FLOATS, "x scale bias", EPSILON " " LAYOUT, .lower = lower_instance_norm,
     .widens = true, .takes_weights = true},
    {"GroupNormalization", 18, FLOATS, "x scale bias", "num_groups:int stash_type:1|10@21 " EPSILON " " LAYOUT,
     .lower = lower_group_norm, .widens = true, .takes_weights = true},
    {"RMSNormalization", 23, FLOATS, "x:float scale", "axis:int=-1 stash_type:1|10 " EPSILON,
     .lower = lower_rms_norm, .widens = true, .takes_weights = true},
    {"LpNormalization", 1, FLOATS, "x", "axis:int=-1 p:int=2", .lower = lower_lp_norm, .widens = true,
     .is_continuous = true},
    {"MeanVarianceNormalization", 9, FLOATS, "x", "axes?:ints epsilon:float=1e-9@29",
     .lower = lower_mean_variance_norm, .widens = true},
    {"LRN", 1, FLOATS, "x", "size:int alpha:float=0.0001 beta:float=0.75 bias:float=1", .lower = lower_lrn,
     .widens = true},
    {"CumSum", 11, FLOATS | WORDS, "x axis!:int", "exclusive:int=0 reverse:int=0", .lower = lower_cumsum,
     .widens = true},
    {"TopK", 1, NUMBERS, "x k#:int@10", "k:int@-9 axis:int=-1 largest:int=1@11 sorted:int=1@11",
     .lower = lower_topk, .more_outputs = 1},
    {0},
};
// clang-format on
