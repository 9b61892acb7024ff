"""Small models. Tests share them, since each new kernel costs a compile."""

import numpy as np
import onnx
from tools.structures.net import BOOL, INT64, Net, port

WIDTH = 256
RANDOM = np.random.default_rng(0)
WEIGHTS = (RANDOM.standard_normal((WIDTH, WIDTH)) / 16).astype(np.float32)
X = port("x", [1, "rows", WIDTH])  # with rows first, a load would plan for a batch of 1 too


def rows(count):
    return {"x": RANDOM.standard_normal((1, count, WIDTH)).astype(np.float32)}


def model(net, outputs, inputs=(X,)):
    return net.model(outputs, inputs).SerializeToString()


def layer():
    net = Net()
    return model(net, [net.Relu(net.MatMul("x", WEIGHTS))])


def with_a_determinant():
    """Two quantised products, with an operator that opfuse lacks between them.

    Nothing keeps the second's weights, or its result's shape, from being computed with the first.
    """
    net, codes = Net(), (WEIGHTS * 256).clip(-127, 127).astype(np.int8)
    first, second = (net.DequantizeLinear(one, 1 / 256, np.int8(0)) for one in (codes, codes.T))
    hidden = net.MatMul("x", first)
    factor = net.Det(net.Slice(hidden, [0, 0], [2, 2], [1, 2]), name="determinant")
    shape = net.Concat(net.size("x", 1), [2, -1], axis=0)
    y = net.Reshape(net.MatMul(net.Mul(hidden, factor), second), shape)
    return model(net, [y, factor])


def of_little_work():
    """A string, an axis that is an input, and pointwise nodes between."""
    net = Net()
    number = net.Cast("text", to=onnx.TensorProto.FLOAT)
    y = net.Neg(net.ReduceSum(net.Add(net.Abs("x"), number), "axes", name="sum"))
    return model(
        net, [y], [X, port("text", [1], onnx.TensorProto.STRING), port("axes", [1], INT64)]
    )


def with_branches():
    """Each branch reads `x`, which no other node does, and has its own weights by one name.

    As in merged decoders, that is also the name of their node's output.
    """
    net, arms = Net(), {}
    for name, weights in ("then_branch", WEIGHTS), ("else_branch", -2 * WEIGHTS):
        arm = net.branch()
        arms[name] = arm.graph([arm.Relu(arm.MatMul("x", weights))])
    return model(
        net,
        [net.If("choice", outputs=[arm.initializers[0].name], **arms)],
        [port("x", [1, 64, WIDTH]), port("choice", [], BOOL)],
    )


def with_an_old_shape():
    """Its input was opened by hand, and the value between Det and the layer still has 64 rows."""
    net = Net()
    between = net.Det("x")
    y = net.Relu(net.MatMul(between, WEIGHTS))
    made = net.model([y], [port("x", [1, "rows", WIDTH, 1, 1])])
    made.graph.value_info.append(port(between, [1, 64, WIDTH]))
    return made.SerializeToString()


def of_a_scalar():
    net = Net()
    return model(net, [net.Neg("x")], [port("x", [])])


def of_rare_sizes():
    net = Net()
    return model(net, [net.Neg(net.Reshape("x", [4099 * 3]))], [port("x", ["a", "b"])])
