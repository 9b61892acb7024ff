"""Weights are packed alike whatever the rows, are held once, and are halves where they may be."""

import numpy as np
import pytest
from tools.sweep.case import Builder

from suites.kernels.test_halves import document
from suites.targets.cases import parse

TARGETS = [
    *("cpu-avx2", "cpu-avx512", "cpu-neon", "nvidia", "nvidia-orin", "generic-gpu"),
    *("mali-t860", "mali-g71", "mali-g52", "mali-g610", "mali-g720"),
    *("adreno-640", "adreno-740", "intel-gen9", "intel-xe"),
]
KINDS = ["cpu-avx2", "nvidia", "generic-gpu", "mali-g610", "adreno-640", "intel-xe"]
WIDTH, HEADS, WORDS, PLACES = 96, 3, 1000, 512
LARGE = 4096  # bytes; biases and runs of zeros are smaller


class Network:
    """A document that is only planned, and so needs no reference."""

    def __init__(self, dtype="float32"):
        self.rng, self.dtype = np.random.default_rng(0), dtype
        self.feeds, self.constants, self.steps = {}, {}, []

    def input(self, *shape, dtype=None):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = np.empty(shape, dtype or self.dtype)
        return name

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants[name] = array
        return name

    def weight(self, *shape):
        return self.constant(self.rng.random(shape, np.float32).astype(self.dtype))

    def __call__(self, op, *inputs, **attrs):
        names = [x if isinstance(x, str) else self.constant(np.int64(x)) for x in inputs]
        self.steps.append((f"t{len(self.steps)}", op, " ".join(names), attrs))
        return self.steps[-1][0]

    def linear(self, x, inputs, outputs):
        return self("Add", self("MatMul", x, self.weight(inputs, outputs)), self.weight(outputs))

    def conv(self, x, inputs, outputs, size, stride=1, group=1):
        weights = self.weight(outputs, inputs // group, size, size)
        window = {"strides": [stride] * 2, "pads": [size // 2] * 4, "group": group}
        return self("Relu", self("Conv", x, weights, self.weight(outputs), **window))

    def document(self, *outputs):
        return document(self.feeds, self.constants, self.steps, outputs)


def transformer(batch, length, past=0, rotary=False, dtype="float32"):
    """One layer of a decoder whose head is its table of words."""
    g = Network(dtype)
    words, kept = g.weight(WORDS, WIDTH), []
    x = g("Gather", words, g.input(batch, length, dtype="int64"))
    x = g("Add", x, g("Gather", g.weight(PLACES, WIDTH), np.arange(past, past + length)[None]))
    x = g("LayerNormalization", x, g.weight(WIDTH))

    def rotated(y):
        size, places = WIDTH // HEADS, g.input(length, dtype="int64")
        low, high = (g("Slice", y, [at], [at + size // 2], [3]) for at in (0, size // 2))
        parts = y, g("Concat", g("Neg", high), low, axis=3)
        return g("Add", *(g("Mul", z, g("Gather", g.weight(16, size), places)) for z in parts))

    def heads(is_kept, rotates):
        y = g("Reshape", g.linear(x, WIDTH, WIDTH), [batch, length, HEADS, -1])
        y = g("Transpose", y, perm=[0, 2, 1, 3])
        y = rotated(y) if rotates else y
        if is_kept and past:
            y = g("Concat", g.input(batch, HEADS, past, WIDTH // HEADS), y, axis=2)
        kept.extend([y] * is_kept)
        return y

    queries, keys, values = heads(False, rotary), heads(True, rotary), heads(True, False)
    scores = g("MatMul", queries, g("Transpose", keys, perm=[0, 1, 3, 2]))
    y = g("Transpose", g("MatMul", g("Softmax", scores), values), perm=[0, 2, 1, 3])
    x = g("Add", x, g.linear(g("Reshape", y, [batch, length, WIDTH]), WIDTH, WIDTH))
    x = g("Add", x, g.linear(g("Gelu", g.linear(x, WIDTH, 4 * WIDTH)), 4 * WIDTH, WIDTH))
    return g.document(g("MatMul", x, g("Transpose", words)), *kept)


def classifier(batch, side, dtype="float32"):
    """Layers that are joined at some sizes and not at others, and none for Winograd's method."""
    g = Network(dtype)
    x = g.conv(g.input(batch, 3, side, side), 3, 40, 7, stride=2)
    x = g.conv(g.conv(x, 40, 40, 5, group=40), 40, 24, 1)
    x = g.conv(g.conv(g.conv(x, 24, 148, 1), 148, 148, 3, stride=2, group=148), 148, 36, 1)
    x = g.conv(g.conv(x, 36, 70, 5), 70, 64, 3, stride=2)
    x = g.conv(g("MaxPool", x, kernel_shape=[2, 2]), 64, 200, 1)
    x = g("Flatten", g("GlobalAveragePool", x))
    return g.document(g("Gemm", x, g.weight(1000, 200), g.weight(1000), transB=1))


def layer(batch, side, inputs, outputs, size, **attrs):
    g = Network()
    return g.document(g.conv(g.input(batch, inputs, side, side), inputs, outputs, size, **attrs))


def plan(probe, graph, target, **options):
    return probe.plan(graph, target=target, offline=True, recipes=True, **options)


def recipes(result):
    return sorted((w["recipe"], w["dtype"]) for w in result["weights"] if w["bytes"] > LARGE)


def weight_bytes(result):
    return sum(weight["bytes"] for weight in result["weights"])


def source_bytes(graph):
    return sum(len(x["data"]) for x in graph["constants"] if x["dtype"].startswith("float"))


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("network", "sizes"),
    [
        (transformer, [(1, 16), (1, 1), (1, 17), (8, 200), (1, 512), (8, 1), (1, 1, 40)]),
        (transformer, [(1, 16, 0, True), (1, 1, 0, True), (1, 1, 40, True), (2, 3, 40, True)]),
        (classifier, [(1, 224), (8, 224), (1, 32), (2, 97)]),
    ],
)
def test_every_shape_has_the_same_weights(probe, network, sizes, target, half):
    first, *others = (recipes(plan(probe, network(*size), target, half=half)) for size in sizes)
    assert len(first) >= 5
    assert others == [first] * len(others)


@pytest.mark.parametrize("target", TARGETS)
def test_a_size_of_winograd_is_one_packing(probe, target):
    found = {}
    for batch, side in (1, 7), (1, 8), (1, 28), (8, 14), (8, 56):
        graph = layer(batch, side, 40, 100, 3)
        (problem,) = plan(probe, graph, target)["problems"]
        by_tile = {parse(schedule).get("tile"): schedule for schedule in problem["legal"]}
        for tile, schedule in by_tile.items():
            own = recipes(plan(probe, graph, target, schedules={problem["key"]: schedule}))
            assert found.setdefault(tile, own) == own
    assert set(found) == {None, 2, 4}


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("target", KINDS)
def test_every_listed_schedule_accepts_the_packing(probe, target, half):
    graph = classifier(1, 64)
    usual = plan(probe, graph, target, half=half)
    problems = usual["problems"] + usual["apart"]
    for turn in range(max(len(problem["legal"]) for problem in problems)):
        schedules = {p["key"]: p["legal"][turn % len(p["legal"])] for p in problems}
        tuned = plan(probe, graph, target, half=half, schedules=schedules)
        assert recipes(tuned) == recipes(usual), schedules


def test_a_stored_schedule_is_used_only_if_it_fits(probe):
    g = Network()
    graph = g.document(g("MatMul", g.input(128, 384), g.weight(384, 384)))
    (problem,) = plan(probe, graph, "cpu-avx2")["problems"]

    def taken(schedule):
        result = plan(probe, graph, "cpu-avx2", schedules={problem["key"]: schedule})
        return result["problems"][0]["schedule"]

    # Both are as version 0.1.0 stored them.
    fits = "cpu_gemm m0=4 n0=3 row_parts=1 column_parts=16 by_panel=1 by_column=1"
    other = "cpu_gemm m0=5 n0=2 row_parts=1 column_parts=24 by_panel=1 by_column=1"
    assert problem["key"] == "matmul float32 1x128x384 const:1x384x384 to 1x128x384"
    assert taken(fits) == fits != problem["schedule"]
    assert taken(other) == problem["schedule"]


def tied(how, half=False):
    g = Builder(half=half)
    table = g.weight((203, 45), terms=45)
    rows = g.Gather(table, g.feed(np.int64([0, 202, -1, 97, 31, -203, 32])))
    if how == "direct":
        return g.case(rows, g.MatMul(g.feed(g.random((3, 203), scale=0.25)), table))
    if how == "Gemm":
        return g.case(g.Gemm(rows, table, transB=1))
    return g.case(g.MatMul(rows, g.Transpose(table, perm=[1, 0])))


def tables(result):
    return [weight for weight in result["weights"] if weight["bytes"] > LARGE]


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("how", ["direct", "Transpose", "Gemm"])
def test_a_tied_table_is_held_once(probe, how, half):
    graph = tied(how).document()
    for target in TARGETS:
        assert len(tables(plan(probe, graph, target, half=half))) == 1, target


@pytest.mark.parametrize(
    ("how", "target", "half"),
    [
        ("direct", None, False),
        ("Gemm", None, True),
        ("Transpose", "nvidia", False),
        ("Gemm", "adreno-640", False),
    ],
)
def test_rows_are_read_through_the_packing(probe, how, target, half):
    tied(how, half).check(probe, target=target)


def test_a_row_in_a_tied_tables_padding_reads_as_zero(probe):
    case = tied("direct")
    feeds = case.feeds()
    next(iter(feeds.values()))[:3] = 203, -204, 1 << 40
    rows = probe.run(case.document(), feeds)["outputs"][case.outputs[0]]
    assert not rows[:3].any()
    assert rows[3:].all()


@pytest.mark.parametrize("target", TARGETS)
def test_products_of_any_rows_share_a_weight(probe, target):
    """The last also has a sibling, which a GPU would join to it."""
    g = Network()
    shared = g.weight(WIDTH, 200)
    inputs = [g.input(rows, WIDTH) for rows in (1, 7, 300)]
    outputs = [g("MatMul", x, shared) for x in inputs]
    graph = g.document(*outputs, g("MatMul", inputs[-1], g.weight(WIDTH, 200)))
    result = plan(probe, graph, target)
    assert len(tables(result)) == 2
    assert weight_bytes(result) < 1.2 * source_bytes(graph)


@pytest.mark.parametrize("target", KINDS)
def test_a_stack_of_matrices_is_not_repeated_for_a_batch(probe, target):
    def stacked(batch):
        g = Builder()
        stack = g.weight((3, 20, 30), terms=20)
        return g.case(g.MatMul(g.input((batch, 3, 5, 20)), stack))

    one, many = (recipes(plan(probe, stacked(batch).document(), target)) for batch in (1, 4))
    assert one == many != []
    if target == KINDS[0]:
        stacked(4).check(probe)


def test_a_shared_layers_siblings_are_still_joined(probe):
    g = Network()
    x, first, second = g.input(16, WIDTH), g.weight(WIDTH, WIDTH), g.weight(WIDTH, WIDTH)
    for _ in range(2):
        x = g("MatMul", g("MatMul", x, first), g("Transpose", g("MatMul", x, second)))
        x = g("MatMul", x, g.input(16, WIDTH))
    (joined,) = tables(plan(probe, g.document(x), "nvidia"))
    assert joined["bytes"] == 2 * WIDTH * WIDTH * 4


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("network", "size"), [(transformer, (1, 16)), (classifier, (1, 224))])
def test_halves_take_half_the_memory(probe, network, size, target):
    single = plan(probe, network(*size), target)
    assert weight_bytes(single) < 1.3 * source_bytes(network(*size))
    halves = plan(probe, network(*size), target, half=True)
    assert {dtype for _, dtype in recipes(halves)} == {"float16"}
    declared = plan(probe, network(*size, dtype="float16"), target)
    assert weight_bytes(declared) < 0.6 * weight_bytes(single)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [("Relu", "float16"), ("Floor", "float32"), ("Sin", "float32"), ("Softmax", "float32")],
)
@pytest.mark.parametrize("is_tied", [False, True])
def test_a_table_stays_single_where_rounding_would_show(probe, op, dtype, is_tied):
    g = Network()
    table = g.weight(WORDS, WIDTH)
    x = g(op, g("Gather", table, g.input(8, dtype="int64")))
    graph = g.document(g("Gemm", x, table if is_tied else g.weight(WORDS, WIDTH), transB=1))
    assert tables(plan(probe, graph, "cpu-avx2", half=True))[0]["dtype"] == dtype


def test_a_table_that_no_product_follows_stays_single(probe):
    g = Network()
    graph = g.document(g("Gather", g.weight(WORDS, WIDTH), g.input(8, dtype="int64")))
    assert [w["dtype"] for w in tables(plan(probe, graph, "nvidia", half=True))] == ["float32"]
