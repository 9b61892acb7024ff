"""Steps whose results' sizes depend on data, and that read such results where they are empty."""

import math

import numpy as np

from tools.sweep import graphs, layers
from tools.sweep.flow.builder import FlowBuilder
from tools.sweep.sizes.builder import SIZES, Extent, OpenTensor, extent
from tools.sweep.sizes.steps import LAST, demand, filled, positions, replaced


def counts(g: FlowBuilder, most: int) -> list[int]:
    """One for each size: none, one, all and others."""
    limits = extent(most).each
    wanted = graphs.shuffled(g, 0, 1, LAST, *(g.between(0, max(limits)) for _ in range(SIZES - 3)))
    return list(map(min, wanted, limits))


def mask(g: FlowBuilder, shape: list[int]) -> OpenTensor:
    shapes = list(zip(*(extent(n).each for n in shape)))
    totals = Extent(map(math.prod, shapes))
    each = zip(shapes, totals.each, counts(g, totals))
    marks = g.fed([(g.rng.permutation(total) < n).reshape(dims) for dims, total, n in each])
    return marks if g.chance(0.5) else g.Greater(g.cast(marks, "float32"), 0.5)


def some_axis(g: FlowBuilder, x: OpenTensor) -> int:
    demand(x.rank)
    return g.between(0, x.rank - 1)


def compress(g: FlowBuilder, x: OpenTensor) -> OpenTensor:
    axis = some_axis(g, x)
    if g.chance(0.2):
        return g.Compress(x, mask(g, [g.between(1, 40)]))
    return g.Compress(x, mask(g, [g.pick(x.shape[axis], x.shape[axis], 9)]), axis=axis)


def non_zero(g: FlowBuilder, x: OpenTensor) -> OpenTensor:
    axis = some_axis(g, x)
    if g.chance(0.5):
        return g.Gather(x, g.Squeeze(g.NonZero(mask(g, [x.shape[axis]])), [0]), axis=axis)
    demand(x.dtype in graphs.SIGNED and not x.error)
    if g.chance(0.3):
        return g.NonZero(x)
    ranked = [np.sort(one.stored(), None)[::-1] for one in x.each]
    ends = counts(g, Extent(max(len(one) - 1, 0) for one in ranked))
    least = g.fed([one[n] if len(one) else one.dtype.type(0) for one, n in zip(ranked, ends)])
    return g.NonZero(g.Greater(x, least))


def suppress(g: FlowBuilder, x: OpenTensor) -> list[OpenTensor]:
    """The boxes that a mask or a slice has left, and then the rows of x that survive."""
    demand(x.rank)
    n, most = x.shape[0], max(x.shape[0].each) + 1
    batches, classes = g.pick(1, 1, 2), g.pick(1, 1, 3)
    boxes = g.Slice(g.input((batches, most, 4)), [0], [n], [1])
    scores = g.Slice(g.input((batches, classes, most)), [0], [n], [2])
    limit = g.pick([LAST], [3], g.fed([[n] for n in counts(g, most)]))
    overlap = g.fed([np.float32([g.pick(0, 0.125, 0.5)]) for _ in range(SIZES)])
    least = g.fed([np.float32([g.pick(-9, 0, 1, 9)]) for _ in range(SIZES)])
    settings = [limit, overlap, least][: g.pick(2, 3)]
    kept = g.NonMaxSuppression(boxes, scores, *settings, center_point_box=g.pick(0, 1))
    return [kept, g.Gather(x, g.Gather(kept, np.int64(2), axis=1))]


def cut_by_value(g: FlowBuilder, x: OpenTensor) -> OpenTensor:
    axis = some_axis(g, x)
    n = g.computed(counts(g, x.shape[axis] + 1))
    start, end, step = g.pick(
        *[(0, n, 1), (n, LAST, 1), (n, n + g.between(1, 4), 1), (0 - n, LAST, 1)],
        *[(1, n, 2), (n, -LAST, -1)],
    )
    return g.Slice(x, [start], [end], [axis], [step])


def rank_by_value(g: FlowBuilder, x: OpenTensor) -> list[OpenTensor]:
    demand(x.dtype in graphs.NUMBERS and not x.error)
    axis = some_axis(g, x)
    k = g.computed(counts(g, x.shape[axis]))
    return g.TopK(x, [k], axis=axis, largest=g.pick(0, 1))


