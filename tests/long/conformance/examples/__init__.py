"""Cases with their right values written out, for what Debian's backend suite does not reach.

A new operator needs one entry in the `EXAMPLES` of any module here.
"""

import importlib
import pkgutil

from ._example import example

__all__ = ["EXAMPLES", "example"]

EXAMPLES = [
    case
    for module in pkgutil.iter_modules(__path__)
    if not module.name.startswith("_")
    for case in importlib.import_module(f".{module.name}", __name__).EXAMPLES
]
