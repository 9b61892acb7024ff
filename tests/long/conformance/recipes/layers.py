"""The operators of ordinary networks."""

import numpy as np
from tools import reference

from .draw import ints, recipe


@recipe("Abs Neg Sign Floor Ceil Round Exp Reciprocal Erf Sin Cos Tanh Sigmoid Relu LeakyRelu Elu")
@recipe("Selu Softplus Softsign HardSigmoid HardSwish Mish Gelu Not Identity Dropout Size Log Sqrt")
@recipe("Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Celu ThresholdedRelu Shrink Swish")
@recipe("BitwiseNot")
def unary(d):
    names = "alpha", "beta", "gamma", "bias", "lambd"
    settings = {name: d.maybe(d.pick(0.25, 1.5)) for name in names}
    x = d.tensor(d.shape(), positive=d.op in ("Log", "Sqrt"))
    return [x], {**settings, "approximate": d.pick("none", "tanh")}


@recipe("IsNaN IsInf")
def special(d):
    x = d.rng.choice([1, np.nan, np.inf, -np.inf], d.shape(1)).astype(d.dtype)
    return [x], {"detect_negative": d.int(0, 1), "detect_positive": d.int(0, 1)}


@recipe("Add Sub Mul Div Mod Equal Less LessOrEqual Greater GreaterOrEqual And Or Xor PRelu")
@recipe("BitwiseAnd BitwiseOr BitwiseXor BitShift")
def binary(d):
    shape = d.shape()
    a, b = d.tensor(shape), d.tensor(d.narrowed(shape))
    if d.op in ("Div", "Mod"):
        b = np.where(b == 0, 1, b).astype(d.dtype)
    if d.op == "BitShift":
        return [a, b], {"direction": d.pick("LEFT", "RIGHT")}
    return [a, b], {"fmod": 1 if a.dtype.kind == "f" and d.opset < 28 else d.int(0, 1)}


@recipe("Pow")
def power(d):
    shape = d.shape()
    dtype = d.pick("float32", "int32", "int64") if d.opset >= 12 else d.dtype
    return [d.tensor(shape), np.array(d.rng.integers(0, 4, d.narrowed(shape)), dtype)], {}


@recipe("Min Max Sum Mean")
def variadic(d):
    shape = d.shape()
    others = [d.narrowed(shape) if d.opset >= 8 else shape for _ in range(d.int(0, 3))]
    return [d.tensor(each) for each in [shape, *others]], {}


@recipe("Clip")
def clip(d):
    if d.opset < 11:
        return [d.tensor(d.shape())], {"min": d.maybe(-0.5), "max": d.maybe(1.0)}
    return [d.tensor(d.shape()), d.maybe(d.tensor([])), d.maybe(d.tensor([]))], {}


@recipe("Where")
def where(d):
    shape = d.shape()
    return [d.tensor(d.narrowed(shape), bool), d.tensor(shape), d.tensor(d.narrowed(shape))], {}


@recipe("Cast CastLike")
def cast(d):
    codes = {1: "float32", 2: "uint8", 3: "int8", 5: "int16", 6: "int32", 7: "int64", 9: "bool"}
    codes |= {4: "uint16", 11: "float64", 12: "uint32"}
    to = d.pick(*codes)
    x = d.tensor(d.shape(), positive=codes[to].startswith("u"))
    return [x] if d.op == "Cast" else [x, d.tensor([2], codes[to])], {"to": to}


