"""Pools over boxes."""

import math

import numpy as np


def weights_along(start: float, length: float, bins: int, ratio: int, side: int) -> np.ndarray:
    """How much each pixel of one axis counts in each bin's average."""
    samples = ratio or math.ceil(length / bins)
    weights = np.zeros((bins, side))
    for place, sample in np.ndindex(bins, max(samples, 0)):
        at = start + (place + (sample + 0.5) / samples) * length / bins
        if -1 <= at <= side:
            weights[place] += np.maximum(1 - abs(np.arange(side) - np.clip(at, 0, side - 1)), 0)
    return weights / max(samples, 1)


def roi_align(
    x: np.ndarray,
    boxes: np.ndarray,
    batches: np.ndarray,
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
) -> np.ndarray:
    """Averages, with half-pixel coordinates."""
    results = []
    for (left, top, right, bottom), batch in zip(boxes - 0.5, batches):
        down = weights_along(top, bottom - top, output_height, sampling_ratio, x.shape[2])
        across = weights_along(left, right - left, output_width, sampling_ratio, x.shape[3])
        results.append(down @ x[batch] @ across.T)
    return np.array(results)


OPERATORS = {"RoiAlign": roi_align}
