"""Random graphs. Each step takes a tensor and adds an operator, or a few, that can read it."""

import math

import numpy as np

from tools.reference.pointwise import ONNX_CODES
from tools.sweep import layers, networks
from tools.sweep.case import Builder, Unfit

MAX_ELEMENTS, MAX_RANK = 6000, 6
EXTENTS = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 16, 17, 24, 33)
FLOATS = ("float32", "float16", "float64")
WIDE = (*FLOATS, "int32", "uint32", "int64")
SIGNED = (*FLOATS, "int8", "int16", "int32", "int64")
NUMBERS = (*SIGNED, "uint8", "uint16", "uint32")
STEPS = []


def step(weight, dtypes=tuple(ONNX_CODES), ranks=range(MAX_RANK + 1), empty=True):
    def register(function):
        def accepts(x):
            return x.dtype in dtypes and x.rank in ranks and (empty or x.value.size)

        STEPS.append((function, weight, accepts))
        return function

    return register


SHAPED = range(1, MAX_RANK + 1)


def some_axis(g, x):
    return g.between(-x.rank, x.rank - 1)


def some_axes(g, x):
    return g.rng.permutation(x.rank)[: g.pick(1, g.between(1, x.rank))].tolist()


def broadcasts(a, b):
    return all(m == n or 1 in (m, n) for m, n in zip(a[::-1], b[::-1]))


def fresh(g, shape, dtype):
    return g.pick(g.input, g.weight)(tuple(shape), dtype)


def partner(g, x, dtype=None):
    """A tensor that broadcasts with x: often an earlier one, so that branches meet."""
    dtype = dtype or x.dtype
    earlier = [y for y in g.pool if y.dtype == dtype and broadcasts(x.shape, y.shape)]
    if earlier and g.chance(0.65):
        return g.pick(*earlier)
    shape = [1 if g.chance(0.35) else g.pick(1, 3) if n == 1 else n for n in x.shape]
    return fresh(g, shape[g.pick(0, g.between(0, x.rank)) :], dtype)


def shuffled(g, *operands):
    return [operands[i] for i in g.rng.permutation(len(operands))]


@step(9, FLOATS)
def activation(g, x):
    names = "Exp Erf Sin Cos Tanh Sigmoid LeakyRelu Elu Softplus Softsign HardSigmoid HardSwish"
    return g.op(g.pick(*names.split(), "Mish", "Gelu", "Floor", "Ceil", "Round"), x)


@step(2, FLOATS)
def of_positive(g, x):
    positive = g.Add(g.Abs(x), 0.5)
    if g.chance(0.5):
        return g.op(g.pick("Log", "Sqrt", "Reciprocal"), positive)
    return g.pick(lambda: g.Div(partner(g, x), positive), lambda: g.Pow(positive, 1.5))()


@step(6, SIGNED)
def signed_unary(g, x):
    return g.Clip(x, -1, 2) if g.chance(0.2) else g.op(g.pick("Abs", "Neg", "Sign", "Relu"), x)


@step(22, NUMBERS)
def binary(g, x):
    integer_ops = () if x.is_float else ("Div", "Mod")
    op = g.pick("Add", "Add", "Sub", "Mul", "Mul", "Min", "Max", *integer_ops)
    return g.op(op, *shuffled(g, x, partner(g, x)))


@step(2, FLOATS)
def with_number(g, x):
    return g.op(g.pick("Add", "Sub", "Mul", "Div"), *shuffled(g, x, g.pick(0, 1, -1, 2, 0.25)))


@step(1, FLOATS)
def variadic(g, x):
    return g.op(g.pick("Sum", "Mean", "Max"), x, partner(g, x), x)


