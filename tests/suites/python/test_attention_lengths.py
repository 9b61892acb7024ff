"""Lengths that an attention operator is fed as data."""

import numpy as np
import opfuse
from numpy.testing import assert_allclose
from tools.support.connection import Connection

from suites.client.tools import port
from suites.transformers.layers import decoder, expected, feeds_for


def test_no_total_length_causes_a_compile(daemon):
    document = decoder("GroupQueryAttention")
    document["inputs"][-1], document["nodes"] = port("total", [], "int32"), document["nodes"][2:]

    def step(room, old):
        feeds = feeds_for("GroupQueryAttention", 2, 1, room)
        del feeds["mask"]
        lengths = {"last": np.full(2, old, np.int32), "total": np.array(old + 1, np.int32)}
        y, keys, _ = session.run(None, feeds | lengths)
        right = expected(feeds | {f"past_{x}": feeds[f"past_{x}"][:, :, :old] for x in "kv"})
        assert keys.shape[2] == max(room, old + 1)
        assert_allclose(y, right["y"], atol=1e-5)
        status = connection.call("status")
        return status["loads"], status["late_plans"]

    with opfuse.Session(document) as session, Connection(daemon.socket) as connection:
        first = step(5, 5)
        for room, old in (6, 6), (40, 40), (40, 9), (40, 0), (300, 200):
            assert step(room, old) == first
