"""Spectra and their windows."""

import numpy as np
from onnx import TensorProto

from .draw import Draw, recipe

Node = tuple[list, dict]
FLOATS = TensorProto.FLOAT, TensorProto.DOUBLE


def transform_length(d: Draw) -> int:
    """One that takes one product, several, or a convolution."""
    return d.pick(d.int(2, 20), d.int(2, 20), d.int(130, 600), 256, 1024)


@recipe("DFT")
def dft(d: Draw) -> Node:
    shape, inverse, onesided = d.shape(2, 3), d.int(0, 1), d.int(0, 1)
    axis = d.maybe(d.int(0, len(shape) - 1))
    shape[(1 if d.opset < 20 else -1) if axis is None else axis] = transform_length(d)
    if axis is not None and d.int(0, 1):
        axis -= len(shape) + 1
    x = d.tensor([*shape, 1 + inverse if onesided else d.int(1, 2)])
    length = d.maybe(transform_length(d))
    return [x], {"dft_length": length, "axis": axis, "inverse": inverse, "onesided": onesided}


@recipe("STFT")
def stft(d: Draw) -> Node:
    length, onesided = transform_length(d), d.pick(None, 0, 1)
    x = d.tensor([d.int(1, 2), length + d.int(0, 40), d.int(1, 2) if onesided == 0 else 1])
    window = d.maybe(d.tensor([length]))
    return [x, None, window], {
        "frame_step": d.int(1, 16),
        "frame_length": length if window is None else d.maybe(length),
        "onesided": onesided,
    }


@recipe("HannWindow HammingWindow BlackmanWindow")
def window(d: Draw) -> Node:
    return [np.array(d.int(2, 50), d.dtype)], {
        "periodic": d.maybe(d.int(0, 1)),
        "output_datatype": d.pick(None, *FLOATS),
        "alpha": d.maybe(0.6),
        "beta": d.maybe(0.4),
    }


@recipe("MelWeightMatrix")
def mel_weight_matrix(d: Draw) -> Node:
    rate = d.pick(8000, 16000, 44100)
    counts = [np.array(n, d.dtype) for n in (d.int(1, 80), d.int(8, 512), rate)]
    edges = [np.array(f, np.float32) for f in (d.pick(0, 20, 300), rate * d.pick(0.3, 0.49))]
    return counts + edges, {"output_datatype": d.pick(None, *FLOATS)}
