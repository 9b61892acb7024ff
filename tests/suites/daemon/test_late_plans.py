"""An open model's later plans need no file of the client's, and share the first one's weights."""

import msgpack
import numpy as np
import pytest
from tools.support.connection import Connection

from .rig import refused
from .sized import decoder, node, port

WIDTH, WORDS, PLACES = 128, 2048, 256
TABLE_BYTES = 4 * WORDS * WIDTH
# Rows of a and of b. Either may be broadcast, so no plan takes two of these.
FIRST, LATE, LATER = (5, 5), (5, 1), (1, 5)


def tensors(seed):
    random = np.random.default_rng(seed)
    shapes = {"table": (WORDS, WIDTH), "dense": (WIDTH, WIDTH), "places": (PLACES, WIDTH)}
    shapes |= {"bias": (WIDTH,), "scale": (WIDTH,)}
    drawn = {name: random.standard_normal(shape, np.float32) / 8 for name, shape in shapes.items()}
    mask = random.integers(0, 2, (PLACES, WIDTH), np.uint8) * 7  # true, but not as 1
    return drawn | {"head": drawn["table"].T.copy(), "mask": mask.view(bool)}


def tensor(array):
    return {"dtype": array.dtype.name, "shape": array.shape, "data": array.tobytes()}


def model(seed):
    """It uses a large tensor in each way: packed, tied, in part, as bools, and summed."""
    constants = tensors(seed) | {"zero": np.array([0])}
    del constants["scale"]
    return {
        "opset": 18,
        "inputs": [port("a", "n", WIDTH), port("b", "m", WIDTH), port("scale", WIDTH)]
        + [port("words", "n") | {"dtype": "int64"}],
        "constants": [{"name": name, **tensor(array)} for name, array in constants.items()],
        "nodes": [
            node("Shape", "b", "rows", end=1),
            node("Slice", "places zero rows zero", "own_places"),
            node("Slice", "mask zero rows zero", "own_mask"),
            node("Where", "own_mask b own_places", "chosen"),
            node("Gather", "table words", "embedded"),
            node("ReduceSum", "dense zero", "sums"),
            node("Sum", "a embedded chosen sums bias", "sum"),
            node("Mul", "sum scale", "scaled"),
            node("MatMul", "scaled dense", "hidden"),
            node("MatMul", "hidden head", "y"),
        ],
        "outputs": ["y"],
    }


def example(rows):
    return {"a": [rows[0], WIDTH], "b": [rows[1], WIDTH], "words": [rows[0]]}


class Model:
    """Loaded from a file, or else as a document, with the value of `scale` in a buffer."""

    def __init__(self, connection, seed, path=None, rows=FIRST, **options):
        self.connection, self.tensors = connection, tensors(seed)
        scale, place = connection.tensor("float32", [WIDTH])
        scale[:] = self.tensors["scale"]
        options |= {"example": example(rows), "values": {"scale": {"shape": [WIDTH], **place}}}
        if path:
            path.write_bytes(msgpack.packb(model(seed)))
            with open(path, "rb") as file:
                self.info = connection.call("load", file.fileno(), file=path.name, **options)
            path.write_bytes(bytes(path.stat().st_size))
        else:
            self.info = connection.call("load", graph=model(seed), **options)
        scale[:] = np.nan
        connection.call("detach", buffer=place["buffer"])

    def check(self, rows):
        random, known, inputs, feeds = np.random.default_rng(0), self.tensors, {}, {}
        for name, shape in example(rows).items():
            feeds[name], place = self.connection.tensor("float32" if shape[1:] else "int64", shape)
            feeds[name][:] = random.random(shape) * (1 if shape[1:] else WORDS)
            inputs[name] = place | {"shape": shape}
        y, place = self.connection.tensor("float32", [max(rows), WORDS])
        outputs = {"y": place | {"bytes": y.nbytes}}
        self.connection.call("run", graph=self.info["graph"], inputs=inputs, outputs=outputs)
        mask, places = known["mask"].view(np.uint8)[: rows[1]], known["places"][: rows[1]]
        total = feeds["a"] + known["table"][feeds["words"]] + np.where(mask, feeds["b"], places)
        total = (total + known["dense"].sum(0) + known["bias"]) * known["scale"]
        np.testing.assert_allclose(y, total @ known["dense"] @ known["head"], atol=1e-4)


