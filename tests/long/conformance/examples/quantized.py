"""ONNX Runtime's quantised operators. Halves round to the even code."""

import numpy as np

from ._example import bools, i8, i32, i64, u8
from .transformers import LN3, microsoft, rows, tokens

HALVES = [0.5, u8(10)]  # a scale and a zero point
WHOLES = [1, u8(10)]
COLUMNS = i8([[1, -2], [3, 4]])
CELL = 0.75 * np.tanh(1)  # after an input gate of ln 3, and a candidate of 1

# fmt: off
EXAMPLES = [
    microsoft("QuantizeLinear", [[0.25, 0.75, -9], *HALVES], u8([10, 12, 0])),
    microsoft("DequantizeLinear", [i8([[-128, 127]]), [1, 2]], [[-128, 254]]),
    microsoft("QLinearConv", [u8([[[11, 12], [13, 14]]]), *HALVES, i8([[[1], [2]]]), 1, i8(0),
                              *WHOLES, i32([2])], u8([[[14], [16]]]), channels_last=1),
    microsoft("MatMulIntegerToFloat", [u8([[11, 12]]), COLUMNS, 0.5, [1, 2], u8(10), None, [1, 1]],
              [[4.5, 7]]),
    microsoft("DynamicQuantizeMatMul", [[[255, 1.5]], COLUMNS, 0.5], [[130.5, -251]]),
    microsoft("QGemm", [u8([[11, 12]]), *HALVES, COLUMNS, 1, i8(0), i32([1, 0]), *WHOLES],
              u8([[9, 16]]), transB=1),
    microsoft("QAttention", [u8([[[10], [12]]]), i8([[0, 2, 4]]), [LN3, 0, 4], 0.5, [1, 0.5, 1],
                             i32([2]), u8(10)],
              (tokens(7, 7), np.stack([rows(0, 1), rows(4, 8)])), num_heads=1),
    microsoft("QEmbedLayerNormalization",
              [i32([[1, 0]]), None, u8([[10, 12], [28, 10]]), u8([[1, 3], [1, 5]]), None,
               u8([2, 3]), u8([7, 7]), i32([[1, 0]]), 0.5, 1, None, 1, 0.25, u8(10), u8(1), None,
               u8(0), u8(3)], ([[[3, -2], [-1, 4]]], i32([1]))),
    microsoft("DynamicQuantizeLSTM",
              [[[[1]]], u8([[[10, 10, 10, 14]]]), i8([[[2, 1, 0, 0]]]), None, None, [[[1]]], None,
               None, [0.25], u8([10]), [[LN3 / 2, 1, 1, 1]], i8([[0, 1, 0, 0]])],
              ([[[[np.tanh(CELL) / 2]]]], [[[np.tanh(CELL) / 2]]], [[[CELL]]]), hidden_size=1),
    microsoft("MatMulNBits", [[[1, 2, 4]], u8([[[0x9F, 0, 0, 0, 0, 0, 0, 0]]]), [0.5]], [[-11.5]],
              K=3, N=1, block_size=16),
    microsoft("GatherBlockQuantized", [u8([[0x10], [0xF3]]), i64([-1, 2]), [[1], [2]],
                                       u8([[0], [4]])], [[-2, 22], [0, 0]], block_size=16),
    microsoft("QLinearAdd", [u8([11, 13, 255]), *HALVES, u8([10, 10, 255]), *WHOLES, *WHOLES],
              u8([10, 12, 255])),
    microsoft("QLinearMul", [i8([3, -128]), 0.5, None, i8([3]), 1, None, 1], i8([4, -128])),
    microsoft("QLinearWhere", [bools([1, 0]), u8(14), *HALVES, u8(14), *WHOLES, *WHOLES],
              u8([12, 14])),
    microsoft("QLinearSigmoid", [u8([0, 10, 255]), *WHOLES, 1 / 256], u8([0, 128, 255])),
    microsoft("QLinearLeakyRelu", [u8([2, 14]), *WHOLES, *HALVES], u8([6, 18]), alpha=0.25),
    microsoft("QLinearAveragePool", [u8([[[11, 14, 17]]]), *WHOLES, *WHOLES], u8([[[12, 16]]]),
              kernel_shape=[2]),
    microsoft("QLinearGlobalAveragePool", [u8([[[11, 0], [14, 1]]]), *WHOLES, *HALVES],
              u8([[[15, 0]]]), channels_last=1),
    microsoft("QLinearConcat", [*WHOLES, u8([13]), *HALVES, u8([13]), *WHOLES], u8([12, 13]),
              axis=0),
]
# fmt: on

# Its attribute has the name of example's own parameter.
EXAMPLES.append(
    microsoft(
        "QLinearSoftmax",
        [np.full((2, 2), 7, "u1"), *WHOLES, 1 / 256, u8(0)],
        np.full((2, 2), 64, "u1"),
        axis=0,
    )
)
EXAMPLES[-1].document["nodes"][0]["attrs"]["opset"] = 11