@step(3, NUMBERS)
def comparison(g, x):
    op = g.pick("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
    test = g.op(op, x, partner(g, x))
    return test if g.chance(0.4) else g.Where(test, *shuffled(g, x, partner(g, test, x.dtype)))


@step(20, ("bool",))
def logic(g, x):
    if g.chance(0.4):
        yes = partner(g, x, "float32")
        return g.Where(x, yes, -2)
    return g.Not(x) if g.chance(0.3) else g.op(g.pick("And", "Or", "Xor"), x, partner(g, x))


@step(4)
def cast(g, x):
    return g.cast(x, g.pick(*ONNX_CODES) if x.is_float or g.chance(0.4) else "float32")


@step(1, ("float32",))
def quantized(g, x):
    zero = g.pick(np.uint8(120), np.int8(-3))
    return g.DequantizeLinear(g.QuantizeLinear(x, 3 / 64, zero), np.float32(3 / 64), zero)


def regrouped(g, shape):
    """Other extents with the same product: neighbours merged or split, or dealt anew."""
    primes = []
    for n in shape:
        for p in range(2, n + 1):
            while n % p == 0:
                primes, n = [*primes, p], n // p
        primes += [0] if n == 0 else []
    primes = shuffled(g, *primes) if g.chance(0.4) else primes
    cuts = sorted(g.between(0, len(primes)) for _ in range(g.between(0, 4)))
    return [math.prod(primes[a:b]) for a, b in zip([0, *cuts], [*cuts, len(primes)])]


@step(7)
def reshape(g, x):
    return g.Reshape(x, regrouped(g, x.shape), allowzero=1)


@step(2)
def change_rank(g, x):
    if 1 in x.shape and g.chance(0.6):
        return g.Squeeze(x, [x.shape.index(1)])
    axis = g.between(0, x.rank)
    return g.Flatten(x, axis=axis) if g.chance(0.3) else g.Unsqueeze(x, [axis])


@step(8, ranks=range(2, MAX_RANK + 1))
def transpose(g, x):
    return g.Transpose(x, perm=g.rng.permutation(x.rank).tolist())


@step(6, ranks=SHAPED)
def cut(g, x):
    def bounds(n):
        start = g.pick(0, g.between(0, max(n - 1, 0)))
        end = start if g.chance(0.04) else g.pick(n, g.between(start + 1, n + 1))
        if n and g.chance(0.2):
            return min(end, n) - 1, start - n - 1, -g.pick(1, 1, 2)
        return start, end, g.pick(1, 1, 1, 2, 3)

    axes = some_axes(g, x)
    starts, ends, steps = zip(*(bounds(x.shape[axis]) for axis in axes))
    return g.Slice(x, starts, ends, axes, steps)


@step(3, ranks=SHAPED)
def split(g, x):
    axis = some_axis(g, x)
    first = g.pick(x.shape[axis] // 2, g.between(0, x.shape[axis]))
    return g.Split(x, [first, x.shape[axis] - first], axis=axis)


@step(4, ranks=SHAPED)
def pad(g, x):
    mode = g.pick("constant", "constant", "reflect", "edge", "wrap") if x.value.size else "constant"
    amounts = [g.pick(0, 0, 0, 1, 2, 3) for _ in range(2 * x.rank)]
    if mode != "constant":
        return g.Pad(x, [min(a, n - 1) for a, n in zip(amounts, x.shape * 2)], mode=mode)
    if x.shape[-1] > 1 and g.chance(0.15):
        amounts[-1] = -1
    return g.Pad(x, amounts, *g.pick([], [1]))


@step(6, ranks=SHAPED)
def concat(g, x):
    axis = g.between(0, x.rank - 1)

    def with_extent(shape, n):
        return (*shape[:axis], n, *shape[axis + 1 :])

    fitting = [y for y in g.pool if (y.dtype, y.rank) == (x.dtype, x.rank)]
    fitting = [y for y in fitting if with_extent(y.shape, 0) == with_extent(x.shape, 0)]
    others = [
        g.pick(*fitting) if g.chance(0.6) else fresh(g, with_extent(x.shape, n), x.dtype)
        for n in g.rng.choice([0, 1, 2, 3, 8], g.pick(1, 1, 2, 3)).tolist()
    ]
    return g.Concat(*shuffled(g, x, *others), axis=axis)


@step(3)
def repeat(g, x):
    if x.rank and g.chance(0.4):
        return g.Tile(x, [g.pick(1, 1, 2, 3) for _ in x.shape])
    return g.Expand(x, [g.pick(1, 2, 5) if n == 1 else 1 for n in g.pick((), (1,)) + x.shape])


def indices(g, shape, extent):
    """Where a client gives them, some are out of range."""
    dtype = g.pick("int32", "int64")
    if g.chance(0.5):
        return g.constant(np.asarray(g.rng.integers(-extent, extent, shape), dtype))
    return g.feed(np.asarray(g.rng.integers(-extent - 1, extent + 2, shape), dtype))


@step(4, ranks=SHAPED, empty=False)
def gather(g, x):
    axis = g.between(0, x.rank - 1)
    if g.chance(0.3):
        shape = (*x.shape[:axis], g.between(1, 5), *x.shape[axis + 1 :])
        return g.GatherElements(x, indices(g, shape, x.shape[axis]), axis=axis)
    computed = [y for y in g.pool if y.dtype in ("int32", "int64") and y.name[0] == "t"]
    if computed and g.chance(0.5):
        places = g.pick(*computed)
        return g.Gather(x, g.Add(places, g.input((), places.dtype)), axis=axis)
    return g.Gather(x, indices(g, g.pick((), (1,), (5,), (2, 3)), x.shape[axis]), axis=axis)


@step(1, ranks=range(2, MAX_RANK + 1))
def triangle(g, x):
    return g.Trilu(x, np.int64(g.between(-2, 2)), upper=g.pick(0, 1))


@step(10, WIDE, SHAPED, empty=False)
def reduce(g, x):
    names = ["Sum", "Sum", "Max", "Min", "L1", "SumSquare"]
    names += ["Mean", "Mean", "Mean", "L2", "LogSumExp", "Prod"] if x.is_float else []
    y = g.op("Reduce" + g.pick(*names), x, some_axes(g, x), keepdims=g.pick(1, 1, 0))
    return g.op(g.pick("Sub", "Mul"), x, y) if y.rank == x.rank and g.chance(0.4) else y


@step(0.5, WIDE, SHAPED)
def sum_of_anything(g, x):
    return g.ReduceSum(x, some_axes(g, x), keepdims=g.pick(0, 1))


@step(5, FLOATS, SHAPED, empty=False)
def normalize(g, x):
    axis = some_axis(g, x)
    if g.chance(0.6):
        return g.op(g.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=axis)
    return g.LayerNormalization(x, *(fresh(g, x.shape[axis:], x.dtype) for _ in "sb"), axis=axis)


@step(2, NUMBERS, SHAPED, empty=False)
def order(g, x):
    if x.error:
        raise Unfit
    axis = some_axis(g, x)
    if g.chance(0.4):
        return g.TopK(x, [g.between(1, x.shape[axis])], axis=axis, largest=g.pick(0, 1))
    options = {"keepdims": g.pick(0, 1), "select_last_index": g.pick(0, 1)}
    return g.op(g.pick("ArgMax", "ArgMin"), x, axis=axis, **options)


step(1, WIDE, SHAPED)(layers.cumsum)
step(1, NUMBERS, SHAPED, empty=False)(layers.scatter)
step(3, FLOATS, (3, 4), empty=False)(layers.channel_norm)
step(4, FLOATS, (4,), empty=False)(layers.resize)
step(3, ranks=(4,))(layers.move_blocks)


@step(7, WIDE, SHAPED)
def product(g, x):
    terms = x.shape[-1]
    fitting = [y for y in g.pool if y.dtype == x.dtype and y.rank > 1 and y.shape[-2] == terms]
    fitting = [y for y in fitting if broadcasts(x.shape[:-2], y.shape[:-2])]
    if fitting and g.chance(0.6):
        return g.MatMul(x, g.pick(*fitting))
    if x.rank > 1 and g.chance(0.3):
        return g.MatMul(fresh(g, (g.pick(*EXTENTS), x.shape[-2]), x.dtype), x)
    batch = x.shape[g.between(0, x.rank) : -2]
    return g.MatMul(x, g.weight((*batch, terms, g.pick(*EXTENTS)), x.dtype, terms))


@step(1.5, FLOATS, (2, 3, 4), empty=False)
def attend(g, x):
    keys = g.pick(x, fresh(g, x.shape, x.dtype))
    return layers.attention(g, x, layers.swap_last(g, keys), g.pick(x, keys))


@step(22, FLOATS, (3, 4), empty=False)
def window(g, x):
    layout = g.pick("NCHW", "NHWC") if x.rank == 4 else "NCHW"
    channels, kind = x.shape[-1 if layout == "NHWC" else 1], g.between(0, 9)
    if kind < 2:
        return layers.pool(g, x, layout)
    if kind < 4:
        return layers.conv(g, x, layout, channels * g.pick(1, 1, 2), channels)
    if kind < 5:
        return layers.conv_transpose(g, x, layout, g.pick(*EXTENTS))
    return layers.conv(g, x, layout, g.pick(*EXTENTS), largest=g.pick(1, 3))


def first_input(g):
    while True:
        shape = [g.pick(*EXTENTS) for _ in range(g.pick(0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 5))]
        if shape and g.chance(0.05):
            shape[g.between(0, len(shape) - 1)] = 0
        if math.prod(shape) <= MAX_ELEMENTS // 3:
            return g.input(shape, g.pick(*ONNX_CODES) if g.chance(0.25) else "float32")


def random_step(g, x):
    steps, weights = zip(*((one, weight) for one, weight, accepts in STEPS if accepts(x)))
    return steps[g.rng.choice(len(steps), p=np.divide(weights, sum(weights)))](g, x)


def grow(g, take_step):
    made = take_step(g, g.pool[-1] if g.chance(0.65) else g.pick(*g.pool))
    made = made if isinstance(made, list) else [made]
    if any(y.value.size > MAX_ELEMENTS or y.rank > MAX_RANK for y in made):
        raise Unfit
    g.pool += made


def random_graph(seed):
    """One in 25 is a convolutional network, and one in eight is in half precision."""
    is_network = seed % 25 == 9
    g = Builder(seed, half=seed % 8 == 7, short=True)
    g.pool = [networks.first_input(g) if is_network else first_input(g)]
    size = 1 + g.pick(g.between(2, 6), g.between(4, 6 if is_network else 12))
    while len(g.pool) < size:
        nodes = len(g.nodes)
        try:
            grow(g, networks.random_step if is_network else random_step)
        except Unfit:
            del g.nodes[nodes:]
    read = {name for node in g.nodes for name in node["inputs"]}
    return g.case(*(x for x in g.pool[1:] if x.name not in read or g.chance(0.1)))
