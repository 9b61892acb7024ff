"""Sorts, scans, scatters and sums too long for one work-group: their results and their grids."""

import json
import subprocess

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from tools.support.daemon import BUILD
from tools.sweep.probe import Probe

TARGETS = [None, "nvidia", "mali-g610"]
DTYPES = [
    "float32",
    "float16",
    "float64",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
]
RANDOM = np.random.default_rng


class Graph:
    """Nodes side by side, so that one compile serves them all."""

    def __init__(self):
        self.feeds, self.expected = {}, {}
        self.document = {"inputs": [], "constants": [], "nodes": [], "outputs": []}

    def tensor(self, value):
        """An array is fed, and a number or a list is a constant."""
        name = f"x{len(self.document['inputs'])}_{len(self.document['constants'])}"
        array = np.asarray(value)
        declared = {"name": name, "dtype": array.dtype.name, "shape": array.shape}
        if array is value:
            self.document["inputs"].append(declared)
            self.feeds[name] = array
        else:
            self.document["constants"].append(declared | {"data": array.ravel().tolist()})
        return name

    def node(self, op, inputs, count=1, **attrs):
        names = [f"y{len(self.document['outputs']) + i}" for i in range(count)]
        inputs = list(map(self.tensor, inputs))
        self.document["nodes"].append(
            {"op": op, "inputs": inputs, "outputs": names, "attrs": attrs}
        )
        self.document["outputs"] += names
        return names

    def expect(self, op, inputs, *results, rtol=0, **attrs):
        for name, result in zip(self.node(op, inputs, len(results), **attrs), results):
            self.expected[name] = result, rtol

    def check(self, probe, **options):
        shapes = {name: np.shape(expected) for name, (expected, _) in self.expected.items()}
        result = probe.run(self.document, self.feeds, results=shapes, **options)
        for name, (expected, rtol) in self.expected.items():
            if rtol:
                np.testing.assert_allclose(result["outputs"][name], expected, rtol, err_msg=name)
            else:
                np.testing.assert_array_equal(result["outputs"][name], expected, name)
        return result


def awkward_values(shape, dtype):
    """Many ties, and both ends of the dtype."""
    x = RANDOM(0).integers(-300, 300, shape).astype(dtype)
    if x.dtype.kind == "f":
        special = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, np.finfo(dtype).tiny]
    else:
        special = [np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max - 1]
    x.flat[::7] = RANDOM(1).choice(np.array(special, dtype), x.flat[::7].size)
    return x


def add_top_k(graph, x, k, largest):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    best = np.argsort(-ranks if largest else ranks, 1, kind="stable")[:, :k]
    graph.expect("TopK", [x, [k]], np.take_along_axis(x, best, 1), best, axis=1, largest=largest)


def add_scatter(graph, rows, count, reduction):
    """Sums and products round differently in any other order."""
    places = RANDOM(0).integers(0, rows, (count, 1))
    data, updates = (RANDOM(1).uniform(0.99, 1.01, (n, 2)).astype("f4") for n in (rows, count))
    y = data.copy()
    if reduction == "none":
        for place, update in zip(places[:, 0], updates):
            y[place] = update
    else:
        {"add": np.add, "mul": np.multiply}[reduction].at(y, places[:, 0], updates)
    graph.expect("ScatterND", [data, places, updates], y, reduction=reduction)


@pytest.mark.parametrize("target", TARGETS[:2])
def test_sort_keeps_ties_and_nans_in_order(probe, target):
    graph = Graph()
    add_top_k(graph, awkward_values((1, 20011), "float32"), 20011, largest=1)
    add_top_k(graph, awkward_values((2, 18001, 2), "int64"), 5000, largest=0)
    add_top_k(graph, awkward_values((128, 70001), "uint8"), 9, largest=1)
    graph.check(probe, target=target, split=True)


