"""Operators whose results' sizes depend on data."""

import numpy as np

from ._example import NAN, bools, example, i64, ramp

# The second overlaps each of the others by a third.
BOXES = [[[0, 0, 1, 2], [1, 3, 0, 1], [0, 2, 1, 4]]]
NONE = np.zeros((0, 3), np.int64)

# fmt: off
EXAMPLES = [
    example("NonZero", [[[0, NAN], [-0.0, 0]]], i64([[0], [1]])),
    example("NonZero", [[[0, 0]]], i64([[], []])),
    example("NonZero", [3], i64([[0]])),
    example("Compress", [ramp(2, 2), bools([0, 1, 1])], [[1], [3]], axis=-1),
    example("Compress", [ramp(2, 2), bools([0, 0])], []),

    example("NonMaxSuppression", [BOXES, [[[1, 1, 1]]]], NONE),
    example("NonMaxSuppression", [BOXES, [[[1, 1, 1], [1, 2, 1]]], i64([9])],
            i64([[0, 0, 0], [0, 0, 2], [0, 1, 1]])),
    example("NonMaxSuppression", [BOXES, [[[1, 2, 3]]], i64([9]), [1 / 3], [1]],
            i64([[0, 0, 2], [0, 0, 1]])),
    example("NonMaxSuppression", [BOXES, [[[1, NAN, 3]]], i64([2**63 - 1]), [0], [0]],
            i64([[0, 0, 2], [0, 0, 0]])),
]
# fmt: on
