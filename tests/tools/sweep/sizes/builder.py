"""Builds one graph at several sizes at once. It need be valid at those sizes only."""

import functools
import operator
import warnings
from dataclasses import dataclass

import numpy as np

from tools.reference.windows import window_axes
from tools.sweep.case import Builder, Tensor, Unfit
from tools.sweep.sizes.case import OpenCase

SIZES = 7


def arithmetic(function, op, swapped=False):
    def combine(a, b):
        if not isinstance(b, int):
            return NotImplemented
        a, b = (extent(b), a) if swapped else (a, extent(b))
        if op in ("Div", "Mod") and 0 in b.each:
            raise Unfit
        return Extent(map(function, a.each, b.each), lambda g: g.op(op, *map(g.scalar, (a, b))))

    return combine


class Extent(int):
    """A number that may differ from size to size, and that `compute` adds to a graph.

    It orders as its first value does, and equals only what is the same at every size. So the steps
    of fixed graphs work on it unchanged, and write shape arithmetic where they would write numbers.
    """

    def __new__(cls, each, compute=None):
        each = tuple(map(int, each))
        self = super().__new__(cls, each[0])
        self.each, self.compute, self.is_open = each, compute, len(set(each)) > 1
        self.name = "n" + "_".join(map(str, each))
        return self

    def __eq__(self, other):
        return isinstance(other, int) and self.each == extent(other).each

    def __ne__(self, other):
        return not self == other

    def __hash__(self):
        return int.__hash__(self)

    def __repr__(self):
        return self.name if self.is_open else int.__repr__(self)

    __add__, __radd__ = (arithmetic(operator.add, "Add", swap) for swap in (False, True))
    __sub__, __rsub__ = (arithmetic(operator.sub, "Sub", swap) for swap in (False, True))
    __mul__, __rmul__ = (arithmetic(operator.mul, "Mul", swap) for swap in (False, True))
    __floordiv__ = arithmetic(operator.floordiv, "Div")
    __mod__ = arithmetic(operator.mod, "Mod")
    lesser, greater = arithmetic(min, "Min"), arithmetic(max, "Max")


def extent(n):
    return n if isinstance(n, Extent) else Extent([n] * SIZES)


def is_open(n):
    return isinstance(n, Extent) and n.is_open


def plain(value):
    """An attribute, with no Extent left in it."""
    if isinstance(value, (list, tuple)):
        return [plain(one) for one in value]
    if is_open(value):
        raise Unfit
    return int(value) if isinstance(value, Extent) else value


@dataclass(frozen=True, eq=False)
class OpenTensor(Tensor):
    """Its `value` is the largest of `each`, the tensor at each size."""

    each: tuple = ()
    is_named: bool = True  # whether its open dimensions are declared by name, or as -1

    @functools.cached_property
    def shape(self):
        rows = enumerate(zip(*(x.shape for x in self.each)))
        return tuple(Extent(row, lambda g, axis=axis: g.measure(self, axis)) for axis, row in rows)

    def declaration(self):
        shape = [(n.name if self.is_named else -1) if n.is_open else int(n) for n in self.shape]
        return super().declaration() | {"shape": shape}


def window_fits(op, x, w=None, *_, layout="NCHW", **attrs):
    x = np.moveaxis(x, -1, 1) if layout == "NHWC" else x
    window = {
        key: attrs[key] for key in attrs.keys() & {"strides", "dilations", "pads", "auto_pad"}
    }
    axes = window_axes(x, attrs.get("kernel_shape") or w.shape[2:], **window)
    if op == "ConvTranspose":
        return all(
            a.extent and (a.extent - 1) * a.stride + a.span > a.before + a.after for a in axes
        )
    return all(a.extent and a.span <= a.extent + a.before + a.after for a in axes)


def norm_fits(x, *parameters, layout="NCHW", **_):
    return all(len(one) == x.shape[-1 if layout == "NHWC" else 1] for one in parameters)


def padding_fits(x, pads, *_, mode="constant"):
    room = {"constant": np.inf, "edge": np.inf, "reflect": -1, "wrap": 0}[mode]
    pairs = zip(x.shape, pads[: x.ndim], pads[x.ndim :])
    return all(max(a, b) <= max(n + room, 0) and min(a, 0) + min(b, 0) >= -n for n, a, b in pairs)


def slice_is_plain(x, starts, _ends, axes, steps=()):
    """Python and ONNX differ on a backward slice that starts before the first element."""
    return all(
        step > 0 or start >= -x.shape[axis] for start, axis, step in zip(starts, axes, steps)
    )


# What ONNX demands, and the reference does not.
DEMANDS = {
    **{
        op: functools.partial(window_fits, op)
        for op in ("Conv", "ConvTranspose", "MaxPool", "AveragePool")
    },
    **dict.fromkeys(
        ("BatchNormalization", "InstanceNormalization", "GroupNormalization"), norm_fits
    ),
    "Pad": padding_fits,
    "Slice": slice_is_plain,
    "Split": lambda x, sizes, axis=0: min(sizes) >= 0 and sum(sizes) == x.shape[axis],
    "TopK": lambda x, k, axis=-1, **_: 0 <= k[0] <= x.shape[axis],
    "Reshape": lambda x, shape, **_: min(shape, default=0) >= -1,
    "Gemm": lambda a, b, c=0, **_: np.ndim(c) < 2,
    "GatherElements": lambda x, places, axis: (
        np.delete(x.shape, axis).tolist() == np.delete(places.shape, axis).tolist()
    ),
}