def range_by_value(g: FlowBuilder, x: OpenTensor) -> OpenTensor:
    axis = some_axis(g, x)
    n = g.computed(counts(g, x.shape[axis]))
    places = positions(g, *g.pick((0, n), (n, x.shape[axis]), (n - 1, -1, -1), (0, n, 2)))
    return g.Gather(x, places, axis=axis)


def expand_by_value(g: FlowBuilder, x: OpenTensor) -> OpenTensor:
    at, n = g.between(0, x.rank), g.computed(counts(g, g.pick(3, 20)))
    y = g.Unsqueeze(x, [at])
    if x.dtype in graphs.NUMBERS and g.chance(0.3):
        return g.Add(y, filled(g, replaced([1] * y.rank, at, n), x.dtype, 2))
    return g.op(g.pick("Expand", "Tile"), y, replaced([1] * y.rank, at, n))


def reshape_by_value(g: FlowBuilder, x: OpenTensor) -> OpenTensor:
    axis = some_axis(g, x)
    demand(all(one.value.size for one in x.each))
    k = g.computed(
        [g.pick(*(k for k in range(1, n + 1) if n % k == 0)) for n in x.shape[axis].each]
    )
    return g.Reshape(x, replaced(x.shape, axis, *graphs.shuffled(g, k, -1)))


STEPS = [compress, compress, non_zero, non_zero, suppress, cut_by_value, cut_by_value]
STEPS += [rank_by_value, range_by_value, expand_by_value, reshape_by_value]


def sum_over(g: FlowBuilder, x: OpenTensor, axis: int) -> OpenTensor:
    demand(x.dtype in graphs.WIDE)
    return g.op(g.pick("ReduceSum", "ReduceL1", "ReduceProd"), x, [axis], keepdims=g.pick(0, 1))


def product_over(g: FlowBuilder, x: OpenTensor, axis: int) -> OpenTensor:
    demand(x.dtype in graphs.WIDE and x.rank > 1)
    y = g.Transpose(x, perm=[*(d for d in range(x.rank) if d != axis), axis])
    table = g.weight((max(x.shape[axis].each), g.pick(*graphs.EXTENTS)), x.dtype, 16)
    return g.MatMul(y, g.pick(layers.swap_last(g, y), g.Slice(table, [0], [x.shape[axis]], [0])))


def attend_over(g: FlowBuilder, x: OpenTensor, axis: int) -> OpenTensor:
    demand(x.is_float and x.rank > 1 and not x.shape[-1].is_open)
    keys = g.Transpose(x, perm=[*(d for d in range(x.rank - 1) if d != axis), axis, x.rank - 1])
    queries = g.pick(keys, g.input((g.pick(1, 5, 33), x.shape[-1]), x.dtype))
    return g.MatMul(g.Softmax(g.Mul(g.MatMul(queries, layers.swap_last(g, keys)), 0.25)), keys)


def pad_along(g: FlowBuilder, x: OpenTensor, axis: int) -> OpenTensor:
    pads = replaced([0] * (2 * x.rank), g.pick(0, x.rank) + axis, g.between(1, 17))
    return g.Pad(x, pads)


def join_along(g: FlowBuilder, x: OpenTensor, axis: int) -> OpenTensor:
    more = filled(g, replaced(x.shape, axis, g.between(1, 4)), x.dtype, 1)
    return g.Concat(*graphs.shuffled(g, x, more, *[x] * g.pick(0, 1)), axis=axis)


def gather_along(g: FlowBuilder, x: OpenTensor, axis: int) -> OpenTensor:
    return g.Gather(x, g.input([g.pick(1, 4, 17)], "int64"), axis=axis)


def scatter_along(g: FlowBuilder, x: OpenTensor, axis: int) -> OpenTensor:
    demand(x.dtype in graphs.NUMBERS and axis == 0 and not any(n.is_open for n in x.shape[1:]))
    places = g.Unsqueeze(g.Mod(positions(g, 0, x.shape[0]), 3), [1])
    return g.ScatterND(g.input((3, *x.shape[1:]), x.dtype), places, x, reduction="add")


# Each has a result where the axis is empty.
READERS = [sum_over, product_over, attend_over, pad_along, join_along, gather_along, scatter_along]


def read_along_open_axis(g: FlowBuilder, x: OpenTensor) -> OpenTensor:
    axes = [axis for axis, n in enumerate(x.shape) if n.is_open]
    demand(axes)
    return g.pick(*READERS)(g, x, g.pick(*axes))
