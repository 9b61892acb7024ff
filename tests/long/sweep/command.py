"""Compares seeded random kernels or graphs with the reference. OPFUSE_DEVICE picks the device."""

import argparse
import itertools
import sys
import time
from dataclasses import fields
from pathlib import Path

from tools.support.daemon import BUILD
from tools.sweep import problems, trials
from tools.sweep.sizes import trials as open_trials

from long.sweep import scaling

PROGRESS_EVERY = 50
BY_SEED = {"graphs": trials.try_graph, "quantized": trials.try_quantized, "plans": trials.try_plans}


def seeds(text):
    parts = (part.partition(":") for part in text.split(","))
    return [n for first, _, end in parts for n in range(int(first), int(end or int(first) + 1))]


def parse():
    parser = argparse.ArgumentParser(prog="tests/long/sweep", description=__doc__)
    add = parser.add_argument
    add("what", choices=["kernels", "graphs", "quantized", "sizes", "flow", "plans", "planning"])
    add("--seeds", type=seeds, help="such as 3,10:20 (0:10 for kernels, or else 0:5000)")
    add("--target", help="plan as for this device, as in `opfuse explain --target`")
    add("--oclgrind", action="store_true", help="run under Oclgrind, for races and stray accesses")
    add("--workers", type=int, default=0, help="with --oclgrind: run chains, on so many")
    add("--jobs", type=int, help="processes; one a core by default")
    add("--seconds", type=float, help="stop after about this long")
    add("--save", type=Path, default=BUILD / "failures", help="the folder for failing cases")
    add("--no-shrink", dest="shrink", action="store_false", help="graphs: report them whole")
    add("--kinds", nargs="+", choices=problems.KINDS, metavar="KIND", help="kernels: %(choices)s")
    add("--family", help="kernels: only this family's schedules")
    add("--schedules", type=int, default=2, help="kernels: for each family and case; 0 for all")
    add("--poison", action="store_true", help="kernels: a NaN or the like in one input element")
    add("--fast", action="store_true", help="kernels: the odd seeds in f16-fast, not in f16")
    add(
        "--size",
        choices=problems.SIZES,
        help="kernels, sizes, flow: medium, or small under Oclgrind",
    )
    add(
        "--through",
        choices=open_trials.ENGINES,
        default="probe",
        help="sizes, flow: what runs them",
    )
    add("--keep", action="store_true", help="sizes, flow: save the graphs that pass, too")
    arguments = parser.parse_args()
    arguments.size = arguments.size or ("small" if arguments.oclgrind else "medium")
    return arguments


def list_jobs(arguments):
    names = (one.name for one in fields(trials.Settings))
    settings = trials.Settings(**{name: getattr(arguments, name) for name in names})
    if trial := BY_SEED.get(arguments.what):
        return [(trial, seed, settings) for seed in arguments.seeds or range(5000)]
    if arguments.what in open_trials.GENERATORS:
        chosen = arguments.seeds or range(5000)
        return open_trials.list_jobs(
            chosen, settings, arguments.through, arguments.keep, arguments.what
        )
    pairs = itertools.product(arguments.seeds or range(10), arguments.kinds or problems.KINDS)
    return [(trials.try_problem, (kind, seed), settings) for seed, kind in pairs]


def main():
    arguments, total, start = parse(), trials.Outcome(), time.monotonic()
    if arguments.what == "planning":
        return scaling.main()
    jobs = list_jobs(arguments)
    for done, outcome in enumerate(trials.run_jobs(jobs, arguments.jobs), 1):
        total.add(outcome)
        if done % PROGRESS_EVERY == 0:
            print(f"{done} of {len(jobs)}", file=sys.stderr, flush=True)
        for failure in outcome.failures:
            print(f"FAILED {failure}\n", flush=True)
        if arguments.seconds and time.monotonic() - start > arguments.seconds:
            break
    if arguments.what in open_trials.GENERATORS:
        arguments.save.mkdir(parents=True, exist_ok=True)
        print(open_trials.take_plan_counts(total, arguments.save / "plans.txt"))
    counts = ", ".join(f"{count} {name}" for name, count in sorted(total.runs.items()))
    print(f"ran {counts or 'nothing'} in {time.monotonic() - start:.0f} s", end="; ")
    print(f"{len(total.failures)} failed")
    return 1 if total.failures or not total.runs else 0
