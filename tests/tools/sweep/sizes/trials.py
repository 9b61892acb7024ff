"""Runs random graphs with open dimensions in batches, and counts their plans."""

import collections
import contextlib
import functools
import traceback
from dataclasses import replace

from tools.support.connection import Refused
from tools.sweep import trials
from tools.sweep.flow.graphs import random_flow_graph
from tools.sweep.probe import Fault
from tools.sweep.shrink import shrink
from tools.sweep.sizes.engines import ENGINES, request_for
from tools.sweep.sizes.graphs import random_open_graph

BATCH = 8
EVERY_TARGET = "all"
GENERATORS = {"sizes": random_open_graph, "flow": random_flow_graph}


def options_for(seed, settings):
    options = {"target": settings.target, "unfused": seed % 11 == 10}
    return options | {"split": seed % 3 == 0, "separate": seed % 5 < 2}


def build_together(cases, settings):
    """A graph that fails here fails again in its own turn, and is reported then."""
    probe = trials.worker_probe()
    probe.suit({"target": settings.target})
    for seed, case in cases.items():
        with contextlib.suppress(Fault, Refused):
            request = request_for(case, queue=True, **options_for(seed, settings))
            probe.plan(case.document(), **request)


def failure_of(case, settings, options, outcome):
    failure = trials.judge(case, settings, options, outcome)
    if failure and "compile_failed" in failure:
        # The kernel may be another graph's, and would fail the rest of the batch too.
        trials.worker_probe().close()
        failure = trials.judge(case, settings, options, outcome)
        trials.worker_probe().close()
    return failure


def shrunk(case, failure, settings, options):
    def fails(one):
        found = failure_of(one, settings, options, trials.Outcome())
        # Without its node, a shape is an input's value, which is rightly refused.
        return found and found.startswith(failure.split()[0]) and "needs_constant" not in found

    case = shrink(case, fails)
    return case, failure_of(case, settings, options, trials.Outcome()) or failure


def graphs_of(kind, seeds, settings, outcome):
    """A fault in making one graph fails the sweep, but does not end it."""
    for seed in seeds:
        try:
            yield seed, GENERATORS[kind](seed, settings.size)
        except Exception:
            outcome.failures.append(f"{kind} {seed} could not be made: {traceback.format_exc()}")


def try_open_graphs(seeds, settings, through="probe", keep=False, kind="sizes"):
    outcome = trials.Outcome(collections.Counter(graphs=len(seeds)))
    cases = dict(graphs_of(kind, seeds, settings, outcome))
    if through == "probe" and not settings.oclgrind:
        build_together(cases, settings)
    for seed, case in cases.items():
        shown = options_for(seed, settings)
        options, name = shown | {"engine": ENGINES[through]}, f"{kind} {seed}"
        if failure := failure_of(case, settings, options, outcome):
            if settings.shrink:
                case, failure = shrunk(case, failure, settings, options)
            outcome.failures.append(trials.report(name, case, failure, settings, shown))
            continue
        if keep:
            print(trials.report(name, case, "passed", settings, shown), flush=True)
        if case.plans - {None}:
            outcome.runs[seed, settings.target or "own", len(case.plans)] = 1
    return outcome


def list_jobs(seeds, settings, through="probe", keep=False, kind="sizes"):
    """For every target, each batch takes the next one."""
    trial = functools.partial(try_open_graphs, through=through, keep=keep, kind=kind)
    is_rotating = settings.target == EVERY_TARGET or through == "planner" and not settings.target
    batches = collections.defaultdict(list)
    for seed in seeds:
        batches[seed // BATCH].append(seed)
    targets = trials.TARGETS if is_rotating else [settings.target]
    return [
        (trial, batch, replace(settings, target=targets[number % len(targets)]))
        for number, batch in batches.items()
    ]


def take_plan_counts(outcome, path):
    """Moves each graph's count of plans from the outcome to a file, and sums them up."""
    rows = sorted(key for key in outcome.runs if isinstance(key, tuple))
    for row in rows:
        del outcome.runs[row]
    path.write_text("".join(f"{seed} {target} {plans}\n" for seed, target, plans in rows))
    counts = sorted(collections.Counter(plans for *_, plans in rows).items())
    summary = ", ".join(f"{graphs} took {plans}" for plans, graphs in counts)
    return f"plans for each graph's sizes: {summary or 'not counted'}; by seed in {path}"
