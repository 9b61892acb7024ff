"""Steps that grow a small convolutional network, with joins that odd graphs seldom reach."""

from tools.sweep import layers
from tools.sweep.case import Unfit

CHANNELS = (4, 8, 12, 16, 16, 24, 32)


def first_input(g):
    return g.input((g.pick(1, 1, 2), g.pick(3, *CHANNELS), g.between(2, 5), g.between(2, 8)))


def convolve(g, x, outputs, size, stride=1, group=1):
    window = {"pads": [size // 2] * 4, "strides": [stride] * 2}
    y = layers.convolve(g, x, "NCHW", outputs, (size, size), group, **window)
    return g.pick(lambda y: y, g.Relu, g.HardSwish, lambda y: g.Clip(y, 0.25, 6))(y)


def conv(g, x):
    return convolve(g, x, g.pick(*CHANNELS), g.pick(1, 1, 3), g.pick(1, 1, 1, 2))


def depthwise(g, x):
    return convolve(g, x, x.shape[1], g.pick(3, 3, 5), g.pick(1, 1, 2), x.shape[1])


def inverted_block(g, x):
    return convolve(g, depthwise(g, convolve(g, x, g.pick(*CHANNELS), 1)), x.shape[1], 1)


def siblings(g, x):
    size = g.pick(1, 1, 3)
    return [convolve(g, x, g.pick(*CHANNELS), size) for _ in range(g.pick(2, 3))]


def residual(g, x):
    return g.Add(x, g.pick(*(y for y in g.pool if y.shape == x.shape)))


def concat(g, x):
    fitting = [y for y in g.pool if y.shape[2:] == x.shape[2:]]
    return g.Concat(*(g.pick(*fitting) for _ in range(g.pick(1, 2))), x, axis=1)


def split(g, x):
    if x.shape[1] % 2:
        raise Unfit
    return g.Split(x, [x.shape[1] // 2] * 2, axis=1)


def shuffle(g, x):
    if x.shape[1] % 2:
        raise Unfit
    halves = g.Reshape(x, [x.shape[0], 2, -1, *x.shape[2:]])
    return g.Reshape(g.Transpose(halves, perm=[0, 2, 1, 3, 4]), x.shape)


def squeeze_and_excite(g, x):
    squeezed = convolve(g, g.GlobalAveragePool(x), g.pick(4, 6, 8), 1)
    return g.Mul(x, g.Sigmoid(convolve(g, squeezed, x.shape[1], 1)))


def pool(g, x):
    return layers.pool(g, x, "NCHW")


def upsample(g, x):
    if g.chance(0.3):
        return layers.conv_transpose(g, x, "NCHW", g.pick(*CHANNELS))
    if x.shape[1] % 4 == 0 and g.chance(0.4):
        return g.DepthToSpace(x, blocksize=2, mode="CRD")
    mode, how = g.pick(("nearest", "asymmetric"), ("linear", "half_pixel"))
    sizes = [*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3]]
    attrs = {"mode": mode, "coordinate_transformation_mode": how, "nearest_mode": "floor"}
    return g.Resize(x, None, None, sizes, **attrs)


def pad(g, x):
    pads = [0, 0, g.between(0, 1), g.between(0, 1), 0, 0, 1, 1]
    return conv(g, g.Pad(x, pads, mode=g.pick("constant", "edge")))


def token_mixer(g, x):
    """Channels last for a layer norm and a product, as ConvNeXt has it."""
    depth, y = x.shape[1], g.Transpose(x, perm=[0, 2, 3, 1])
    y = g.LayerNormalization(y, g.weight((depth,)), g.weight((depth,)))
    return g.Transpose(g.MatMul(y, g.weight((depth, depth), terms=depth)), perm=[0, 3, 1, 2])


STEPS = [conv, conv, conv, depthwise, inverted_block, siblings, residual, concat, concat, split]
STEPS += [shuffle, squeeze_and_excite, pool, pool, upsample, pad, token_mixer]


def random_step(g, x):
    return g.pick(*STEPS)(g, x)
