"""Models with open dimensions, through the Python package."""

import sys
from functools import partial

from tools.support.daemon import ROOT

sys.path.insert(0, str(ROOT / "client/python"))

from opfuse import Error as Error

from long.bench.sizes import costs, passes, work

ROWS = {
    "sentences": passes.sentences,
    "sentences_cold": passes.sentences_cold,
    "generate": partial(passes.generate, has_state=False),
    "generate_state": partial(passes.generate, has_state=True),
    **{name: partial(passes.images, name=name) for name in work.IMAGES},
    "open_minilm": costs.open_minilm,
    "open_yolov8n": costs.open_yolov8n,
    "weights_once": costs.weights_once,
    "level_memory": costs.level_memory,
    "new_size": costs.new_size,
}


def select(names):
    """The rows that these names stand for."""
    return [row for row in ROWS if row in names or "sizes" in names]