def test_top_k_orders_every_dtype():
    graph = Graph()
    for number, dtype in enumerate(DTYPES):
        add_top_k(graph, awkward_values((1, 90), dtype), 90, largest=number % 2)
    with Probe(oclgrind=True) as probe:
        graph.check(probe, target="cpu-neon")


@pytest.mark.parametrize("target", TARGETS[:2])
def test_long_running_sums(probe, target):
    graph = Graph()
    wrapping = awkward_values((2, 70001, 2), "int64")
    graph.expect("CumSum", [wrapping, 1], np.cumsum(wrapping, 1))
    # No result passes a half's range, though a chunk's total does.
    halves = np.zeros(70001, np.float16)
    halves[0], halves[9000:9002] = -60000, 60000
    graph.expect("CumSum", [halves, 0], np.cumsum(halves, dtype=np.float32))
    graph.check(probe, target=target, split=True)


@pytest.mark.parametrize("target", TARGETS[:2])
def test_many_updates_apply_in_order(probe, target):
    graph = Graph()
    for rows, reduction in (1, "add"), (3, "mul"), (5000, "none"):
        add_scatter(graph, rows, 40001, reduction)
    graph.check(probe, target=target, split=True)


def add_product(graph, dtype, scale):
    a = RANDOM(0).integers(-2, 3, (2, 3, 65537)) * scale
    b = RANDOM(1).integers(-2, 3, (2, 65537, 2))
    graph.expect("MatMul", [a.astype(dtype), b.astype(dtype)], (a @ b).astype(dtype))


def windows_of(x, size, strides, pads, fill):
    padded = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]], constant_values=fill)
    return sliding_window_view(padded, size, (2, 3))[:, :, :: strides[0], :: strides[1]]


