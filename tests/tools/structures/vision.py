"""The tails of YOLOv8, SSDlite and RT-DETR, and DINOv2's positions, each behind one layer."""

import numpy as np

from tools.reference.windows import conv
from tools.structures.net import FLOAT, INT64, Net, Structure, port, sigmoid, softmax

PATCH, SIDE, CLASSES = 8, 64, 5
APART = 4.0 * SIDE  # added for each class, so that only boxes of one class suppress each other
OVERLAP = 0.3


def suppress(boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The places of the boxes that stay, best first."""
    kept: list[int] = []
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    for i in np.argsort(-scores, kind="stable"):
        low, high = (
            np.maximum(boxes[i, :2], boxes[kept, :2]),
            np.minimum(boxes[i, 2:], boxes[kept, 2:]),
        )
        shared = (high - low).clip(0).prod(1) * (labels[kept] == labels[i])
        if not any(shared / (areas[i] + areas[kept] - shared) > OVERLAP):
            kept.append(i)
    return np.array(kept, int)


class Patches(Structure):
    """A strided convolution gives a row of `width` for each patch of an image."""

    def __init__(self, width: int, shape: tuple = (1, 3, SIDE, SIDE)) -> None:
        super().__init__()
        self.kernel, self.inputs = self.weights(width, 3, PATCH, PATCH), [port("images", shape)]
        self.net = net = Net()
        self.map = net.Conv("images", self.kernel, strides=[PATCH] * 2)
        self.rows = net.Transpose(net.Reshape(self.map, [0, width, -1]), perm=[0, 2, 1])

    def map_and_rows(self, feed: dict) -> tuple[np.ndarray, np.ndarray]:
        found = conv(feed["images"], self.kernel, strides=[PATCH] * 2)
        return found, found.reshape(*found.shape[:2], -1).swapaxes(1, 2)


class Anchors(Patches):
    """Each patch gives a box around its centre, and a logit for each class."""

    CENTRES = (np.indices((SIDE // PATCH,) * 2).reshape(2, -1).T[:, ::-1] + 0.5) * PATCH
    MOST = 20

    def __init__(self) -> None:
        super().__init__(4 + CLASSES)
        net = self.net
        sides, self.logits = net.Split(net.Gather(self.rows, 0), [4, CLASSES], axis=1, outputs=2)
        reach = net.Mul(net.Sigmoid(sides), [-30.0, -30, 30, 30])
        self.boxes = net.Add(reach, np.tile(self.CENTRES, 2))

    def boxes_and_logits(self, feed: dict) -> tuple[np.ndarray, np.ndarray]:
        (rows,) = self.map_and_rows(feed)[1]
        return sigmoid(rows[:, :4]) * [-30, -30, 30, 30] + np.tile(self.CENTRES, 2), rows[:, 4:]

    def survivors(self, net: Net, boxes: str, scores: str, labels: str) -> str:
        offsets = net.Unsqueeze(net.Mul(net.Cast(labels, to=FLOAT), APART), [1])
        boxes, scores = net.Unsqueeze(net.Add(boxes, offsets), [0]), net.Unsqueeze(scores, [0, 1])
        chosen = net.NonMaxSuppression(boxes, scores, [2**63 - 1], [OVERLAP])
        return net.Squeeze(net.Gather(chosen, [2], axis=1), [1])


class Yolo(Anchors):
    """The boxes whose best class passes a threshold are suppressed, and padded to a fixed count."""

    def __init__(self) -> None:
        super().__init__()
        net = self.net
        odds = net.Sigmoid(self.logits)
        best, labels = (
            net.ReduceMax(odds, axes=[1], keepdims=0),
            net.ArgMax(odds, axis=1, keepdims=0),
        )
        passed = net.Greater(best, 0.8)
        found = [net.GatherND(one, net.where_true(passed)) for one in (self.boxes, best, labels)]
        kept = net.Slice(self.survivors(net, *found), [0], [self.MOST])
        boxes, best, labels = (net.Gather(one, kept) for one in found)
        columns = net.Unsqueeze(best, [1]), net.Unsqueeze(net.Cast(labels, to=FLOAT), [1])
        pads = net.Concat([0, 0], net.Sub([self.MOST], net.Shape(kept)), [0], axis=0)
        net.Unsqueeze(net.Pad(net.Concat(boxes, *columns, axis=1), pads), [0], outputs=["output0"])
        self.model = net.model(["output0"], self.inputs)

    def reference(self, feed: dict) -> list:
        boxes, logits = self.boxes_and_logits(feed)
        rows = np.column_stack([boxes, sigmoid(logits.max(1)), logits.argmax(1)])
        rows = rows[rows[:, 4] > 0.8]
        rows = rows[suppress(rows[:, :4], rows[:, 4], rows[:, 5])[: self.MOST]]
        return [np.pad(rows, [(0, self.MOST - len(rows)), (0, 0)])[None]]


class Ssd(Anchors):
    """Each class gives its best boxes over a threshold. An If skips the suppression of none."""

    EACH = 6

    def __init__(self) -> None:
        super().__init__()
        net = self.net
        odds = net.Softmax(self.logits)
        parts = zip(*(self._candidates(odds, label) for label in range(1, CLASSES)))
        found = [net.Concat(*part, axis=0) for part in parts]
        none, some = net.branch(), net.branch()
        kept = net.If(
            net.Equal(net.ReduceProd(net.Shape(found[0]), keepdims=0), 0),
            then_branch=none.graph([port(none.Identity(np.zeros(0, np.int64)), None, INT64)]),
            else_branch=some.graph([port(self.survivors(some, *found), None, INT64)]),
        )
        for name, one in zip(("boxes", "scores", "labels"), found):
            net.Gather(one, net.Slice(kept, [0], [self.MOST]), outputs=[name])
        self.model = net.model(["boxes", "scores", port("labels", None, INT64)], self.inputs)

    def _candidates(self, odds: str, label: int) -> tuple[str, str, str]:
        net = self.net
        scores = net.Gather(odds, label, axis=1)
        passed = net.where_true(net.Greater(scores, 0.4))
        scores = net.GatherND(scores, passed)
        count = net.ReduceMin(net.Concat([self.EACH], net.Shape(scores), axis=0))
        scores, places = net.TopK(scores, count, outputs=2)
        boxes = net.Gather(net.GatherND(self.boxes, passed), places)
        return boxes, scores, net.Expand(label, net.Shape(scores))

    def reference(self, feed: dict) -> list:
        boxes, logits = self.boxes_and_logits(feed)
        odds = softmax(logits)
        pairs = [
            (place, label)
            for label in range(1, CLASSES)
            for place in np.argsort(-odds[:, label])[: self.EACH]
            if odds[place, label] > 0.4
        ]
        places, labels = np.array(pairs, np.int64).reshape(-1, 2).T
        found = boxes[places], odds[places, labels], labels
        return [one[suppress(*found)[: self.MOST]] for one in found]


class Deformable(Patches):
    """The best patches become queries, which sample the map at places of their own choice."""

    WIDTH, QUERIES, POINTS = 16, 10, 4

    def __init__(self) -> None:
        super().__init__(self.WIDTH)
        self.to_places = self.weights(self.WIDTH, 2 * self.POINTS, terms=4 * self.WIDTH)
        self.to_shares = self.weights(self.WIDTH, self.POINTS)
        net = self.net
        _, best = net.TopK(
            net.ReduceMax(self.rows, axes=[2], keepdims=0), [self.QUERIES], outputs=2
        )
        best = net.Tile(net.Unsqueeze(best, [2]), [1, 1, self.WIDTH])
        queries = net.GatherElements(self.rows, best, axis=1)
        grid = net.Reshape(net.MatMul(queries, self.to_places), [0, 0, self.POINTS, 2])
        shares = net.Softmax(net.MatMul(queries, self.to_shares))
        samples = net.Mul(net.GridSample(self.map, grid), shares)
        net.ReduceSum(samples, [3], keepdims=0, outputs=["output0"])
        self.model = net.model(["output0"], self.inputs)

    def reference(self, feed: dict) -> list:
        (found,), (rows,) = self.map_and_rows(feed)
        queries, side = rows[np.argsort(-rows.max(1))[: self.QUERIES]], found.shape[1]
        places = ((queries @ self.to_places).reshape(self.QUERIES, -1, 2, 1) + 1) * side / 2 - 0.5
        across, down = np.moveaxis((1 - abs(places - np.arange(side))).clip(0), 2, 0)
        shares = softmax(queries @ self.to_shares)
        return [np.einsum("cyx,qpy,qpx,qp->cq", found, down, across, shares)[None]]


def cubic_matrix(old: int, new: int) -> np.ndarray:
    """Keys's filter with a = -0.75, at half-pixel places, with the edges repeated."""
    taps = np.arange(-2, old + 2)
    d = abs((np.arange(new)[:, None] + 0.5) * old / new - 0.5 - taps)
    near, far = (1.25 * d - 2.25) * d * d + 1, -0.75 * (((d - 5) * d + 8) * d - 4)
    return np.where(d <= 1, near, far * (d < 2)) @ np.eye(old)[taps.clip(0, old - 1)]


class Positions(Patches):
    """A table of positions is resized to the count of patches of an image of any size."""

    WIDTH, TRAINED = 16, 7

    def __init__(self) -> None:
        super().__init__(self.WIDTH, ("batch", 3, "height", "width"))
        self.table = self.weights(1, self.WIDTH, self.TRAINED, self.TRAINED, terms=1)
        net = self.net
        sides = (net.Div(net.size("images", axis), PATCH) for axis in (2, 3))
        table = net.Resize(
            self.table, "", "", net.Concat([1, self.WIDTH], *sides, axis=0), mode="cubic"
        )
        table = net.Transpose(net.Reshape(table, [1, self.WIDTH, -1]), perm=[0, 2, 1])
        net.Add(self.rows, table, outputs=["last_hidden_state"])
        self.model = net.model(["last_hidden_state"], self.inputs)

    def reference(self, feed: dict) -> list:
        found, rows = self.map_and_rows(feed)
        down, across = (cubic_matrix(self.TRAINED, side) for side in found.shape[2:])
        return [rows + (down @ self.table[0] @ across.T).reshape(self.WIDTH, -1).T]
