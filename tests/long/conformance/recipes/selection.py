"""Operators whose results' sizes depend on data."""

import numpy as np

from .draw import Draw, ints, recipe


@recipe("NonZero")
def non_zero(d: Draw) -> tuple[list, dict]:
    x = d.tensor(d.shape(1))
    return [np.where(d.rng.random(x.shape) < d.pick(0, 0.5, 0.5, 1), x, 0).astype(x.dtype)], {}


@recipe("Compress")
def compress(d: Draw) -> tuple[list, dict]:
    x = d.tensor(d.shape(1))
    axis = d.maybe(d.axis(x.ndim))
    length = x.size if axis is None else x.shape[axis]
    return [x, d.tensor([d.pick(length, d.int(1, length + 2))], "bool")], {"axis": axis}


@recipe("NonMaxSuppression")
def non_max_suppression(d: Draw) -> tuple[list, dict]:
    """On a coarse grid, so that scores tie and overlaps meet their threshold exactly."""
    batches, classes, count = d.int(1, 3), d.int(1, 3), d.pick(1, 7, 40, 300)
    boxes = d.rng.integers(-1, 6, (batches, count, 4)).astype("f4")
    scores = (d.rng.integers(-4, 12, (batches, classes, count)) / 8).astype("f4")
    limit = ints(d.pick([3], 20, [2**63 - 1], [2**63 - 1], d.pick([0], [-1], [1])))
    overlap, least = (np.array([d.pick(0, 0.25, 0.5, 0.6, 1)], "f4") for _ in range(2))
    inputs = [boxes, scores, limit, d.pick(overlap, overlap, None), d.maybe(least)]
    return inputs, {"center_point_box": d.maybe(d.int(0, 1))}
