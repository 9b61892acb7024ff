"""A graph with its inputs and its right results, and how one is built."""

import json
import math
from dataclasses import dataclass, replace

import numpy as np

from tools import reference
from tools.reference.pointwise import DTYPES, ONNX_CODES
from tools.sweep import tolerance

MAX_MAGNITUDE = 1e4
POISONS = [math.nan, math.inf, 1e30, -math.inf, -1.7e9]


class Unfit(Exception):
    """The operator would prove nothing on these inputs."""


def subgraphs_of(node: dict) -> dict:
    return {key: a for key, a in node["attrs"].items() if isinstance(a, dict) and "nodes" in a}


def read_by(node: dict) -> set[str]:
    """Its inputs, and the outer values that its subgraphs read."""
    names = set(node["inputs"])
    for graph in subgraphs_of(node).values():
        made = {name for inner in graph["nodes"] for name in inner["outputs"]}
        names |= (
            set(graph["outputs"]).union(*map(read_by, graph["nodes"])) - made - {*graph["inputs"]}
        )
    return names


def live_nodes(nodes: list[dict], outputs: list[str]) -> list[dict]:
    needed, live = set(outputs), []
    for node in reversed(nodes):
        if needed.intersection(node["outputs"]):
            needed |= read_by(node)
            live.append(node)
    return live[::-1]


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    dtype: str
    value: np.ndarray
    error: float = 0.0
    spoilt: np.ndarray = np.False_  # the elements that may have any value

    @property
    def shape(self):
        return self.value.shape

    @property
    def rank(self):
        return self.value.ndim

    @property
    def is_float(self):
        return self.dtype.startswith("float")

    def declaration(self):
        return {"name": self.name, "dtype": self.dtype, "shape": list(self.shape)}

    def stored(self):
        with np.errstate(over="ignore"):
            return self.value.astype(self.dtype)

    def mismatch(self, actual):
        if (actual.dtype, actual.shape) != (self.dtype, self.shape):
            return f"{self.name} is {actual.dtype}{actual.shape}, not {self.dtype}{self.shape}"
        allowed = tolerance.MARGIN * self.error
        wrong = ~(np.abs(actual - self.value) <= allowed) if self.is_float else actual != self.value
        wrong = wrong & ~self.spoilt
        if not wrong.any():
            return None
        at = tuple(map(int, np.argwhere(wrong)[0])) if self.rank else ()
        return (
            f"{self.name}: {wrong.sum()} of {wrong.size} are wrong; at {list(at)}, {actual[at]} "
            f"should be {self.value[at]} within {allowed:.1e}"
        )


