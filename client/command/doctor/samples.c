#include "client/command/doctor/samples.h"

#include "base/util.h"

// clang-format off
#define LAST {.role = OPERAND_LAST}
#define IN(...) {OPERAND_INPUT, {__VA_ARGS__}, 0}
#define WEIGHT(...) {OPERAND_WEIGHT, {__VA_ARGS__}, 0}
#define INDICES(stride, ...) {OPERAND_INDICES, {__VA_ARGS__}, stride}
#define INTEGER(value, count) {OPERAND_INTEGER, {count}, value}
#define REAL(value) {OPERAND_REAL, {1}, value}
#define NHWC "'layout': 'NHWC'"
#define SAME NHWC ", 'pads': [1, 1, 1, 1]"
#define SOFTMAX {"Softmax", {LAST}, NULL}

// Between them they reach every family that a target picks by default. Odd sizes leave partial
// tiles at every edge.
static const struct sample checked[] = {
    {"pointwise", .steps = {{"Mul", {IN(7, 151), IN(151)}, NULL}, {"Erf", {LAST}, NULL},
                            {"Exp", {LAST}, NULL}}},
    {"softmax", .steps = {{"Softmax", {IN(13, 301)}, NULL}}},
    {"norm", .steps = {{"LayerNormalization", {IN(11, 200), IN(200), IN(200)}, NULL}}},
    {"product", .steps = {{"MatMul", {IN(67, 130), WEIGHT(130, 76)}, NULL}}},
    {"matrix-vector", .steps = {{"MatMul", {IN(1, 300), WEIGHT(300, 133)}, NULL}}},
    {"dot products", .steps = {{"Gemm", {IN(1, 72), IN(101, 72)}, "'transB': 1"}}},
    {"convolution", .steps = {{"Conv", {IN(1, 15, 13, 20), WEIGHT(36, 20, 3, 3), WEIGHT(36)},
                               SAME ", 'strides': [2, 2], 'method': 'gemm'"}}},
    {"first layer", .steps = {{"Conv", {IN(1, 3, 33, 31), WEIGHT(16, 3, 3, 3)},
                               "'strides': [2, 2], 'method': 'direct'"}}},
    {"Winograd", .steps = {{"Conv", {IN(1, 14, 15, 24), WEIGHT(32, 24, 3, 3)},
                            SAME ", 'method': 'winograd'"}}},
    {"depthwise", .steps = {{"Conv", {IN(1, 13, 15, 36), WEIGHT(36, 1, 3, 3)},
                             SAME ", 'group': 36"}}},
    {"1x1, depthwise", .steps = {{"Conv", {IN(1, 57, 55, 16), WEIGHT(96, 16, 1, 1)}, NHWC},
                                 {"Relu", {LAST}, NULL},
                                 {"Conv", {LAST, WEIGHT(96, 1, 3, 3)},
                                  SAME ", 'group': 96, 'strides': [2, 2]"}}},
    {"depthwise, 1x1", .steps = {{"Conv", {IN(1, 57, 55, 32), WEIGHT(32, 1, 3, 3)},
                                  SAME ", 'group': 32"},
                                 {"Relu", {LAST}, NULL},
                                 {"Conv", {LAST, WEIGHT(16, 32, 1, 1)}, NHWC}}},
    {"pool", .steps = {{"MaxPool", {IN(1, 15, 13, 20)},
                        SAME ", 'kernel_shape': [3, 3], 'strides': [2, 2]"}}},
    {"attention", .steps = {{"MatMul", {IN(3, 37, 32), IN(3, 32, 45)}, NULL}, SOFTMAX,
                            {"MatMul", {LAST, IN(3, 45, 32)}, NULL}}},
    {"decoder's step", .steps = {{"Attention", {IN(1, 4, 1, 32), IN(1, 2, 77, 32),
                                                IN(1, 2, 77, 32)}, NULL}}},
    {"LSTM", .steps = {{"LSTM", {IN(5, 1, 12), WEIGHT(1, 80, 12), WEIGHT(1, 80, 20)},
                        "'hidden_size': 20"}}},
    {"top-k", .steps = {{"TopK", {IN(3, 333), INTEGER(7, 1)}, NULL}}},
    {"running sum", .steps = {{"CumSum", {IN(3, 333), INTEGER(1, 0)}, NULL}}},
    {"scatter", .steps = {{"ScatterND", {IN(40, 9), INDICES(3, 13, 1), IN(13, 9)}, NULL}}},
    {"nonzero", .steps = {{"Greater", {IN(5, 61), REAL(0.5)}, NULL}, {"NonZero", {LAST}, NULL}}},
    {"suppression", .steps = {{"NonMaxSuppression", {IN(1, 50, 4), IN(1, 2, 50), INTEGER(10, 1),
                                                     REAL(0.3)}, NULL}}},
    {"regions", .steps = {{"RoiAlign", {IN(1, 12, 9, 9), IN(5, 4), INTEGER(0, 5)},
                           "'output_height': 3, 'output_width': 2, 'sampling_ratio': 2, "
                           "'spatial_scale': 8.0"}}},
};

static const struct sample timed[] = {
    {"3x3, 64 channels at 56x56",
     {{"Conv", {IN(1, 56, 56, 64), WEIGHT(64, 64, 3, 3)}, SAME}}, 576},
    {"1x1, 256 channels at 28x28",
     {{"Conv", {IN(1, 28, 28, 256), WEIGHT(256, 256, 1, 1)}, NHWC}}, 256},
    {"product, 128x768 by 768x768", {{"MatMul", {IN(128, 768), WEIGHT(768, 768)}, NULL}}, 768},
    {"depthwise, 144 at 56x56",
     {{"Conv", {IN(1, 56, 56, 144), WEIGHT(144, 1, 3, 3)}, SAME ", 'group': 144"}}, 9},
    {"vector by 2048x4096", {{"MatMul", {IN(1, 2048), WEIGHT(2048, 4096)}, NULL}}, 2048},
};
// clang-format on

_Static_assert(COUNT_OF(checked) <= MAX_SAMPLES && COUNT_OF(timed) <= MAX_SAMPLES, "too many");

const struct samples checked_samples = {checked, COUNT_OF(checked)};
const struct samples timed_samples = {timed, COUNT_OF(timed)};
