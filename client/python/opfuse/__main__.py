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


def _run_path(path: str) -> None:
    # As Python does: the program's folder takes the place of the current one.
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    if path.endswith(".pyc") or pkgutil.get_importer(path):  # or a folder, or an archive
        runpy.run_path(path, run_name="__main__")
        return
    program = sys.modules["__main__"]
    program.__file__ = os.path.abspath(path)
    with open(path, "rb") as source:
        code = compile(source.read(), program.__file__, "exec")
    exec(code, vars(program))


def main() -> None:
    parser = _parser()
    given = parser.parse_args()
    if not given.command:
        parser.error("name a program, or a module after -m")
    target = given.command[0]
    if not given.is_module and not os.path.exists(target):
        parser.error(f"there is no program {target}")
    try:
        enable_onnxruntime(socket=given.socket, precision=given.precision, priority=given.priority)
    except Error as error:
        sys.exit(f"opfuse: {error}")
    sys.argv = given.command
    # runpy's public calls take this away at the program's last line, while its threads go on.
    sys.modules["__main__"] = types.ModuleType("__main__")
    if given.is_module:
        runpy._run_module_as_main(target)  # type: ignore[attr-defined]  # as `python -m` does
    else:
        _run_path(target)


if __name__ == "__main__":
    main()