@pytest.fixture(scope="module")
def cached(daemon):
    """The shared daemon's cache then has FIRST and LATE, but not LATER."""
    with Connection(daemon.socket) as connection:
        Model(connection, 0).check(LATE)


@pytest.fixture
def own(daemon, cached, start_daemon):
    """A connection to a daemon that holds no weights."""
    with Connection(start_daemon(cache_dir=daemon.cache_dir).socket) as connection:
        yield connection


@pytest.mark.parametrize("name", ["model.msgpack", None])
def test_a_late_plan_reads_no_file_and_holds_no_weight_again(own, tmp_path, name):
    loaded = Model(own, 1, name and tmp_path / name)
    before = own.call("status")
    assert TABLE_BYTES < before["weight_bytes"] < 1.5 * TABLE_BYTES
    loaded.check(LATE)
    loaded.check(FIRST)
    after = own.call("status")
    assert (after["late_plans"], after["compiled"]) == (1, 0)
    assert after["weight_bytes"] - before["weight_bytes"] < 32 << 10


def test_each_handle_keeps_to_its_own_weights(own):
    handles = [Model(own, seed) for seed in (1, 2, 1)]
    for loaded in handles:
        loaded.check(LATE)
    own.call("unload", graph=handles[0].info["graph"])
    handles[2].check(LATE)


def test_a_late_plan_and_a_load_with_its_example_are_one_in_the_cache(own):
    first, other = Model(own, 1), Model(own, 1, rows=LATE, cache_only=True)
    assert other.info["hash"] == first.info["hash"]
    other.check(FIRST)


def test_cache_only_compiles_nothing_but_names_bad_sizes_first(own):
    loaded = Model(own, 1, cache_only=True)
    loaded.check(LATE)
    with refused("not_cached", "at these sizes"):
        loaded.check(LATER)
    with refused("bad_request", "do not broadcast"):
        loaded.check((5, 3))
    loaded.check(FIRST)
    assert own.call("status")["compiled"] == 0


def explain_state(daemon, state):
    document = decoder(4)
    with Connection(daemon.socket) as connection:
        return connection.call("explain", graph=document, state=state, format="source")["text"]


def test_a_star_pairs_the_names_that_match(daemon):
    assert explain_state(daemon, {"present*": "past*"}) == explain_state(
        daemon, {"present": "past"}
    )
    assert explain_state(daemon, {"*present": "*past"}) != explain_state(daemon, {})
    for state, cause in [
        ({"next*": "past*"}, "no output matches 'next*'"),
        ({"pre*": "pa*"}, "'pasent', which is not an input"),
        ({"present*": "past*", "present": "x"}, "'present' twice"),
    ]:
        with refused("bad_request", cause):
            explain_state(daemon, state)


@pytest.mark.parametrize(
    "ranges, cause",
    [
        ({}, "must be a list"),
        ([{"least": 1, "most": 2}], 'must name a "dimension"'),
        ([{"input": "x", "axis": 8, "least": 1, "most": 2}], 'its "axis"'),
        ([{"dimension": "new", "least": 3, "most": 2}], "in that order"),
        ([{"dimension": "new", "least": 1, "most": 2, "step": 1}], 'unknown key "step"'),
    ],
)
def test_bad_ranges(daemon, ranges, cause):
    with Connection(daemon.socket) as connection, refused("bad_request", cause):
        connection.call("explain", graph=decoder(4), ranges=ranges)


def test_a_range_may_end_past_every_tensor(daemon):
    graph = {"inputs": [port("x", "n")], "nodes": [node("Relu", "x", "y")], "outputs": ["y"]}
    with Connection(daemon.socket) as connection:
        texts = [
            connection.call(
                "explain", graph=graph, ranges=[{"dimension": "n", "least": 1, "most": most}]
            )
            for most in (2**31, 2**63 - 1)
        ]
    assert texts[0] == texts[1]
