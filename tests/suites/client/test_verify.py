"""opfuse verify."""

import json

import numpy as np
import pytest
from tools.driver import Driver

from .tools import PAIR, Command, X, graph, node, port


@pytest.fixture
def pair(opfuse):
    for name, array in {"a": X, "b": X * 3, "y": np.maximum(-2 * X, 0), "z": -X}.items():
        opfuse.write(f"{name}.npy", array)
    return ["verify", opfuse.write("m.json", PAIR), "-i", "a.npy", "-i", "b.npy"]


def test_right_results_pass(opfuse, pair):
    assert opfuse(*pair[:2], "--shape", "rows=2").out.count("ok ") == 2
    assert opfuse(*pair, "--expect", "y.npy", "--expect", "z.npy").out.count("error 0 ") == 2


def test_the_earliest_wrong_tensor_is_named(opfuse, pair):
    opfuse.write("off.npy", -2 * X * 1.01)
    process = opfuse(*pair, "-e", "y=z.npy", "-e", "difference=off.npy", "-e", "z=z.npy", status=1)
    assert process.out.count("WRONG") == 2
    assert "first wrong node: Sub 'make_difference'" in process.out
    assert "agrees with a plain run" in process.err
    assert "error 0.0099 " in opfuse(*pair, "-e", "difference=off.npy", "--tolerance", "0.01").out


def test_a_nan_is_wrong(opfuse, pair):
    opfuse.write("nan.npy", np.where(X == 5, np.nan, -X))
    assert "WRONG" in opfuse(*pair, "-e", "z=nan.npy", "--tolerance", "1", status=1).out


def test_a_result_of_another_size_is_wrong(opfuse):
    """In half the weights are 1, so that none passes the limit."""
    nodes = [node("MatMul", "x w", "product"), node("Greater", "product limit", "passes")]
    constants = [port("w", [16, 16]) | {"data": [1 + 2**-12] * 256}]
    constants += [port("limit", [1]) | {"data": [16.001]}]
    nodes += [node("NonZero", "passes", "y")]
    opfuse.write("m.json", graph([port("x", [16, 16])], nodes, constants=constants))
    options = "-i", opfuse.write("x.npy", np.ones((16, 16), np.float32)), "--precision", "f16"
    process = opfuse("verify", "m.json", *options, status=1)
    assert "WRONG  y: error inf" in process.out and "first wrong node: Greater" in process.out


def test_expected_values_must_fit(opfuse, pair):
    assert "-i a=FILE" in opfuse.refusal(*pair[:2], "--shape", "rows=2", "-e", "y.npy")
    assert "its shape is 3x2" in opfuse.refusal(*pair, "-e", opfuse.write("t.npy", X.T))


def test_a_faulty_kernel_is_found(tmp_path, start_daemon):
    driver = Driver(tmp_path)
    opfuse = Command(tmp_path, OPFUSE_SOCKET=start_daemon(env=driver.env).socket)
    nodes = [node("Add", "late side", "y"), node("Abs", "x", "side"), node("Neg", "x", "early")]
    nodes += [node("MatMul", "early w", "product"), node("Relu", "product", "late")]
    weights = [port("w", [16, 16]) | {"data": list(range(256))}]
    opfuse.write("m.json", graph([port("x", [16, 16])], nodes, constants=weights))
    launches = json.loads(opfuse("explain", "m.json", "--json").out)["launches"]
    (family,) = (one["schedule"].split()[0] for one in launches if one.get("schedule"))
    driver.fault("launch", "skip", match=family)
    process = opfuse("verify", "m.json", status=1)
    assert "first wrong node: MatMul 'make_product', which makes 'product'" in process.out
