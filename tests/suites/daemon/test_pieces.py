"""A large batch that is staged in pieces, wherever it lies."""

import numpy as np

from .sized import Sized, node, port, values

SHAPE, COLUMNS, PIECES = (4, 4096, 32), 4, 4
SUMS = {
    "inputs": [port("x", *SHAPE)],
    "constants": [
        port(name, rows, COLUMNS) | {"data": [1] * rows * COLUMNS}
        for name, rows in (("v", SHAPE[-1]), ("w", COLUMNS))
    ],
    "nodes": [node("MatMul", "x v", "sums"), node("MatMul", "sums w", "y")],
    "outputs": ["y"],
}


def test_pieces_come_from_planes_and_from_the_device(new_rig):
    """With one compute unit, a small layer lasts as long as its input's upload."""
    rig, x = new_rig(preset="nvidia", compute_units=1, discrete=1), values(*SHAPE)
    client = rig.client()
    graph = Sized(client, SUMS, room=2 * x.nbytes)
    request = graph.request({"x": x})

    def check(x, entry):
        client.call("run", **request | {"inputs": {"x": entry}})
        right = COLUMNS * x.reshape(-1, SHAPE[-1]).sum(1)
        assert np.array_equal(graph.rooms["y"][: right.size * COLUMNS : COLUMNS], right)

    before = rig.driver.calls("transfer").count("write")
    check(x, graph.place("x"))
    assert rig.driver.calls("transfer").count("write") - before == PIECES

    # Pieces end within rows, and one has bytes of both planes.
    floats = graph.rooms["x"]
    floats[:] = values(floats.size)
    rows = floats[: 300 * 1001].reshape(300, 1001)[:, :1000]
    rest = floats[rows.size - x.size :]
    planes = [
        graph.place("x", stride=4004, rows=300, row_bytes=4000),
        graph.place("x", offset=floats.nbytes - rest.nbytes, rows=1, row_bytes=rest.nbytes),
    ]
    check(np.append(rows, rest), {"planes": planes})

    negation = {"inputs": SUMS["inputs"], "nodes": [node("Neg", "x", "y")], "outputs": ["y"]}
    maker = Sized(client, negation, room=x.nbytes)
    unaligned = {"buffer": client.call("allocate", bytes=x.nbytes + 64)["buffer"], "offset": 64}
    client.call("run", **maker.request({"x": x}) | {"outputs": {"y": unaligned}})
    check(-x, unaligned)