class SizeBuilder(Builder):
    """Builds the graph at one of its sizes."""

    def op(self, op, *inputs, **attrs):
        values = [x and x.value for x in inputs]
        if op in DEMANDS and not DEMANDS[op](*values, **attrs):
            raise Unfit
        if op in ("Gather", "GatherElements") and inputs[1].name in self.constants:
            n = inputs[0].shape[attrs.get("axis", 0)]
            if np.any((values[1] >= n) | (values[1] < -n)):
                raise Unfit
        return super().op(op, *inputs, **attrs)

    def _result(self, op, inputs, attrs, value, carried):
        if op == "ConstantOfShape":
            return self._add("t", attrs["value"]["dtype"], value)
        return super()._result(op, inputs, attrs, value, carried)


class OpenBuilder(Builder):
    """What fails at any size is unfit. An Extent among the inputs is computed in the graph."""

    def __init__(self, seed, half):
        super().__init__(seed, half, short=True)
        self.each = [SizeBuilder([seed, size], half, short=True) for size in range(SIZES)]
        for one in self.each:
            one.constants = self.constants
        self.wanted, self.pairs = [], {}  # outputs that other nodes read; those that are state

    def _join(self, each):
        first = each[0]
        if len({x.rank for x in each}) > 1:
            raise Unfit
        largest = max((x.value for x in each), key=np.size)
        fields = {"each": tuple(each), "is_named": self.chance(0.85)}
        x = OpenTensor(first.name, first.dtype, largest, max(x.error for x in each), **fields)
        self.tensors[x.name] = x
        return x

    def _at_each_size(self, add):
        """Keeps the builders in step, since they name tensors by number."""
        count = len(self.each[0].tensors)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)  # of means of nothing
                return [add(one, size) for size, one in enumerate(self.each)]
        except (Unfit, ValueError, IndexError):
            for one in self.each:
                while len(one.tensors) > count:
                    one.tensors.popitem()
            raise Unfit from None

    def given(self, make, *extents):
        """An input that is `make(builder, *extents)` at each size."""

        def add(one, size):
            return one.feed(make(one, *(extent(n).each[size] for n in extents)))

        return self._join(self._at_each_size(add))

    def feed(self, array):
        return self.given(lambda _: array)

    def constant(self, array):
        return self._join([one.constant(array) for one in self.each])

    def input(self, shape, dtype="float32", scale=1.0):
        return self.given(lambda one, *dims: one.random(dims, dtype, scale), *shape)

    def weight(self, shape, dtype="float32", terms=1):
        if any(map(is_open, shape)):
            return self.input(shape, dtype, max(*extent(terms).each, 1) ** -0.5)
        return super().weight(shape, dtype, terms)

    def measure(self, x, axis):
        """One dimension, in the ways in which exporters take it."""
        if self.chance(0.7):
            return self.Gather(self.Shape(x), np.int64(self.pick(axis, axis - x.rank)), axis=0)
        if self.chance(0.5):
            return self.Squeeze(self.Shape(x, start=axis, end=axis + 1), [0])
        return self.Squeeze(self.Slice(self.Shape(x), [axis], [axis + 1], [0]), [0])

    def scalar(self, n):
        if not is_open(n):
            return self.constant(np.array(int(n), np.int64))
        if not n.compute:
            raise Unfit
        return n.compute(self)

    def vector(self, numbers):
        if not any(map(is_open, numbers)):
            return self.constant(np.array(plain(numbers), np.int64))
        parts = [self.Unsqueeze(self.scalar(n), [0]) if is_open(n) else [n] for n in numbers]
        return self.Concat(*parts, axis=0)

    def _operand(self, x, dtype):
        if isinstance(x, (list, tuple)):
            return self.vector(x)
        return self.scalar(x) if isinstance(x, Extent) else super()._operand(x, dtype)

    def op(self, op, *inputs, **attrs):
        dtype = next((x.dtype for x in inputs[op == "Where" :] if isinstance(x, Tensor)), "int64")
        inputs = [self._operand(x, dtype) for x in inputs]
        attrs = {key: plain(value) for key, value in attrs.items()}
        made = self._at_each_size(
            lambda one, size: one.op(op, *(x and x.each[size] for x in inputs), **attrs)
        )
        is_list = isinstance(made[0], list)
        outputs = [self._join(each) for each in (zip(*made) if is_list else [made])]
        self.nodes.append(self.each[0].nodes[-1])
        return outputs if is_list else outputs[0]

    def case(self, *outputs):
        fixed = super().case(*outputs, *self.wanted)
        sizes = {size: self.each[size].tensors for size in self.rng.permutation(SIZES).tolist()}
        return OpenCase(**vars(fixed), sizes=sizes, pairs=self.pairs, is_guided=self.chance(0.5))