@dataclass(frozen=True)
class Case:
    """Any tensor that no node makes, and that is not a constant, is an input."""

    tensors: dict
    constants: frozenset
    nodes: list
    outputs: list
    half: bool

    def pruned(self):
        return replace(self, nodes=live_nodes(self.nodes, self.outputs))

    def leaves(self, constant):
        made = {name for node in self.nodes for name in node["outputs"]}
        read = set(self.outputs).union(*map(read_by, self.nodes))
        names = (read - made) & self.constants if constant else read - made - self.constants
        return [tensor for name, tensor in self.tensors.items() if name in names]

    def feeds(self):
        return {x.name: x.stored() for x in self.leaves(constant=False)}

    def document(self, encode=np.ndarray.tobytes):
        constants = self.leaves(constant=True)
        return {
            "inputs": [x.declaration() for x in self.leaves(constant=False)],
            "constants": [x.declaration() | {"data": encode(x.stored())} for x in constants],
            "nodes": self.nodes,
            "outputs": self.outputs,
        }

    def poisoned(self, seed):
        """With a NaN, an infinity or a huge number in one input. What reads it is not checked."""
        rng = np.random.default_rng(seed)
        inputs = [x for x in self.leaves(constant=False) if x.is_float and x.value.size]
        if not inputs:
            return self
        x, tensors = inputs[0], dict(self.tensors)
        place = np.arange(x.value.size).reshape(x.shape) == rng.integers(x.value.size)
        for poison in math.nan, POISONS[seed // 2 % len(POISONS)]:
            tensors[x.name] = replace(x, value=np.where(place, poison, x.value))
            feeds = self.feeds() | {x.name: tensors[x.name].value}
            values = reference.evaluate(self.document(), feeds)
            for name in set(self.outputs) - {x.name}:
                y = tensors[name]
                if values[name].shape != y.shape:  # so all of it reads the poison
                    return self
                tensors[name] = replace(y, spoilt=y.spoilt | (values[name] != y.value))
        tensors[x.name] = replace(tensors[x.name], spoilt=place)
        return replace(self, tensors=tensors)

    def with_half_sums(self):
        """Its results may be as far off as f16-fast allows."""
        tensors = dict(self.tensors)
        for y in (tensors[name] for name in self.outputs if tensors[name].is_float):
            error = tolerance.HALF_SUMS * tolerance.scale_of(y.value) / tolerance.MARGIN
            tensors[y.name] = replace(y, error=max(y.error, error))
        return replace(self, tensors=tensors)

    def check(self, probe, **options):
        """Runs it, and returns the probe's result if that is right."""
        options["results"] = {name: self.tensors[name].value.shape for name in self.outputs}
        result = probe.run(self.document(), self.feeds(), half=self.half, **options)
        for name in self.outputs:
            mismatch = self.tensors[name].mismatch(result["outputs"][name])
            assert not mismatch, mismatch
        for key, schedule in options.get("schedules", {}).items():
            taken = {problem["key"]: problem["schedule"] for problem in result["problems"]}
            assert taken.get(key) == schedule, f"the planner took {taken.get(key)}"
        return result

    def save(self, folder):
        """Writes graph.json and .npy files, as `opfuse run` takes them."""
        folder.mkdir(parents=True, exist_ok=True)
        document = self.document(lambda array: array.ravel().tolist())
        (folder / "graph.json").write_text(json.dumps(document))
        for name, array in self.feeds().items():
            np.save(folder / f"{name}.npy", array)
        for name in self.outputs:
            np.save(folder / f"expected_{name}.npy", self.tensors[name].stored())

    def _show(self, name):
        x = self.tensors.get(name)
        if x is None:
            return "-"
        if name in self.constants and x.value.size <= 8 and (x.dtype == "int64" or not x.rank):
            return str(x.value.tolist())
        return f"{name}:{x.dtype}{list(x.shape)}".replace(" ", "").replace("float32", "")

    def _lines(self, nodes, indent):
        for node in nodes:
            graphs = subgraphs_of(node)
            attrs = {key: value for key, value in node["attrs"].items() if key not in graphs}
            outputs, inputs = (
                ", ".join(map(self._show, node[key])) for key in ("outputs", "inputs")
            )
            yield f"{indent}{outputs} = {node['op']}({inputs}) {attrs or ''}"
            for key, graph in graphs.items():
                yield f"{indent}  {key} {graph['inputs']} to {graph['outputs']}"
                yield from self._lines(graph["nodes"], indent + "    ")

    def __str__(self):
        lines = self._lines(self.nodes, "  ")
        return "\n".join([*lines, f"  outputs {self.outputs}, {'f16' if self.half else 'f32'}"])


class Builder:
    """Adds operators, and works out each result as it goes. `g.Relu(x)` is `g.op("Relu", x)`.

    Lists among the inputs become int64 constants, and numbers take the first tensor's dtype.
    With `short`, random floats are sixteenths, so that many results are exact.
    """

    def __init__(self, seed=0, half=False, short=False):
        self.rng, self.half, self.short = np.random.default_rng(seed), half, short
        self.tensors, self.constants, self.nodes = {}, set(), []

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick(self, *options):
        return options[self.between(0, len(options) - 1)]

    def random(self, shape, dtype="float32", scale=1.0):
        if dtype.startswith("float"):
            values = self.rng.standard_normal(shape) * scale
            return np.asarray(np.rint(values * 16) / 16 if self.short else values, dtype)
        low, high = {"bool": (0, 2), "uint8": (0, 256), "int8": (-128, 128)}.get(dtype, (-9, 10))
        return np.asarray(self.rng.integers(low, high, shape), dtype)

    def _add(self, prefix, dtype, value, error=0.0):
        if dtype.startswith("float"):
            error += tolerance.storage_error(value, error, self.half or dtype == "float16")
        tensor = Tensor(f"{prefix}{len(self.tensors)}", dtype, value, float(error))
        self.tensors[tensor.name] = tensor
        return tensor

    def feed(self, array):
        return self._add("x", array.dtype.name, reference.widen(array))

    def constant(self, array):
        tensor = self._add("c", array.dtype.name, reference.widen(array))
        self.constants.add(tensor.name)
        return tensor

    def input(self, shape, dtype="float32"):
        return self.feed(self.random(shape, dtype))

    def weight(self, shape, dtype="float32", terms=1):
        """Scaled so that a sum of `terms` products keeps its size."""
        return self.constant(self.random(shape, dtype, 1 / math.sqrt(max(terms, 1))))

    def _operand(self, x, dtype):
        if x is None or isinstance(x, Tensor):
            return x
        if isinstance(x, (np.ndarray, np.generic)):
            return self.constant(np.asarray(x))
        return self.constant(np.array(x, "int64" if isinstance(x, (list, tuple)) else dtype))

    def _result(self, op, inputs, attrs, value, carried):
        values = [x and x.value for x in inputs]
        if value.dtype.kind != "f":
            if carried:
                raise Unfit
            return self._add("t", value.dtype.name, value)
        scale = tolerance.scale_of(value)
        if not (scale <= MAX_MAGNITUDE and carried <= 0.01 * max(scale, 0.01)):
            raise Unfit
        dtype = DTYPES[attrs["to"]] if op == "Cast" else next(x for x in inputs if x.is_float).dtype
        rounding = tolerance.rounding_error(op, values, attrs, value)
        return self._add("t", dtype, value, carried + rounding)

    def op(self, op, *inputs, **attrs):
        dtype = next(x.dtype for x in inputs[op == "Where" :] if isinstance(x, Tensor))
        inputs = [self._operand(x, dtype) for x in inputs]
        values, errors = [x and x.value for x in inputs], [x.error if x else 0 for x in inputs]
        if op == "ReduceProd" and tolerance.may_overflow(*values, **attrs):
            raise Unfit
        results = reference.apply(op, values, attrs)
        with np.errstate(all="ignore"):
            carried = tolerance.carried_errors(op, values, errors, attrs, results, self.rng)
            outputs = [self._result(op, inputs, attrs, *pair) for pair in zip(results, carried)]
        names = [[x.name if x else "" for x in side] for side in (inputs, outputs)]
        self.nodes.append({"op": op, "inputs": names[0], "outputs": names[1], "attrs": attrs})
        return outputs if op in ("Split", "TopK", "RNN", "GRU", "LSTM") else outputs[0]

    def __getattr__(self, op):
        if op not in reference.OPERATORS:
            raise AttributeError(op)
        return lambda *inputs, **attrs: self.op(op, *inputs, **attrs)

    def cast(self, x, dtype):
        return self.Cast(x, to=ONNX_CODES[dtype])

    def case(self, *outputs):
        names = list(dict.fromkeys(x.name for x in outputs))
        return Case(self.tensors, frozenset(self.constants), self.nodes, names, self.half).pruned()
