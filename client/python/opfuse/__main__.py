"""Runs a Python program with opfuse's provider first in each of its ONNX Runtime sessions."""

import argparse
import os
import pkgutil
import runpy
import sys
import types

from ._errors import Error
from ._onnxruntime import PRECISIONS, PRIORITIES, enable_onnxruntime


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m opfuse",
        usage="%(prog)s [OPTION...] (PROGRAM.py | -m MODULE) [ARGUMENT...]",
        description=__doc__,
        allow_abbrev=False,
    )
    parser.add_argument("--socket", help="the daemon's; $OPFUSE_SOCKET, or else the system's")
    parser.add_argument("--precision", choices=PRECISIONS, default="f32")
    parser.add_argument("--priority", choices=PRIORITIES, default="normal")
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _has_own_path() -> bool:
    """Whether sys.path starts with the current folder, whose place the program's is to take."""
    return not (sys.flags.isolated or getattr(sys.flags, "safe_path", False))


def _run_module(name: str, *, sets_argv: bool) -> None:
    """As Python does. The public calls take `__main__` away while the program's threads go on."""
    runpy._run_module_as_main(name, sets_argv)  # type: ignore[attr-defined]


def _run_path(path: str) -> None:
    if pkgutil.get_importer(path):  # a folder or an archive
        sys.path[: int(_has_own_path())] = [os.path.abspath(path)]
        _run_module("__main__", sets_argv=False)
        return
    if _has_own_path():
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    program = sys.modules["__main__"]
    program.__file__ = os.path.abspath(path)
    with open(path, "rb") as file:
        compiled = pkgutil.read_code(file) if path.endswith(".pyc") else None
        code = compiled or compile(file.read(), program.__file__, "exec")
    exec(code, vars(program))


def main() -> None:
    parser = _parser()
    given = parser.parse_args()
    if not given.command:
        parser.error("name a program, or a module after -m")
    target = given.command[0]
    if not given.is_module and not os.path.exists(target):
        parser.error(f"there is no program {target}")
    # Before multiprocessing is imported, which remembers the main module.
    sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        enable_onnxruntime(socket=given.socket, precision=given.precision, priority=given.priority)
    except Error as error:
        sys.exit(f"opfuse: {error}")
    sys.argv = given.command
    if given.is_module:
        _run_module(target, sets_argv=True)
    else:
        _run_path(target)


if __name__ == "__main__":
    main()
