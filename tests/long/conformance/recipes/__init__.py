"""Random nodes for each operator, at any opset and in any dtype that ONNX allows there.

A recipe takes a Draw and returns the node's inputs and attributes. Draw.node drops the attributes
that the opset lacks, and turns them into inputs where the opset has moved them.
"""

import importlib
import pkgutil

from .draw import RECIPES, Draw, full_name

__all__ = ["RECIPES", "Draw", "full_name"]

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f".{module.name}", __name__)
