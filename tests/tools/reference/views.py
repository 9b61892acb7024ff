"""Operators that move elements."""

import math

import numpy as np


def reshape(x, shape, allowzero=0):
    return x.reshape([x.shape[d] if n == 0 and not allowzero else n for d, n in enumerate(shape)])


def slice_axes(x, starts, ends, axes=None, steps=None):
    slices = [slice(None)] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        slices[axis] = slice(starts[i], ends[i], 1 if steps is None else steps[i])
    return x[tuple(slices)]


def pad(x, pads, fill=None, mode="constant"):
    pairs = list(zip(pads[: x.ndim], pads[x.ndim :]))
    x = x[tuple(slice(max(-a, 0), n - max(-b, 0)) for n, (a, b) in zip(x.shape, pairs))]
    options = {} if fill is None else {"constant_values": fill}
    return np.pad(x, np.maximum(pairs, 0), mode, **options)


def bounded(take):
    """Out of range, an index reads a zero that is appended for it."""

    def gather(x, indices, axis=0):
        extent = x.shape[axis]
        widths = [(0, int(d == axis % x.ndim)) for d in range(x.ndim)]
        inside = (-extent <= indices) & (indices < extent)
        return take(np.pad(x, widths), np.where(inside, indices % max(extent, 1), extent), axis)

    return gather


def scatter_nd(x, indices, updates, reduction="none"):
    combine = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
    y = x.copy()
    for at in np.ndindex(indices.shape[:-1]):
        place = tuple(indices[at])
        if all(-n <= i < n for i, n in zip(place, x.shape)):
            y[place] = combine.get(reduction, lambda _, new: new)(y[place], updates[at])
    return y


def depth_to_space(x, blocksize, mode="DCR"):
    n, c, h, w = x.shape
    b, c = blocksize, c // blocksize**2
    if mode == "DCR":
        blocks = x.reshape(n, b, b, c, h, w).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(n, c, b, b, h, w).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(n, c, h * b, w * b)


def space_to_depth(x, blocksize):
    n, c, h, w = x.shape
    b = blocksize
    blocks = x.reshape(n, c, h // b, b, w // b, b).transpose(0, 3, 5, 1, 2, 4)
    return blocks.reshape(n, c * b * b, h // b, w // b)


def source_coordinates(old, new, scale, transformation):
    at = np.arange(new)
    if transformation == "align_corners":
        return at * (old - 1) / max(new - 1, 1)
    shift = 0 if transformation == "asymmetric" else 0.5
    return ((at + shift) / scale if scale else (at + shift) * old / new) - shift


def resize(x, _roi, scales, sizes=None, *, mode, nearest_mode="floor", **attrs):
    how = attrs["coordinate_transformation_mode"]
    sizes = (x.shape * scales).astype(int) if sizes is None else sizes
    for axis, (old, new) in enumerate(zip(x.shape, sizes)):
        scale = None if scales is None else scales[axis]
        at = np.clip(source_coordinates(old, new, scale, how), 0, old - 1)
        low, high = (np.take(x, side(at).astype(int), axis) for side in (np.floor, np.ceil))
        if mode == "nearest":
            x = {"floor": low, "ceil": high}[nearest_mode]
        else:
            x = low + (high - low) * (at % 1).reshape([-1] + [1] * (x.ndim - 1 - axis))
    return x


def constant_of_shape(shape, value):
    return np.full(shape, value["data"][0], value["dtype"])


OPERATORS = {
    "Shape": lambda x, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Size": lambda x: np.int64(x.size),
    "Range": lambda start, limit, delta: np.arange(start, limit, delta, dtype=start.dtype),
    "ConstantOfShape": constant_of_shape,
    "Reshape": reshape,
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])),
    "Squeeze": lambda x, axes: x.squeeze(tuple(axes)),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes)),
    "Transpose": lambda x, perm=None: x.transpose(perm),
    "Concat": lambda *xs, axis: np.concatenate(xs, axis),
    "Split": lambda x, sizes, axis=0: np.split(x, np.cumsum(sizes)[:-1], axis),
    "Slice": slice_axes,
    "Pad": pad,
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
    "Tile": np.tile,
    "Gather": bounded(np.take),
    "GatherElements": bounded(np.take_along_axis),
    "ScatterND": scatter_nd,
    "DepthToSpace": depth_to_space,
    "SpaceToDepth": space_to_depth,
    "Trilu": lambda x, k=0, upper=1: (np.triu if upper else np.tril)(x, int(k)),
    "Resize": resize,
}
