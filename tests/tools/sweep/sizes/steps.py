"""Steps that only open dimensions make interesting, written as exporters write them."""

import math

import numpy as np

from tools.sweep import graphs, layers, networks
from tools.sweep.case import Unfit
from tools.sweep.sizes.builder import Extent, extent

LAST = 2**63 - 1
STEPS = []


def step(function):
    STEPS.append(function)
    return function


def random_step(g, x):
    """A step takes a tensor, and one of its open axes."""
    axes = [axis for axis, n in enumerate(x.shape) if n.is_open]
    if not axes:
        raise Unfit
    return g.pick(*STEPS)(g, x, g.pick(*axes))


def demand(condition):
    if not condition:
        raise Unfit


def replaced(shape, axis, *extents):
    return [*shape[:axis], *extents, *shape[axis + 1 :]]


def some_open_extent(g):
    return g.pick(*(n for y in g.pool for n in y.shape if n.is_open))


def positions(g, first, end, step=1):
    return g.Range(*(extent(n) for n in (first, end, step)))


def filled(g, shape, dtype, number):
    return g.ConstantOfShape(shape, value={"dtype": dtype, "shape": [1], "data": [number]})


@step
def merge_axes(g, x, axis):
    demand(x.rank > 1)
    axis = min(axis, x.rank - 2) if g.chance(0.5) else max(axis - 1, 0)
    merged = g.pick(-1, x.shape[axis] * x.shape[axis + 1])
    kept = [0] * axis if g.chance(0.3) else x.shape[:axis]
    y = g.Reshape(x, [*kept, merged, *x.shape[axis + 2 :]])
    if g.chance(0.5):
        return y
    y = graphs.random_step(g, y)
    demand(not isinstance(y, list))
    return g.Reshape(y, g.pick(x.shape, g.Shape(x)), allowzero=1)


