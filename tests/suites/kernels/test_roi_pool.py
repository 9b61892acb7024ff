"""The kernel that pools boxes stays inside its tensors, whatever the boxes."""

import numpy as np
import pytest
from long.conformance.engines import Host
from long.conformance.examples import example
from tools.sweep.probe import Probe

BOXES = [[0.3, 1.1, 4.2, 3.7], [-9.1, -7.3, 30.7, 20.3], [3, 3, 1, 1], [0, 0, 1e30, np.inf]]
BOXES += [[np.nan, 0, 3, 3], [1, 1, 3, 3], [1, 1, 3, 3]]
IMAGES = np.int64([1, 0, 0, 1, 0, -1, 2])


@pytest.mark.parametrize("target", ["cpu-avx2", "nvidia", "mali-g610"])
@pytest.mark.parametrize("attributes", [{}, {"mode": "max", "sampling_ratio": 2}], ids=str)
def test_under_oclgrind(target, attributes):
    x = np.random.default_rng(0).normal(size=(2, 11, 5, 6)).astype(np.float32)
    case = example(
        "RoiAlign", [x, BOXES, IMAGES], [], output_height=2, output_width=3, **attributes
    )
    with Host() as host, Probe(oclgrind=True) as probe:
        (expected,) = host.outcome(case)
        actual = probe.run(case.document, case.feeds, target=target)["outputs"]["y0"]
    assert expected[:2].any()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5)
