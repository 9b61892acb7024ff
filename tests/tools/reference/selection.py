"""Operators whose results' sizes depend on data."""

from typing import Optional

import numpy as np


def non_zero(x: np.ndarray) -> np.ndarray:
    return np.array(np.nonzero(np.atleast_1d(x)), np.int64)


def compress(x: np.ndarray, condition: np.ndarray, axis: Optional[int] = None) -> np.ndarray:
    return np.compress(condition[: x.size if axis is None else x.shape[axis]], x, axis)


def corners_of(boxes: np.ndarray, is_centred: int) -> tuple[np.ndarray, np.ndarray]:
    """In single precision, on which a result may turn."""
    a, b = np.split(boxes.astype(np.float32).T, 2)
    return (a - b / 2, a + b / 2) if is_centred else (np.minimum(a, b), np.maximum(a, b))


def kept_boxes(low: np.ndarray, high: np.ndarray, limit: int, overlap: float) -> list[int]:
    """Of boxes that come best first."""
    areas, remain = np.prod(high - low, 0), np.ones(low.shape[1], bool)
    kept: list[int] = []
    for i in range(len(remain)):
        if remain[i] and len(kept) < limit:
            kept.append(i)
            sides = np.minimum(high[:, i:], high[:, [i]]) - np.maximum(low[:, i:], low[:, [i]])
            both = sides[0] * sides[1]
            is_over = both / (areas[i:] + areas[i] - both) > np.float32(overlap)
            remain[i:] &= ~(is_over & (sides[0] > 0) & (sides[1] > 0))
    return kept


def non_max_suppression(
    boxes: np.ndarray,
    scores: np.ndarray,
    limit: np.ndarray,
    overlap: np.ndarray,
    least: Optional[np.ndarray] = None,
    center_point_box: int = 0,
) -> np.ndarray:
    rows = []
    for batch, label in np.ndindex(scores.shape[:2]):
        line = scores[batch, label]
        order = np.lexsort((-line, ~np.isnan(line)))
        order = order if least is None else order[line[order] > least.item()]
        corners = corners_of(boxes[batch, order], center_point_box)
        kept = kept_boxes(*corners, limit.item(), overlap.item())
        rows += [(batch, label, number) for number in order[kept]]
    return np.array(rows, np.int64).reshape(-1, 3)


OPERATORS = {"NonZero": non_zero, "Compress": compress, "NonMaxSuppression": non_max_suppression}