@step
def part_axis(g, x, _):
    axis = g.between(0, x.rank - 1)
    n = x.shape[axis]
    factors = [k for k in range(2, 9) if all(one % k == 0 for one in n.each)]
    k = g.pick(*factors or [1])
    parts = g.pick((k, -1), (-1, k), (n // k, k), (k, n // k))
    return g.Reshape(x, replaced(x.shape, axis, *parts), allowzero=int(-1 not in parts))


@step
def regroup(g, x, _):
    """The same elements under the same dimensions in another order."""
    return g.Reshape(x, graphs.shuffled(g, *x.shape), allowzero=1)


@step
def cut_open(g, x, axis):
    n, other = x.shape[axis], some_open_extent(g)
    start, end, stride = g.pick(
        *[(0, -1, 1), (1, LAST, 1), (-1, LAST, 1), (-3, LAST, 1), (0, 4, 1), (0, n // 2, 1)],
        *[(n // 2, n, 1), (n - 2, n, 1), (0, other, 1), (other, LAST, 1), (0 - other, LAST, 1)],
        *[(0, LAST, 2), (1, LAST, 2), (2, n - 1, 3), (n - 1, -LAST, -1), (n, -LAST, -2)],
    )
    return g.Slice(x, [start], [end], [axis], [stride])


@step
def split_open(g, x, axis):
    n = x.shape[axis]
    first = g.pick(n // 2, n.lesser(g.between(1, 4)), (n + 2) // 3)
    return g.Split(x, [first, n - first], axis=axis)


@step
def pad_to_multiple(g, x, axis):
    n, k = x.shape[axis], g.pick(2, 3, 4, 8)
    amount = g.pick((k - n % k) % k, (n + k - 1) // k * k - n)
    y = g.Pad(x, replaced([0] * (2 * x.rank), x.rank + axis, amount))
    if g.chance(0.4):
        return y
    return g.Reshape(y, replaced(y.shape, axis, y.shape[axis] // k, k), allowzero=1)


@step
def join_open(g, x, axis):
    n = g.pick(some_open_extent(g), Extent(g.pick(0, 1, g.between(2, 9)) for _ in x.each))
    other = g.input(replaced(x.shape, axis, n), x.dtype)
    return g.Concat(*graphs.shuffled(g, x, other), axis=axis)


@step
def broadcast_at_times(g, x, axis):
    """The partner's dimension is 1 at some sizes, and the same as that of x at the others."""
    demand(x.dtype in graphs.NUMBERS)
    n = Extent(g.pick(1, one) for one in x.shape[axis].each)
    other = g.input([n, *x.shape[axis + 1 :]], x.dtype)
    return g.op(g.pick("Add", "Mul"), *graphs.shuffled(g, x, other))


@step
def add_positions(g, x, axis):
    demand(x.dtype in graphs.SIGNED)
    n, first = x.shape[axis], g.pick(0, 0, 2, some_open_extent(g))
    y = positions(g, *g.pick((first, first + n), (n - 1, -1, -1), (0, 2 * n, 2)))
    if g.chance(0.4):
        table = g.weight((g.pick(4 * max(n.each), max(n.each)) + 1,), x.dtype)
        y = g.Slice(table, [0], [n], [0]) if g.chance(0.5) else g.Gather(table, positions(g, 0, n))
    y = g.Reshape(g.cast(y, x.dtype), [-1] + [1] * (x.rank - 1 - axis))
    return g.Add(x, y)


@step
def expand_to_shape(g, x, axis):
    """PyTorch's `expand` puts ones in place of -1 at run time."""
    at = g.between(0, x.rank)
    y = g.Unsqueeze(x, [at])
    n = g.pick(some_open_extent(g), 2)
    if g.chance(0.3):
        return g.Tile(y, replaced([1] * y.rank, at, n))
    shape = g.vector(replaced([g.pick(-1, one) for one in y.shape], at, n))
    ones = filled(g, g.Shape(shape), "int64", 1)
    return g.Expand(y, g.Where(g.Equal(shape, g.Mul(ones, -1)), ones, shape))


@step
def with_filled(g, x, axis):
    demand(x.dtype in graphs.NUMBERS)
    if g.chance(0.5):
        return g.Add(x, filled(g, g.Shape(x), x.dtype, 2))
    more = filled(g, replaced(x.shape, axis, g.pick(1, some_open_extent(g))), x.dtype, 1)
    return g.Concat(x, more, axis=axis)


@step
def size_as_number(g, x, axis):
    n = g.pick(g.scalar(x.shape[axis] + 1), g.Add(g.Size(x), 1))
    if not x.is_float or g.chance(0.2):
        return g.pick(n, g.Shape(x))
    number = g.cast(n, x.dtype)
    return g.Div(x, g.Sqrt(number) if g.chance(0.5) else number)


@step
def triangle_mask(g, x, axis):
    demand(x.rank > 1 and x.dtype in graphs.NUMBERS)
    rows, columns = x.shape[-2:]
    if g.chance(0.5):
        return g.Trilu(x, columns - rows, upper=g.pick(0, 1))
    return g.Where(causal(g, rows, columns), x, 1)


@step
def reduce_open(g, x, axis):
    demand(x.dtype in graphs.WIDE)
    names = ["Sum", "SumSquare", "Max", "Min", *["Mean", "Mean", "L2", "LogSumExp"] * x.is_float]
    axes = sorted({axis, g.pick(axis, axis, g.between(0, x.rank - 1))})
    y = g.op("Reduce" + g.pick(*names), x, axes, keepdims=g.pick(1, 1, 0))
    return g.Sub(x, y) if y.rank == x.rank and g.chance(0.4) else y


@step
def normalize_open(g, x, axis):
    demand(x.is_float)
    if g.chance(0.7):
        return g.op(g.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=axis)
    return g.LayerNormalization(x, *(g.input(x.shape[axis:], x.dtype) for _ in "sb"), axis=axis)


@step
def scan_open(g, x, axis):
    demand(x.dtype in graphs.WIDE)
    return g.CumSum(x, np.int64(axis), exclusive=g.pick(0, 1), reverse=g.pick(0, 1))


@step
def order_open(g, x, axis):
    demand(x.dtype in graphs.NUMBERS and not x.error)
    n = x.shape[axis]
    if g.chance(0.2):
        return g.ArgMax(x, axis=axis, keepdims=g.pick(0, 1))
    k = g.pick(1, n.lesser(g.between(2, 12)), n, (n + 1) // 2)
    return g.TopK(x, [k], axis=axis, largest=g.pick(0, 1))


@step
def gather_open(g, x, axis):
    """Some places are out of range."""

    def places(one, n, *dims):
        return np.asarray(one.rng.integers(-n - 1, n + 2, dims))

    n, count = x.shape[axis], some_open_extent(g)
    if g.chance(0.2):
        return g.Gather(x, g.pick(np.int64(0), np.int64(-1)), axis=axis)
    if g.chance(0.3):
        return g.GatherElements(x, g.given(places, n, *replaced(x.shape, axis, count)), axis=axis)
    return g.Gather(x, g.given(places, n, *g.pick([count], [3], [2, count])), axis=axis)


@step
def scatter_open(g, x, _):
    demand(x.dtype in graphs.NUMBERS)
    reduction, rows = g.pick("none", "add", "max"), x.shape[0]
    count = g.pick(rows, rows // 2, 1)

    def places(one, rows, count):
        return one.rng.choice(rows + 2, (count, 1), replace=reduction != "none")

    updates = g.input((count, *x.shape[1:]), x.dtype)
    return g.ScatterND(x, g.given(places, rows, count), updates, reduction=reduction)


@step
def product_open(g, x, _):
    """Rows, columns and depth may each be open."""
    demand(x.dtype in graphs.WIDE and x.rank > 1)
    n, (rows, depth) = g.pick(some_open_extent(g), g.pick(*graphs.EXTENTS)), x.shape[-2:]
    if x.rank == 2 and x.is_float and g.chance(0.4):
        return g.Gemm(x, g.weight((n, depth), x.dtype, depth), g.weight((n,), x.dtype), transB=1)
    if g.chance(0.3):
        return g.MatMul(*graphs.shuffled(g, x, layers.swap_last(g, x)))
    if g.chance(0.3):
        return g.MatMul(g.weight((n, rows), x.dtype, rows), x)
    return g.MatMul(x, g.weight((*g.pick((), x.shape[:-2]), depth, n), x.dtype, depth))


# Of images: [batch, channels, height, width], with fixed channels.


def same_conv(g, x):
    size, group = g.pick(1, 2, 3, 3, 5), g.pick(1, 1, x.shape[1])
    window = {"strides": [g.pick(1, 2, 2, 3)] * 2, "auto_pad": g.pick("SAME_UPPER", "SAME_LOWER")}
    outputs = g.pick(*networks.CHANNELS) if group == 1 else group
    return layers.convolve(g, x, "NCHW", outputs, (size, size), group, **window)


def awkward_conv(g, x):
    return layers.conv(g, x, "NCHW", g.pick(*graphs.EXTENTS))


def winograd(g, x):
    outputs, channels = g.pick(16, 24, 32), x.shape[1]
    weights = g.weight((outputs, channels, 3, 3), x.dtype, 9 * channels)
    return g.Relu(g.Conv(x, weights, pads=[g.pick(1, 1, 0)] * 4, method="winograd"))


def separable(g, x):
    return networks.convolve(g, networks.depthwise(g, x), g.pick(*networks.CHANNELS), 1)


def rounding_pool(g, x):
    window = {"kernel_shape": [g.pick(2, 3)] * 2, "strides": [2, g.pick(1, 2)]}
    window |= g.pick({"auto_pad": "SAME_UPPER"}, {"ceil_mode": 1, "pads": [g.pick(0, 1)] * 4})
    return g.op(g.pick("MaxPool", "AveragePool"), x, **window)


def resize_open(g, x):
    nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric"}
    nearest["nearest_mode"] = "floor"
    how = g.pick("half_pixel", "align_corners", "asymmetric")
    linear = {"mode": "linear", "coordinate_transformation_mode": how}
    if g.chance(0.4):
        scales = np.float32([1, 1, g.pick(1, 2, 2, 0.5), g.pick(2, 2, 4, 0.5)])
        return g.Resize(x, None, scales, **(nearest if how == "align_corners" else linear))
    if g.chance(0.4):
        doubled = g.Floor(g.Mul(g.cast(g.Slice(g.Shape(x), [2], [4], [0]), "float32"), 2))
        sizes = g.Concat(g.Shape(x, end=2), g.cast(doubled, "int64"), axis=0)
        return g.Resize(x, None, None, sizes, **nearest)
    like = g.pick(*(y for y in g.pool if y.rank == 4))
    return g.Resize(x, None, None, [*x.shape[:2], *g.pick(like.shape[2:], (3, 5))], **linear)


def down_and_up(g, x):
    """A decoder's skip connection, cropped to fit."""
    y = networks.convolve(g, x, x.shape[1], 3, stride=2)
    weights = g.weight((x.shape[1], x.shape[1], 2, 2), x.dtype, x.shape[1])
    y = g.Slice(g.ConvTranspose(y, weights, strides=[2, 2]), [0, 0], x.shape[2:], [2, 3])
    return g.Add(x, y) if g.chance(0.5) else g.Concat(x, y, axis=1)


def transposed(g, x):
    return layers.conv_transpose(g, x, "NCHW", g.pick(*networks.CHANNELS))


def detection_head(g, x):
    """The pixels of two scales in one row."""
    both = x, networks.convolve(g, x, x.shape[1], 3, stride=2)
    rows = [g.Reshape(y, [*y.shape[:2], y.shape[2] * y.shape[3]], allowzero=1) for y in both]
    return g.Sigmoid(g.Concat(*rows, axis=2))


IMAGE_STEPS = [same_conv, awkward_conv, winograd, separable, rounding_pool, resize_open]
IMAGE_STEPS += [down_and_up, transposed, detection_head, layers.channel_norm]
IMAGE_STEPS *= 2

# Of sequences: [batch, length, width], with a fixed width.


def linear(g, x, outputs):
    y = g.MatMul(x, g.weight((x.shape[-1], outputs), x.dtype, x.shape[-1]))
    return g.Add(y, g.weight((outputs,), x.dtype)) if g.chance(0.4) else y


def norm(g, x):
    scale = g.weight(x.shape[-1:], x.dtype)
    if g.chance(0.4):
        return g.LayerNormalization(x, scale)
    mean = g.ReduceMean(g.Pow(x, 2), [-1])
    return g.Mul(scale, g.Mul(x, g.Reciprocal(g.Sqrt(g.Add(mean, 0.25)))))


def feed_forward(g, x):
    inner = g.pick(16, 40, 48)
    y = linear(g, x, inner)
    y = g.Gelu(y) if g.chance(0.5) else g.Mul(g.Mul(y, g.Sigmoid(y)), linear(g, x, inner))
    return g.Add(x, linear(g, y, x.shape[-1]))


def causal(g, rows, columns):
    places = g.Unsqueeze(positions(g, columns - rows, columns), [1])
    return g.LessOrEqual(positions(g, 0, columns), places)


def heads_of(g, x, heads, depth):
    y = linear(g, x, heads * depth)
    may_infer = all(0 not in n.each for n in x.shape) and g.chance(0.5)
    shape = [*x.shape[:2], -1 if may_infer else heads, depth]
    return g.Transpose(g.Reshape(y, shape, allowzero=int(not may_infer)), perm=[0, 2, 1, 3])


def rotated(g, x, angles):
    half = x.shape[3] // 2
    low, high = g.Slice(x, [0], [half], [3]), g.Slice(x, [half], [LAST], [3])
    turned = g.Concat(g.Neg(high), low, axis=-1)
    return g.Add(g.Mul(x, g.Cos(angles)), g.Mul(turned, g.Sin(angles)))


def rotary_angles(g, first, end, depth, dtype):
    places = g.Unsqueeze(g.cast(positions(g, first, end), dtype), [1])
    angles = g.Mul(places, (0.5 ** np.arange(2, 2 + depth // 2)).astype(dtype))
    return g.Concat(angles, angles, axis=-1)


def cached(g, x, is_state):
    past = g.input(replaced(x.shape, 2, g.past), x.dtype)
    present = g.Concat(past, x, axis=-2)
    if is_state:
        g.pairs[present.name] = past.name
    return present


def for_each_query_head(g, x, group):
    batch, heads, length, depth = x.shape
    if group == 1:
        return x
    y = g.Expand(g.Unsqueeze(x, [2]), [batch, heads, group, length, depth])
    return g.Reshape(y, [batch, heads * group, length, depth], allowzero=1)


def masked(g, scores):
    batch, _, rows, columns = scores.shape
    kind = g.pick("none", "padding", "causal", "causal", "both")
    if kind in ("padding", "both"):
        mask = g.given(lambda one, *dims: np.int64(one.rng.random(dims) < 0.8), batch, columns)
        mask = g.cast(g.Unsqueeze(mask, [1, 2]), scores.dtype)
        scores = g.Add(scores, g.Mul(g.Sub(1, mask), -30))
    if kind in ("causal", "both"):
        if g.chance(0.5):
            return g.Where(causal(g, rows, columns), scores, -30)
        closed = filled(g, [rows, columns], scores.dtype, -30)
        return g.Add(scores, g.Trilu(closed, columns - rows + 1))
    return scores


def attention(g, x):
    """With or without grouped heads, rotary embedding and a growing cache."""
    heads, group, depth = g.pick(1, 2, 3), g.pick(1, 1, 2, 3), g.pick(4, 8, 16, 16, 32)
    has_cache, is_state, length = g.chance(0.6), g.chance(0.5), x.shape[1]
    demand(heads * group * depth * max(length.each) * 2 <= g.most_elements)
    queries, keys, values = (heads_of(g, x, n, depth) for n in (heads * group, heads, heads))
    if g.chance(0.4):
        angles = rotary_angles(g, 1, length + 1, depth, x.dtype)
        queries, keys = rotated(g, queries, angles), rotated(g, keys, angles)
    kept = [cached(g, y, is_state) for y in (keys, values)] if has_cache else []
    keys, values = (for_each_query_head(g, y, group) for y in kept or (keys, values))
    scores = g.Mul(g.MatMul(queries, layers.swap_last(g, keys)), 1 / math.sqrt(depth))
    y = g.Transpose(g.MatMul(g.Softmax(masked(g, scores)), values), perm=[0, 2, 1, 3])
    y = g.Reshape(y, [*x.shape[:2], heads * group * depth], allowzero=1)
    g.wanted += kept
    return g.Add(x, linear(g, y, x.shape[2]))


def last_token(g, x):
    return linear(g, g.Slice(x, [-1], [LAST], [1]), g.pick(10, 33, 100))


def pooled(g, x):
    mask = g.Unsqueeze(g.cast(g.input(x.shape[:2], "bool"), x.dtype), [-1])
    return g.Div(g.ReduceSum(g.Mul(x, mask), [1]), g.Clip(g.ReduceSum(mask, [1]), 1))


SEQUENCE_STEPS = [*[attention] * 6, norm, norm, feed_forward, feed_forward, last_token, pooled]