@recipe("QuantizeLinear DequantizeLinear")
def quantise(d):
    shape = d.shape(1)
    axis = d.axis(len(shape))
    each = d.pick([], [shape[axis]]) if d.opset >= 13 else []
    block = d.maybe(d.int(2, 3)) if d.opset >= 21 else None
    if block:
        shape[axis] += block
        each = list(shape)
        each[axis] = -(-shape[axis] // block)
    quantises = d.op == "QuantizeLinear"
    like_x = quantises and d.opset >= 19 and (d.opset < 23 or d.dtype != "int32")
    scale = np.array(2.0 ** d.rng.integers(-6, 2, each), d.dtype if like_x else "float32")
    scale = np.where(scale == 0, 1, scale).astype(scale.dtype)
    target = d.pick("int8", "uint8", *(("int16", "uint16") if d.opset >= 21 else ()))
    zero = d.tensor(each, target if quantises else d.dtype)
    return [d.tensor(shape), scale, None if zero.dtype == "int32" else d.maybe(zero)], {
        "axis": axis,
        "block_size": block,
    }


@recipe("BatchNormalization InstanceNormalization GroupNormalization")
def channel_norm(d):
    groups = d.int(1, 3)
    shape = [d.int(1, 2), groups * d.int(1, 3), *d.ints(5, 7, d.int(1, 3))]
    count = groups if d.op == "GroupNormalization" and d.opset < 21 else shape[1]
    parameters = [d.tensor([count], positive=i == 3) for i in range(len(d.schema.inputs) - 1)]
    return [d.tensor(shape), *parameters], {"epsilon": d.maybe(0.01), "num_groups": groups}


@recipe("LayerNormalization RMSNormalization")
def row_norm(d):
    shape = [*d.shape(0, 3), d.int(3, 9)]
    axis = d.axis(len(shape))
    bias = [d.maybe(d.tensor(shape[axis:]))] * (d.op == "LayerNormalization")
    return [d.tensor(shape), d.tensor(shape[axis:]), *bias], {
        "axis": axis,
        "epsilon": d.maybe(0.01),
    }


@recipe("LpNormalization MeanVarianceNormalization")
def plain_norm(d):
    settings = {"axis": d.maybe(d.int(-4, 3)), "p": d.maybe(d.int(1, 2)), "epsilon": d.maybe(0.1)}
    axes = sorted(axis % 4 for axis in d.axes(4))
    return [d.tensor(d.ints(3, 5, 4))], {**settings, "axes": d.maybe(axes)}


@recipe("LRN")
def local_norm(d):
    settings = {name: d.maybe(d.pick(0.5, 1.5)) for name in ("alpha", "beta", "bias")}
    x = d.tensor([d.int(1, 2), d.int(1, 20), *d.ints(1, 4, 2)])
    return [x], {**settings, "size": d.pick(1, 3, 5, 15)}


def window(d, rank, kernel):
    settings = {"strides": d.maybe(d.ints(1, 3, rank)), "kernel_shape": kernel}
    if d.int(0, 2):
        pads = [d.int(0, extent - 1) for extent in kernel * 2]
        return {**settings, "pads": d.maybe(pads), "dilations": d.maybe(d.ints(1, 2, rank))}
    # ONNX Runtime does not keep to the specification where SAME would need negative padding.
    settings["strides"] = [d.int(1, extent) for extent in kernel]
    return {**settings, "auto_pad": d.pick("SAME_UPPER", "SAME_LOWER", "VALID")}


@recipe("Conv ConvTranspose")
def convolution(d):
    rank, groups, ins, outs = d.ints(1, 3, 4)
    kernel = d.ints(1, 4, rank)
    settings = {**window(d, rank, kernel), "group": groups}
    filters = [groups * outs, ins] if d.op != "ConvTranspose" else [groups * ins, outs]
    if "pads" in settings and settings["strides"]:
        settings["output_padding"] = d.maybe([d.int(0, s - 1) for s in settings["strides"]])
    x = d.tensor([d.int(1, 2), groups * ins, *d.ints(7, 10, rank)])
    return [x, d.tensor(filters + kernel), d.maybe(d.tensor([groups * outs]))], settings


@recipe("com.microsoft.FusedConv")
def fused_convolution(d):
    (x, w, b), settings = convolution(d)
    known = {"Relu": None, "Tanh": None, "Sigmoid": None, "LeakyRelu": [0.3]}
    known |= {"Clip": [-1.0, 6.0], "HardSigmoid": [0.1, 0.4], None: None}
    activation = d.pick(*known)
    given = {name: value for name, value in settings.items() if value}
    given = {name: given[name] for name in given.keys() - {"kernel_shape", "output_padding"}}
    shape = reference.apply("Conv", [x, w], given)[0].shape
    settings |= {"activation": activation, "activation_params": known[activation]}
    return [x / 8, w, b, d.maybe(d.tensor(shape))], settings


@recipe("MaxUnpool")
def unpool(d):
    rank = d.int(1, 3)
    x, kernel, strides = d.tensor(d.ints(2, 4, 2 + rank)), d.ints(2, 3, rank), d.ints(1, 3, rank)
    pads = d.maybe(d.ints(0, 1, rank) + [0] * rank)
    rows = zip(x.shape[2:], strides, kernel, pads or [0] * rank)
    shape = [*x.shape[:2], *((n - 1) * stride + size - pad for n, stride, size, pad in rows)]
    wanted = d.maybe([*shape[:-1], shape[-1] + d.int(0, 1)])
    chosen = d.rng.choice(np.prod(wanted or shape), x.shape, replace=False)
    settings = {"kernel_shape": kernel, "strides": strides, "pads": pads, "output_shape": wanted}
    return [x, ints(chosen)], settings


@recipe("MaxPool AveragePool LpPool")
def pool(d):
    rank = d.int(1, 3)
    d.outputs = d.int(1, len(d.schema.outputs))
    settings = {**window(d, rank, d.ints(1, 4, rank)), "count_include_pad": d.int(0, 1)}
    settings["ceil_mode"] = d.int(0, 1) if "pads" in settings else None
    settings |= {"storage_order": d.int(0, 1), "p": d.maybe(d.int(1, 4))}
    return [d.tensor([*d.ints(1, 3, 2), *d.ints(7, 10, rank)])], settings


@recipe("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def global_pool(d):
    return [d.tensor(d.shape(3, 5))], {"p": d.maybe(d.int(1, 4))}


@recipe("MatMul")
def matmul(d):
    batch, (m, k, n) = d.shape(0, 3), d.ints(1, 6, 3)
    a, b = d.narrowed(batch) + [m, k], d.narrowed(batch) + [k, n]
    return [d.tensor(d.pick(a, a, [k])), d.tensor(d.pick(b, b, [k]))], {}


@recipe("Gemm")
def gemm(d):
    (m, k, n), (flip_a, flip_b) = d.ints(1, 6, 3), d.ints(0, 1, 2)
    a, b = d.tensor([k, m] if flip_a else [m, k]), d.tensor([n, k] if flip_b else [k, n])
    c = d.tensor(d.narrowed([m, n]))
    scales = {
        name: d.pick(None, 2.0, 0.5 if a.dtype.kind == "f" else 3.0) for name in ("alpha", "beta")
    }
    return [a, b, c if d.opset < 11 else d.maybe(c)], {"transA": flip_a, "transB": flip_b, **scales}


@recipe("LSTM GRU RNN")
def recurrent(d):
    steps, batch, features, hidden = d.ints(1, 4, 4)
    direction, is_lstm = d.pick("forward", "reverse", "bidirectional"), d.op == "LSTM"
    sides, rows = 1 + (direction == "bidirectional"), {"RNN": 1, "GRU": 3, "LSTM": 4}[d.op] * hidden
    shapes = [[steps, batch, features], [sides, rows, features], [sides, rows, hidden]]
    inputs = [d.tensor(shape) / 4 for shape in shapes]
    inputs.append(d.maybe(d.tensor([sides, 2 * rows]) / 4))
    inputs.append(d.maybe(np.array(d.ints(0, steps, batch), np.int32)))
    inputs += [d.maybe(d.tensor([sides, batch, hidden]) / 4) for _ in range(1 + is_lstm)]
    inputs += [d.maybe(d.tensor([sides, 3 * hidden]) / 4)] * is_lstm
    settings = {"hidden_size": hidden, "direction": direction, "clip": d.maybe(0.7)}
    settings |= {"input_forget": d.int(0, 1), "linear_before_reset": d.int(0, 1)}
    if d.int(0, 1):
        kinds = [
            "Sigmoid",
            "Tanh",
            "Relu",
            "Affine",
            "LeakyRelu",
            "ScaledTanh",
            "HardSigmoid",
            "Elu",
            "Softsign",
        ]
        settings["activations"] = [
            d.pick(*kinds) for _ in range({"RNN": 1, "GRU": 2, "LSTM": 3}[d.op] * sides)
        ]
        settings |= {"activation_alpha": [0.3, 0.5, 0.7] * 2, "activation_beta": [0.6, 0.4] * 3}
    return inputs, settings


@recipe("ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare")
@recipe("ReduceLogSumExp ArgMax ArgMin Softmax LogSoftmax Flatten ReduceLogSum Hardmax")
def reduction(d):
    shape = d.ints(1, 2, d.int(1, 3)) if d.op == "ReduceProd" else d.shape(1)
    settings = {"axes": d.maybe(d.axes(len(shape))), "axis": d.axis(len(shape))}
    flags = "keepdims", "noop_with_empty_axes", "select_last_index"
    x = d.tensor(shape, positive=d.op == "ReduceLogSum")
    return [x], {**settings, **{flag: d.maybe(d.int(0, 1)) for flag in flags}}


@recipe("CumSum")
def cumsum(d):
    shape = d.shape(1)
    settings = {"axis": d.axis(len(shape)), "exclusive": d.int(0, 1), "reverse": d.int(0, 1)}
    return [d.tensor(shape)], settings


@recipe("TopK")
def topk(d):
    shape = d.shape(1)
    axis = d.axis(len(shape))
    k = d.int(1, shape[axis])
    return [d.tensor(shape)], {"k": k, "K": [k], "axis": axis, "largest": d.int(0, 1)}


@recipe("Reshape")
def reshape(d):
    shape = d.shape(1)
    target = [int(extent) for extent in d.rng.permutation(shape)]
    target = [d.pick(new, 0) if new == old else new for new, old in zip(target, shape)]
    target[d.int(0, len(shape) - 1)] = -1
    return [d.tensor(shape)], {"shape": target}


@recipe("Squeeze Unsqueeze")
def squeeze(d):
    shape = d.shape(1)
    axes = d.axes(len(shape))
    for axis in axes:
        shape[axis] = 1
    x = d.tensor(shape)
    if d.op == "Squeeze":
        return [x], {"axes": d.maybe(axes)}
    return [x.squeeze(tuple(axes))], {"axes": axes}


@recipe("Transpose Shape Trilu")
def whole(d):
    shape = d.shape(2)
    settings = {"perm": d.maybe(d.rng.permutation(len(shape)).tolist()), "upper": d.int(0, 1)}
    settings |= {name: d.maybe(d.int(-5, 5)) for name in ("start", "end", "k")}
    return [d.tensor(shape)], settings


@recipe("Concat Split")
def parts(d):
    shape, sizes = d.shape(1), d.ints(0, 3, d.int(1, 3))
    axis, sizes[0] = d.axis(len(shape)), sizes[0] + 1
    shape[axis] = sum(sizes)
    x = d.tensor(shape)
    inputs = np.split(x, np.cumsum(sizes)[:-1], axis) if d.op == "Concat" else [x]
    d.outputs = len(sizes) if d.op == "Split" else 1
    return inputs, {"axis": axis, "split": sizes}


@recipe("Slice")
def cut(d):
    shape = d.shape(1)
    axes = d.axes(len(shape))
    settings = {
        name: [d.pick(d.int(-6, 6), d.int(-6, 6), -(2**63)) for _ in axes]
        for name in ("starts", "ends")
    }
    steps = d.maybe([d.pick(1, 2, 3, -1, -2) for _ in axes])
    return [d.tensor(shape)], {**settings, "axes": axes, "steps": steps}


@recipe("Pad")
def pad(d):
    shape = d.ints(5, 7, d.int(1, 3))
    axes = d.maybe(d.axes(len(shape))) if d.opset >= 18 else None
    mode = d.pick("constant", "reflect", "edge", "wrap" if d.opset >= 19 else "edge")
    pads = d.ints(-1 if mode == "constant" else 0, 3, 2 * len(axes or shape))
    inputs = [d.tensor(shape), None, d.maybe(d.tensor([]))][: 3 if d.opset >= 11 else 1]
    return inputs, {"mode": mode, "pads": pads, "axes": axes, "value": 1.5}


@recipe("Expand Tile")
def repeat(d):
    shape = d.shape(1)
    x = d.tensor(d.narrowed(shape) if d.op == "Expand" else shape)
    return [x], {"shape": d.narrowed(shape), "repeats": d.ints(1, 3, len(shape))}


def indices(d, extent, shape):
    return ints(d.rng.integers(-extent if d.opset >= 11 else 0, extent, shape))


@recipe("Gather GatherElements")
def gather(d):
    shape = d.shape(1)
    axis = d.axis(len(shape))
    picked = d.shape(0, 2)
    if d.op == "GatherElements":
        picked = list(shape)
        picked[axis] = d.int(1, 6)
    chosen = indices(d, shape[axis], picked).astype(d.pick("int32", "int64"))
    return [d.tensor(shape), chosen], {"axis": axis}


@recipe("GatherND")
def gather_nd(d):
    shape = d.shape(1)
    batch = d.int(0, len(shape) - 1) if d.opset >= 12 else 0
    outer = shape[:batch] + d.shape(1, 2)
    columns = [indices(d, n, outer) for n in shape[batch : d.int(batch + 1, len(shape))]]
    return [d.tensor(shape), np.stack(columns, -1)], {"batch_dims": batch}


@recipe("ScatterND")
def scatter_nd(d):
    shape = d.shape(1)
    depth = d.int(1, len(shape))
    known = {11: 1, 13: 1, 16: 3, 18: 5}.get(d.opset, 5 + (d.dtype != "bool"))
    reduction = d.pick(*["none", "add", "mul", "max", "min", "mean"][:known])
    rows = np.prod(shape[:depth])
    chosen = d.rng.choice(rows, d.int(1, min(rows, 4)), replace=reduction != "none")
    places = ints(np.stack(np.unravel_index(chosen, shape[:depth]), -1))
    places -= ints(shape[:depth]) * d.int(0, 1)
    updates = d.tensor([len(chosen), *shape[depth:]])
    return [d.tensor(shape), places, updates], {"reduction": reduction}


@recipe("ScatterElements")
def scatter_elements(d):
    shape = d.shape(1)
    axis = d.axis(len(shape))
    known = {11: 1, 13: 1, 16: 3, 18: 5}.get(d.opset, 5 + (d.dtype != "bool"))
    reduction = d.pick(*["none", "add", "mul", "max", "min", "mean"][:known])
    picked = [d.int(1, extent) for extent in shape]
    chosen = indices(d, shape[axis], picked)
    if reduction == "none":
        chosen = d.rng.random(picked).argsort(axis) - shape[axis] * d.int(0, 1)
    inputs = [d.tensor(shape), chosen.astype(d.pick("int32", "int64")), d.tensor(picked)]
    return inputs, {"axis": axis, "reduction": reduction}


@recipe("TensorScatter")
def tensor_scatter(d):
    shape, mode = d.shape(2), d.pick("linear", "circular")
    axis = d.int(1, len(shape) - 1)
    length = d.int(1, shape[axis])
    starts = d.ints(0, 12 if mode == "circular" else shape[axis] - length, shape[0])
    update = d.tensor([*shape[:axis], length, *shape[axis + 1 :]])
    settings = {"axis": axis - len(shape) * d.int(0, 1), "mode": mode}
    return [d.tensor(shape), update, d.maybe(ints(starts))], settings


@recipe("OneHot")
def one_hot(d):
    shape, dtype = d.shape(1, 3), d.pick("int64", "int32", "float32")
    chosen = d.rng.integers(-8 if d.opset >= 11 else 0, 8, shape).astype(dtype)
    depth = np.array(d.int(1, 6), dtype)
    return [chosen, depth, d.tensor([2])], {"axis": d.maybe(d.int(-len(shape) - 1, len(shape)))}


@recipe("EyeLike")
def eye(d):
    return [d.tensor(d.shape(2, 2))], {
        "k": d.maybe(d.int(-5, 5)),
        "dtype": d.maybe(d.pick(1, 6, 7)),
    }


@recipe("ReverseSequence")
def reverse_sequence(d):
    shape, batch = d.shape(2), d.int(0, 1)
    lengths = ints(d.ints(1, shape[1 - batch], shape[batch]))
    return [d.tensor(shape), lengths], {"batch_axis": batch, "time_axis": 1 - batch}


@recipe("DepthToSpace SpaceToDepth")
def blocks(d):
    block, (n, c, h, w) = d.int(1, 3), d.ints(1, 3, 4)
    shape = [n, c * block**2, h, w] if d.op == "DepthToSpace" else [n, c, h * block, w * block]
    return [d.tensor(shape)], {"blocksize": block, "mode": d.pick("DCR", "CRD")}


@recipe("Range")
def steps(d):
    delta = d.tensor([], positive=True) * d.pick(1, -1)
    return [d.tensor([]), d.tensor([]), np.array(delta, d.dtype)], {}


@recipe("Constant ConstantOfShape")
def constant(d):
    if d.op == "Constant":
        return [], {"value": d.tensor(d.shape())}
    return [ints(d.shape())], {"value": d.maybe(d.tensor([1]))}
