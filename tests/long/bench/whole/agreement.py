"""How far waves and boxes lie from ONNX Runtime's."""

import numpy as np

from long.bench.sizes.setting import error_of


def wave_error(actual: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """The larger of the relative norm, and of the worst sample's difference."""
    relative = error_of(actual, expected)
    return float(np.max([relative, *(abs(a - b).max() for a, b in zip(actual, expected))]))


def boxes_in(outputs: list[np.ndarray]) -> np.ndarray:
    """A row for each, which ends with its score and its class. Padding is left out."""
    rows = np.column_stack(outputs) if len(outputs) == 3 else outputs[0][0]
    return rows[rows.any(1)]


def in_order_of(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Boxes whose scores differ only by rounding may come in either order."""
    if len(ours) != len(theirs) or not len(theirs):
        raise RuntimeError(f"it finds {len(ours)} boxes, and ONNX Runtime {len(theirs)}")
    distances = abs(theirs[:, None] - ours)
    nearest = np.where(distances[..., 5] == 0, distances.sum(2), np.inf).argmin(1)
    if len(set(nearest)) < len(ours) or any(ours[nearest, 5] != theirs[:, 5]):
        raise RuntimeError("it finds other boxes than ONNX Runtime")
    return ours[nearest]


def box_error(actual: list[list], expected: list[list]) -> float:
    """Of the corners, the scores, and the scores in the order given, for the worst image."""
    errors = []
    for ours, theirs in zip(map(boxes_in, actual), map(boxes_in, expected)):
        matched = in_order_of(ours, theirs)
        found = [matched[:, :4], matched[:, 4], ours[:, 4]]
        errors.append(error_of(found, [theirs[:, :4], theirs[:, 4], theirs[:, 4]]))
    return float(np.max(errors))
