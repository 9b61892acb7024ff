"""Operators that are lowered to several primitives, with open sizes, against the host."""

import numpy as np
import pytest
from long.conformance.engines import Host
from long.conformance.examples import example
from tools.sweep.trials import worker_probe

SIZES = [{"n": 2, "d": 5, "h": 6, "w": 9}, {"n": 3, "d": 8, "h": 7, "w": 6}]
VOLUME = "n 8 d h w"
CUBE = {"kernel_shape": [3, 2, 3], "strides": [2, 1, 2], "pads": [1, 0, 1, 1, 1, 1]}
# An input is its dimensions, after "int" if it holds small integers.
LAYERS = [
    ("Conv", [VOLUME, "16 8 3 3 3", "16"], {"pads": [1] * 6}),
    ("Conv", [VOLUME, "8 1 3 2 3"], {"group": 8, **CUBE}),
    ("Conv", [VOLUME, "4 4 2 3 1"], {"group": 2, "strides": [2, 2, 1], "auto_pad": "SAME_UPPER"}),
    ("Conv", [VOLUME, "4 8 3 1 1"], {"dilations": [2, 1, 1]}),
    ("Conv", ["n 24 h w", "24 8 3 3"], {"group": 3, "strides": [2, 1], "auto_pad": "SAME_UPPER"}),
    ("ConvTranspose", [VOLUME, "8 4 2 2 2", "4"], {"strides": [2, 2, 2]}),
    ("ConvTranspose", [VOLUME, "8 2 3 2 3"], {"group": 2, "dilations": [2, 1, 1], **CUBE}),
    ("MaxPool", [VOLUME], {"storage_order": 1, **CUBE}),
    ("AveragePool", [VOLUME], {"ceil_mode": 1, **CUBE}),
    ("LpPool", [VOLUME], {"ceil_mode": 1, "p": 3, **CUBE}),
    ("MaxUnpool", ["n 2 w", "int n 2 w"], {"kernel_shape": [2], "strides": [2]}),
    ("LRN", ["n 8 h w"], {"size": 5, "alpha": 1.0}),
    ("LRN", ["n d w"], {"size": 15, "alpha": 1.0}),
    ("LpNormalization", ["n h w"], {"axis": 1}),
    ("MeanVarianceNormalization", ["n 3 h w"], {}),
    ("Hardmax", ["n h w"], {}),
    ("ScatterElements", ["n h w", "int n d w", "n d w"], {"axis": 1, "reduction": "add"}),
    ("TensorScatter", ["n 2 h 4", "n 2 3 4", "int n"], {"mode": "circular"}),
    ("ReverseSequence", ["d n 4", "int n"], {}),
    ("EyeLike", ["h w"], {"k": -1}),
]


def draw(rng, words, size):
    shape = [size.get(word) or int(word) for word in words.removeprefix("int").split()]
    return (
        rng.integers(0, 5, shape)
        if words.startswith("int")
        else rng.normal(size=shape).astype("f4")
    )


@pytest.mark.parametrize(("op", "inputs", "attrs"), LAYERS)
def test_open_sizes_give_what_the_host_does(op, inputs, attrs):
    rng, outputs = np.random.default_rng(0), ([],) * (1 + (op == "MaxPool"))
    feeds = [[draw(rng, words, size) for words in inputs] for size in SIZES]
    cases = [example(op, arrays, outputs, opset=24, **attrs) for arrays in feeds]
    document = {**cases[0].document, "inputs": []}
    for port, words in zip(cases[0].document["inputs"], inputs):
        dims = [int(n) if n.isdigit() else n for n in words.removeprefix("int").split()]
        document["inputs"].append({**port, "shape": dims})
    sizes = [
        {"shapes": case.shapes, "inputs": {name: case.bytes_of(name) for name in case.feeds}}
        for case in cases
    ]
    results = worker_probe().plan(document, sizes=sizes, guards=True)["sizes"]
    with Host() as host:
        for case, result in zip(cases, results, strict=True):
            for name, want in zip(document["outputs"], host.outcome(case), strict=True):
                port = result["outputs"][name]
                got = np.frombuffer(port["data"], port["dtype"]).reshape(port["shape"])
                np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want).max())
    assert results[0]["plan"] == results[1]["plan"]
