"""The edges of ordinary operators."""

import numpy as np

from ._example import INF, NAN, bools, example, f16, i8, i16, i32, i64, ramp, u8

# fmt: off
EXAMPLES = [
    # Accurate at both ends, and without overflow.
    example("Softplus", [[-40, 0, 200]], [4.248354e-18, 0.6931472, 200]),
    example("Mish", [[-20, 1, 200]], [-4.122307e-8, 0.8650984, 200]),
    example("Gelu", [[-1, 0, 2]], [-0.15865526, 0, 1.9544997]),
    example("Gelu", [[-5, 1, 1e20]], [-2.2917962e-7, 0.841192, 1e20], approximate="tanh"),
    example("Elu", [[-1e-8, 100]], [-1e-8, 100]),
    example("HardSwish", [f16([-4, 1, 60000])], f16([0, 2 / 3, 60000])),
    example("LogSoftmax", [[0, -18]], [-1.522998e-8, -18]),
    example("LogSoftmax", [[5, 5, -INF]], [-0.6931472, -0.6931472, -INF]),
    example("ReduceLogSumExp", [[[1000, 1000], [-INF, -INF]], i64([1])], [[1000.69315], [-INF]]),
    example("ReduceMean", [f16(np.full((300, 300), 8))], f16([[8]])),
    example("LayerNormalization", [f16([1000, 3000]), f16([1, 1])], f16([-1, 1])),
    example("InstanceNormalization", [[[[10001, 10003]]], [1], [0]], [[[-1, 1]]], epsilon=0.0),
    example("RMSNormalization", [[1, 7], [2, 1]], [0.4, 1.4], epsilon=0.0),
    example("GroupNormalization", [[[0, 2, 4, 8]], [1, 2, 3, 4], [0, 0, 0, 1]], [[-1, 2, -3, 5]],
            num_groups=2, epsilon=0.0),
    example("GroupNormalization", [[[0, 2, 4, 8]], [1, 2], [0, 1]], [[-1, 1, -1, 3]], opset=18,
            num_groups=2, epsilon=0.0),

    # Integers, signs and special values.
    example("Sign", [[-3, NAN, 0, 2]], [-1, NAN, 0, 1]),
    example("Div", [i32([7, -7, 5]), i32([2, 2, 0])], i32([3, -3, 0])),
    example("Mod", [i8([-7, 7, 5]), i8([3, -3, 0])], i8([2, -2, 0])),
    example("Mod", [[-7, 7, 1, -1], [3, -3, INF, INF]], [2, -2, 1, INF], opset=28),
    example("Pow", [i64([3, 3, 5]), [39, 2, 0.5]], i64([3**39, 9, 2])),
    example("Cast", [[NAN, 1e10, -1.9]], i32([0, 2**31 - 1, -1]), to=6),
    example("Erf", [i32([0, 1, 9])], i32([0, 0, 1]), opset=9),
    example("ReduceL2", [i64([3 * 10**8, 4 * 10**8])], i64([5 * 10**8])),
    example("ReduceMean", [i32([2**31 - 1, 2**31 - 3])], i32([2**31 - 2])),
    example("ReduceMax", [bools([[0, 1], [0, 0]]), i64([1])], bools([[1], [0]])),
    example("ArgMax", [[1, NAN, 5, NAN]], i64([1])),
    example("Range", [i64(2**62), i64(2**62 - 3), i64(-2)], i64([2**62, 2**62 - 2])),
    example("QuantizeLinear", [[0.5, 1.5, 1e6, NAN], 1], i16([0, 2, 32767, 0]), output_dtype=5),
    example("DequantizeLinear", [u8([0, 255]), f16(0.5), u8(128)], f16([-64, 63.5])),

    # Indices out of range read zero, and write nothing.
    example("Gather", [[1, 2, 3], i64([-1, 3, -4, 2**32])], [3, 0, 0, 0]),
    example("GatherElements", [[[1, 2]], i32([[-2, 2]])], [[1, 0]], axis=1),
    example("GatherND", [[[1, 2], [3, 4]], i64([[0, 2], [-1, 0], [2, -1]])], [0, 3, 0]),
    example("ScatterND", [[[1, 2], [3, 4]], i64([[0, 2], [1, -3], [-1, -1], [2**32, 0]]),
                          [5, 6, 7, 8]], [[1, 2], [3, 7]]),
    example("ScatterND", [i32([1, -4]), i64([[1], [1]]), i32([0, 0])], i32([1, -2]), opset=29,
            reduction="mean"),

    # Attributes of old and new opsets.
    example("Clip", [[-INF, 0, 5]], [-3.4028235e38, 0, 2], opset=7, max=2.0),
    example("Softmax", [np.zeros((1, 2, 2), "f4")], np.full((1, 2, 2), 0.25, "f4"), opset=11),
    example("Slice", [[1, 2, 3]], [2, 3], opset=9, starts=[-2], ends=[2**63 - 1]),
    example("Slice", [[1, 2, 3], i64([-1]), i64([-(2**63)]), None, i64([-(2**63)])], [3]),
    example("Split", [[1, 2, 3]], ([1, 2], [3]), num_outputs=2),
    example("Pad", [[1, 2, 3], i64([5, -1])], [2, 1, 2, 1, 2, 1, 2], mode="reflect"),
    example("Pad", [[[1, 2, 3]], i64([4, 1]), None, i64([-1])], [[3, 1, 2, 3, 1, 2, 3, 1]],
            mode="wrap"),
    example("Gemm", [[1, 2], [[1, 0], [1, 1]], NAN], [3, 2], opset=29, beta=0.0),
    example("SpaceToDepth", [ramp(1, 2, 2, 2)], ramp(1, 8, 1, 1), opset=28, blocksize=2,
            mode="CRD"),
    example("Resize", [ramp(10), None, [0.7]], [0, 2, 3, 4, 6, 7, 9]),
    example("Resize", [ramp(10), None, [0.6]], [0, 1, 3, 5, 6, 8], nearest_mode="floor",
            coordinate_transformation_mode="asymmetric"),
    example("Resize", [[1, 2, 3, 4], None, [0.6]], [1, 4], mode="linear",
            coordinate_transformation_mode="align_corners"),
    example("Resize", [ramp(1, 2), None, None, i64([4, 4])], [[0, 0, 1, 1]] * 2,
            keep_aspect_ratio_policy="not_larger"),
    example("Resize", [u8([255, 255]), None, i64([]).astype("f4"), i64([7])], u8([255] * 7),
            mode="linear"),

    # Windows.
    example("MaxPool", [ramp(1, 1, 5)], [[[0, 2, 4]]], kernel_shape=[2], strides=[2], pads=[1, 1],
            ceil_mode=1),
    example("AveragePool", [ramp(1, 1, 5)], [[[1, 2, 3]]], kernel_shape=[2], dilations=[2]),
    example("ConvTranspose", [[[[1, 2], [3, 4]]], [[[1, 2, 3]], [[1, 0, -1]]]],
            [[[2, 5, 4], [0, 1, 0]]], group=2, strides=[2], pads=[1, 1]),
    example("ConvTranspose", [[[[1, 2]]], [[[1, 10]]], [0.5]], [[[1.5, 0.5, 2.5, 10.5, 0.5, 20.5]]],
            strides=[2], dilations=[3]),

    # Empty tensors.
    example("ReduceSum", [ramp(2, 0), i64([1])], [[0], [0]]),
    example("MatMul", [ramp(2, 0), ramp(0, 1)], [[0], [0]]),
    example("Concat", [ramp(0), [1]], [1], axis=0),
    example("CumSum", [ramp(0, 2), i64(0)], ramp(0, 2), exclusive=1, reverse=1),
]
# fmt: on
