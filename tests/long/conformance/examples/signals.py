"""Spectra and their windows."""

from ._example import example, f16, i32, i64

# fmt: off
EXAMPLES = [
    example("DFT", [[[3], [1]]], [[4, 0], [2, 0]]),
    example("DFT", [[[5, 7], [1, 0]], i64(1)], [[5, 7]]),
    example("DFT", [[[8, 0], [1, 1]], i64(4)], [[2.5], [1.5], [1.5], [2.5]], inverse=1, onesided=1),
    example("DFT", [f16([[60000, 0], [60000, 0]])], f16([[60000, 0], [0, 0]]), inverse=1),
    example("STFT", [[[1, 2, 4, 8, 16]], i64(2), [1, 2]],
            [[[[5, 0], [-3, 0]], [[20, 0], [-12, 0]]]]),
    example("HannWindow", [i32(1)], [1], periodic=0),
    example("HammingWindow", [i64(2)], [2 / 23, 1]),
    example("HammingWindow", [i64(2)], [0.08, 1], opset=29),
    example("BlackmanWindow", [i64(5)], f16([0, 0.34, 1, 0.34, 0]), periodic=0, output_datatype=10),
]
