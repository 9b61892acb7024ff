"""Runs a Python program with opfuse's provider first in each of its ONNX Runtime sessions."""

import argparse
import os
import runpy
import sys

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
    if given.is_module:
        runpy.run_module(target, run_name="__main__", alter_sys=True)
        return
    # As Python does: the program's folder takes the place of the current one.
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(target))
    runpy.run_path(target, run_name="__main__")


if __name__ == "__main__":
    main()
