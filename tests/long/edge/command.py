"""Checks on compilers and drivers that are fetched as packages, into a folder of their own."""

import argparse
import os
import sys
from pathlib import Path

from tools.support.daemon import BUILD

from long.edge import compile_command, driver_command, networks
from long.edge.packages import Failure

COMMANDS = {"compilers": compile_command, "drivers": driver_command}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/long/edge", description=__doc__)
    commands = parser.add_subparsers(dest="what", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, description=module.__doc__)
        add = command.add_argument
        add("names", nargs="*", metavar="MODEL", help="the benchmark's models and suites, or files")
        add("--precision", nargs="+", choices=networks.PRECISIONS, default=networks.PRECISIONS)
        module.add_options(command)
        add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="one a core by default")
        add("--folder", type=Path, default=BUILD / "edge", help="keeps packages and listings")
        add("--models", type=Path, default=BUILD / "bench/models", help="keeps exported models")
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    arguments.folder = arguments.folder.resolve()
    return arguments


def main() -> int:
    arguments = parse()
    try:
        return 0 if COMMANDS[arguments.what].run(arguments) else 1
    except Failure as failure:
        print(failure, file=sys.stderr)
        return 2
