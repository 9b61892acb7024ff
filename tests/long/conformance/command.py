"""Runs ONNX's cases through the daemon, and prints the counts."""

import argparse
import collections
import contextlib
import re
import tempfile

import onnx
from tools.support.daemon import Daemon

from . import suites
from .case import FAILED, REFUSED, VERDICTS, WRONG, judge
from .engines import Device, Host


def peer_cases(wanted):
    from .peer import cases

    return cases(wanted)


SUITES = {
    "debian": ("libonnx-testdata", suites.debian_cases),
    "package": (f"onnx {onnx.__version__}", suites.package_cases),
    "peer": ("against ONNX Runtime", peer_cases),
}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="conformance", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        help="debian and package (the default), or peer: generated cases at every opset and in "
        "every dtype, against ONNX Runtime",
    )
    parser.add_argument("--match", default="", help="only cases whose names hold this pattern")
    parser.add_argument("--host", action="store_true", help="fold on the host; takes seconds")
    parser.add_argument("--batch", type=int, default=24, help="cases in one graph")
    parser.add_argument("--cache-dir", help="keep the kernels here, for the next run")
    parser.add_argument("--reasons", action="store_true", help="count the reasons for refusal")
    arguments = parser.parse_args()
    if not set(arguments.suites) <= set(SUITES):
        parser.error(f"the suites are {', '.join(SUITES)}")
    return arguments


@contextlib.contextmanager
def open_engine(arguments):
    if arguments.host:
        with Host() as host:
            yield host
        return
    folder = tempfile.TemporaryDirectory(prefix="opfuse-")
    with folder, Daemon(folder.name, cache_dir=arguments.cache_dir) as daemon:
        yield Device(daemon.socket, arguments.batch)


def run_suite(engine, cases, reasons):
    counts = collections.Counter()
    for case, outcome in engine.run(cases):
        verdict, reason = judge(case, outcome)
        counts[verdict] += 1
        if verdict == REFUSED:
            reasons[reason] += 1
        elif reason:
            print(f"{verdict}: {case.name}: {reason}", flush=True)
    return counts


def main():
    arguments = parse_arguments()
    reasons, rows = collections.Counter(), {}
    with open_engine(arguments) as engine:
        for name in arguments.suites or ["debian", "package"]:
            title, cases = SUITES[name]
            rows[title] = run_suite(engine, cases(re.compile(arguments.match).search), reasons)
    for reason, count in reasons.most_common() if arguments.reasons else []:
        print(f"{count:5} {reason}")
    print(f"{'':22}{'cases':>11}" + "".join(f"{verdict:>11}" for verdict in VERDICTS))
    for title, counts in rows.items():
        print(f"{title:22}{sum(counts.values()):11}" + "".join(f"{counts[v]:11}" for v in VERDICTS))
    return int(any(counts[FAILED] or counts[WRONG] for counts in rows.values()))