def add_conv(graph, shape, size, **window):
    """Two groups. The infinity must reach only the windows that hold it."""
    x = RANDOM(0).integers(-2, 3, shape).astype(np.float32)
    x[0, 0, -1, -1] = np.inf
    w = RANDOM(1).integers(1, 3, (4, shape[1] // 2, *size)).astype(np.float32)
    seen = np.split(windows_of(x, size, **window, fill=0), 2, 1)
    y = [np.einsum("nchwyx,ocyx->nohw", *pair) for pair in zip(seen, np.split(w, 2))]
    graph.expect("Conv", [x, w], np.concatenate(y, 1), group=2, **window)


def add_pools(graph, shape, size, **window):
    x = RANDOM(0).uniform(-2, -1, shape).astype(np.float32)
    seen = windows_of(x.astype(float), size, **window, fill=np.nan)
    window["kernel_shape"] = size
    graph.expect("MaxPool", [x], np.nanmax(seen, (4, 5)), **window)
    graph.expect("AveragePool", [x], np.nanmean(seen, (4, 5)), rtol=1e-5, **window)
    padded_mean = np.nan_to_num(seen).mean((4, 5))
    graph.expect("AveragePool", [x], padded_mean, rtol=1e-5, count_include_pad=1, **window)


def test_long_products_and_windows(probe):
    graph = Graph()
    add_product(graph, "int32", 1 << 24)
    add_product(graph, "float16", 1)
    add_conv(graph, (1, 2, 259, 262), [257, 260], strides=[2, 1], pads=[2, 1, 0, 0])
    add_conv(graph, (1, 2 * 16411, 3, 2), [2, 2], strides=[1, 1], pads=[0] * 4)
    add_pools(graph, (2, 2, 2, 99000), [2, 40000], strides=[1, 35000], pads=[1, 9000, 0, 3000])
    graph.check(probe)


@pytest.mark.parametrize("target", TARGETS[:2])
def test_long_rows_of_any_length(probe, target):
    graph = Graph()
    x = RANDOM(0).integers(-9, 9, (2, 262147)).astype(np.float32)
    x[1, -1] = 9
    graph.expect("ArgMax", [x], x.argmax(1), axis=1, keepdims=0)
    cube = RANDOM(1).integers(-9, 9, (3, 100003, 3)).astype(np.int32)
    graph.expect("ReduceSum", [cube, [0, 1]], cube.sum((0, 1), keepdims=True))
    graph.check(probe, target=target)


def blank(*shape, dtype="float32"):
    return np.broadcast_to(np.zeros((), dtype), shape)


FRAME, PRIME = 3840 * 2160, 16777213
LONG_WORK = {
    "sort": ("TopK", [blank(FRAME), [FRAME]], {"count": 2}),
    "top 10": ("TopK", [blank(FRAME), [10]], {"count": 2}),
    "running sum": ("CumSum", [blank(PRIME), 0], {}),
    "scatter": ("ScatterND", [blank(9), blank(1 << 22, 1, dtype="int64"), blank(1 << 22)], {}),
    "dot product": ("MatMul", [blank(PRIME), blank(PRIME)], {}),
    "convolution": ("Conv", [blank(1, 1, 4096, 4096), blank(1, 1, 4095, 4095)], {}),
    "pool": ("MaxPool", [blank(1, 1, 4096, 4096)], {"kernel_shape": [4096, 4096]}),
    "softmax": ("Softmax", [blank(PRIME)], {}),
    "softmax of columns": ("Softmax", [blank(PRIME, 8)], {"axis": 0}),
    "position": ("ArgMax", [blank(8, PRIME)], {"axis": 1}),
}
MOST_GROUP_ELEMENTS = 1 << 21


def explained(folder, name, target):
    graph, (op, inputs, attrs) = Graph(), LONG_WORK[name]
    graph.node(op, inputs, **attrs)
    (folder / "graph.json").write_text(json.dumps(graph.document))
    command = [BUILD / "opfuse", "explain", folder / "graph.json", "--json", "--target", target]
    return graph, json.loads(subprocess.check_output(command))


@pytest.mark.parametrize("target", ["cpu-avx2", "nvidia", "mali-g610", "adreno-740", "intel-xe"])
@pytest.mark.parametrize("name", LONG_WORK)
def test_no_work_group_reads_much_of_a_large_tensor(tmp_path, name, target):
    graph, plan = explained(tmp_path, name, target)
    sizes = {one["name"]: np.prod(one["shape"]) for one in plan["temporaries"]}
    sizes |= {name: x.size for name, x in graph.feeds.items()}
    for tensor, size in sizes.items():
        # Launches of one root may each take a share, and a small one may take a remainder.
        readers = [one for one in plan["launches"] if tensor in one["reads"]]
        for launch in readers:
            mates = [one for one in readers if one["problem"] == launch["problem"]]
            groups = sum(one["groups"] for one in (mates if launch["problem"] else [launch]))
            assert min(size, launch["bytes"] // 4) / groups <= MOST_GROUP_ELEMENTS, launch


@pytest.mark.parametrize("name", ["sort", "scatter"])
def test_many_launches_share_few_programs(tmp_path, name):
    plan = explained(tmp_path, name, "cpu-avx2")[1]
    assert len(plan["launches"]) > 20
    assert plan["programs"] <= 4


def test_plain_kernels_cut_a_sort_too(probe):
    graph = Graph()
    graph.node("TopK", [blank(FRAME), [FRAME]], count=2)
    assert probe.plan(graph.document, plain=True)["launches"] > 10


@pytest.mark.parametrize("target", TARGETS)
def test_small_cases_take_one_launch_each(probe, target):
    graph = Graph()
    graph.node("TopK", [blank(1, 8400), [300]], count=2)
    graph.node("TopK", [blank(1, 1000), [5]], count=2)
    graph.node("CumSum", [blank(1, 128), 1])
    graph.node("ScatterND", [blank(1000, 16), blank(100, 1, dtype="int64"), blank(100, 16)])
    names = probe.plan(graph.document, target=target)["programs"]
    roots = sorted(name.split("_")[0] for name in names if not name.startswith("map"))
    assert roots == ["cumsum", "scatter", "topk", "topk"]
