"""Small models. Tests share them, since each new kernel costs a compile."""

import os

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

X = np.array([[1, -2, 3]], np.float32)


def own_connection(session):
    """The status of this process's newest connection."""
    ours = [c for c in session.status()["connections"] if c["pid"] == os.getpid()]
    return max(ours, key=lambda connection: connection["number"])


def doubling(shape=(1, 3)):
    """y = x + x, and z = -x."""
    return {
        "inputs": [{"name": "x", "dtype": "float32", "shape": shape}],
        "nodes": [
            {"op": "Add", "inputs": ["x", "x"], "outputs": ["y"]},
            {"op": "Neg", "inputs": ["x"], "outputs": ["z"]},
        ],
        "outputs": ["y", "z"],
    }


# Large enough to travel by shared memory. The first three classes are red, green and blue.
CLASSES = np.zeros((3, 500), np.float32)
CLASSES[:, :3] = 4 * np.eye(3)


def colour_classifier():
    nodes = [
        helper.make_node("ReduceMean", ["image"], ["colour"], axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["colour", "classes"], ["scores"], name="classify"),
    ]
    graph = helper.make_graph(
        nodes,
        "colours",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 8, 8])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", 500])],
        [numpy_helper.from_array(CLASSES, "classes")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])


def save_classifier(path, **options):
    onnx.save_model(colour_classifier(), str(path), **options)
    return path
