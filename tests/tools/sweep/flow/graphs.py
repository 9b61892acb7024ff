"""Random graphs with branches, loops and sizes from data, among the steps of other sweeps."""

import math
from dataclasses import replace

import numpy as np

from tools.sweep import graphs, networks
from tools.sweep.case import read_by
from tools.sweep.flow import data_sizes
from tools.sweep.flow.builder import FlowBuilder, as_at
from tools.sweep.flow.interpreter import tensor_of
from tools.sweep.sizes.builder import SIZES, OpenTensor
from tools.sweep.sizes.case import OpenCase
from tools.sweep.sizes.graphs import (
    LIMITS,
    TRIES,
    any_step,
    grow,
    image_step,
    sequence_step,
    start_odd,
)
from tools.sweep.sizes.steps import demand, filled, replaced

MOST_DEPTH, MOST_STEPS = 3, 5


def after_steps(g: FlowBuilder, x: OpenTensor, step) -> OpenTensor:
    """What a few steps make of x."""
    g.pool.append(x)
    count = len(g.pool) + g.between(0, 2)
    for _ in range(TRIES // 6):
        if len(g.pool) < count:
            grow(g, step)
    return g.pool[-1]


def total(g: FlowBuilder, x: OpenTensor) -> OpenTensor:
    wide = x if x.dtype in graphs.WIDE else g.cast(x, "int32")
    return g.ReduceSum(wide, keepdims=0) if x.rank else wide


def of_kind(g: FlowBuilder, y: OpenTensor, like: OpenTensor) -> OpenTensor:
    """With the other's rank and dtype."""
    if y.rank != like.rank:
        y = g.Reshape(y, [-1] + [1] * (like.rank - 1)) if like.rank else total(g, y)
    return y if y.dtype == like.dtype else g.cast(y, like.dtype)


def of_shape(g: FlowBuilder, y: OpenTensor, like: OpenTensor) -> OpenTensor:
    """The other, changed by this one."""
    demand(like.dtype in graphs.NUMBERS)
    bounded = g.Tanh(g.cast(total(g, y), "float32")) if like.is_float else total(g, y)
    return g.Sub(g.cast(bounded, like.dtype), like)


def some_test(g: FlowBuilder, x: OpenTensor) -> OpenTensor:
    kind, extents = g.pick("input", "data", "size", "size"), [n for n in x.shape if n.is_open]
    if kind == "size" and extents:
        n = g.pick(*extents)
        return g.op(g.pick("Equal", "Greater"), n, np.int64(g.pick(0, 1, g.pick(*n.each))))
    if kind == "data":
        return g.Greater(total(g, x), 0)
    if g.chance(0.1):
        return g.Not(np.array(g.chance(0.5)))
    shape = g.pick((), (1,))
    return g.fed([np.full(shape, g.chance(0.5)) for _ in range(SIZES)])


def branch(g: FlowBuilder, x: OpenTensor) -> list[OpenTensor]:
    """A branch need be valid only at the sizes that take it."""
    test, conform = some_test(g, x), g.pick(of_kind, of_kind, of_shape)
    has_total = g.chance(0.3)

    def side(taken: bool) -> dict:
        own = [size for size, one in enumerate(test.each) if one.value.item() == taken]
        sizes = [size if size in own or not own else own[0] for size in range(SIZES)]

        def build() -> list[OpenTensor]:
            y = after_steps(g, as_at(x, sizes), flow_step)
            totals = [g.cast(total(g, y), "float32")] if has_total else []
            return [conform(g, y, as_at(x, sizes)), *totals]

        return g.subgraph([], build, sizes)

    return g.control("If", test, then_branch=side(True), else_branch=side(False))


def grown(g: FlowBuilder, y: OpenTensor, like: OpenTensor) -> OpenTensor:
    """The other, with more along an axis."""
    axis = data_sizes.some_axis(g, like)
    shape = g.Concat(
        g.Shape(like, end=axis), [g.pick(1, 1, 2)], g.Shape(like, start=axis + 1), axis=0
    )
    more = of_shape(g, y, filled(g, shape, like.dtype, 1))
    return g.Concat(*graphs.shuffled(g, like, more), axis=axis)


def loop(g: FlowBuilder, x: OpenTensor) -> list[OpenTensor]:
    """Counted, conditional or both. It carries x and a countdown, which may swap with a third."""
    trips = data_sizes.counts(g, 4)
    extents = [n for n in x.shape if n.is_open]
    most = g.pick(g.computed(trips), g.between(0, 3), *(n.lesser(5) for n in extents[:1]), None)
    left = g.fed([np.int64(n) for n in data_sizes.counts(g, 5)])
    test = g.Greater(left, 0) if most is None or g.chance(0.4) else None
    carried, conform = [x, left, g.input((), "int64")], g.pick(of_shape, of_shape, grown, of_kind)
    trip, goes_on = (g.formal([tensor_of(first)] * SIZES) for first in (np.int64(0), np.True_))
    formals = [g.formal(one.each) for one in carried]

    def build() -> list[OpenTensor]:
        state, count, other = formals
        y = after_steps(g, state, flow_step)
        counts = [g.Sub(count, 1), g.Add(other, trip)]
        if not test and g.chance(0.3):
            counts = [other, count]
        scanned = [total(g, y), *[of_shape(g, y, state)] * (conform is of_shape)]
        more = g.Greater(counts[0], 0) if test else goes_on
        return [more, conform(g, y, state), *counts, *scanned[: g.between(0, 2)]]

    body = g.subgraph([trip, goes_on, *formals], build)
    most = None if most is None else g.scalar(most)
    return g.control("Loop", most, test, *carried, body=body)[::-1]


def scan(g: FlowBuilder, x: OpenTensor) -> list[OpenTensor]:
    axis = data_sizes.some_axis(g, x)
    start = filled(g, g.vector(replaced(x.shape, axis)), x.dtype, 1) if x.rank > 1 else None
    start = start or g.input((), x.dtype)
    state, row = g.formal(start.each), g.formal(start.each)

    def build() -> list[OpenTensor]:
        demand(x.dtype in graphs.NUMBERS)
        y = g.op(g.pick("Add", "Sub", "Max"), row, state)
        changed = of_shape(g, after_steps(g, y, flow_step), y)
        return g.pick([y, changed], [changed, row], [y, total(g, changed)])

    body = g.subgraph([state, row], build)
    rank = g.tensors[body["outputs"][1]].rank + 1
    attrs = {"scan_input_axes": [axis], "scan_output_axes": [g.between(-rank, rank - 1)]}
    attrs |= {f"scan_{side}_directions": [g.pick(0, 1)] for side in ("input", "output")}
    return g.control("Scan", start, x, body=body, num_scan_inputs=1, **attrs)


def special_step(g: FlowBuilder, x: OpenTensor) -> OpenTensor | list[OpenTensor]:
    if g.depth < MOST_DEPTH and g.chance(0.5 / (1 + g.depth)):
        return g.pick(branch, branch, loop, loop, scan)(g, x)
    return g.pick(*data_sizes.STEPS)(g, x)


def flow_step(g: FlowBuilder, x: OpenTensor) -> OpenTensor | list[OpenTensor]:
    return g.pick(special_step, data_sizes.read_along_open_axis, any_step, any_step)(g, x)


def start_steady(g: FlowBuilder) -> OpenTensor:
    shape = [g.pick(*graphs.EXTENTS) for _ in range(g.pick(1, 2, 2, 3, 3, 4))]
    shape[g.between(0, len(shape) - 1)] = g.between(2, g.most_extent)
    if math.prod(shape) > g.most_elements // 8:
        return start_steady(g)
    return g.input(shape, g.pick(*graphs.NUMBERS) if g.chance(0.2) else "float32")


def start_anything(g: FlowBuilder) -> None:
    g.pool = [start_steady(g) if g.is_steady else start_odd(g)]
    grow(g, special_step)


def start_selected(g: FlowBuilder, shape: list[int], axis: int) -> None:
    x = g.input(shape)
    g.pool = [x, g.Compress(x, data_sizes.mask(g, [shape[axis]]), axis=axis)]


def start_regions(g: FlowBuilder) -> None:
    """As a detector's second stage."""
    channels = g.pick(3, *networks.CHANNELS)
    side = max(math.isqrt(g.most_elements // 16 // max(channels, 16)), 3)
    start_selected(g, [g.between(2, 5), channels, side, side + g.pick(0, 1)], 0)


def start_tokens(g: FlowBuilder) -> None:
    g.past = g.between(1, 9)
    start_selected(g, [g.pick(1, 2), g.between(2, g.most_extent), g.pick(8, 16, 24)], 1)


# How each kind starts and grows. Networks have fixed inputs.
KINDS = [(start_anything, flow_step)] * 8
KINDS[4], KINDS[6] = (start_regions, image_step), (start_tokens, sequence_step)


def random_flow_graph(seed: int, size: str = "medium") -> OpenCase:
    """Even seeds have fixed inputs, and must then run from one plan. One in nine is in half."""
    (most_elements, most_extent), (start, take_step) = LIMITS[size], KINDS[seed % len(KINDS)]
    for attempt in range(TRIES):
        g = FlowBuilder(seed * TRIES + attempt, seed % 9 == 8, seed % 2 == 0, most_elements)
        g.most_extent = most_extent
        start(g)
        if len(g.pool) > 1:
            break
    count = len(g.pool) + g.between(1, MOST_STEPS)
    for _ in range(TRIES):
        if len(g.pool) < count:
            grow(g, take_step)
    read = set().union(*(read_by(node) for node in g.nodes if node["op"] != "Shape"))
    case = g.case(*(x for x in g.pool[1:] if x.name not in read or g.chance(0.1)))
    return replace(case, pairs={})
