"""Runs seeded cases in several processes, and words what failed."""

import collections
import functools
import itertools
import multiprocessing
import multiprocessing.util
import os
import random
from dataclasses import dataclass, field
from pathlib import Path

from tools.support.connection import Refused
from tools.sweep.graphs import random_graph
from tools.sweep.probe import Fault, Probe
from tools.sweep.problems import KINDS, random_problem
from tools.sweep.quantized import quantized_network
from tools.sweep.shrink import shrink

TARGETS = ["cpu-avx512", "cpu-neon", "nvidia", "mali-g610", "adreno-740", "intel-xe", "generic-gpu"]


@dataclass(frozen=True)
class Settings:
    target: str | None = None  # the device's own where None
    oclgrind: bool = False
    size: str = "medium"
    family: str | None = None
    schedules: int = 2  # for each family of each problem; 0 for all
    save: Path | None = None
    shrink: bool = True
    poison: bool = False
    fast: bool = False  # a kernel in half is in f16-fast
    workers: int = 0  # of a chain under Oclgrind, which otherwise runs none


@dataclass
class Outcome:
    runs: collections.Counter = field(default_factory=collections.Counter)
    failures: list = field(default_factory=list)

    def add(self, other):
        self.runs += other.runs
        self.failures += other.failures


@functools.cache
def worker_probe(**kind):
    probe = Probe(**kind)
    multiprocessing.util.Finalize(None, probe.close, exitpriority=0)
    return probe


def lacks_doubles(error):
    return isinstance(error, Refused) and "not supported: float64, which" in str(error)


def failure_on(probe, case, options):
    try:
        case.check(probe, **options)
    except (AssertionError, Fault, Refused) as error:
        return None if lacks_doubles(error) else str(error)
    return None


def judge(case, settings, options, outcome):
    """What went wrong, or None. What hasty Oclgrind dislikes must pass both surer judges."""
    if not settings.oclgrind:
        return failure_on(worker_probe(), case, options)
    if not failure_on(
        worker_probe(oclgrind=True, hasty=True, workers=settings.workers), case, options
    ):
        return None
    outcome.runs["judged again"] += 1
    failure = failure_on(worker_probe(oclgrind=True, workers=settings.workers), case, options)
    return failure or failure_on(worker_probe(), case, options)


def report(name, case, failure, settings, options):
    text = f"{name} {options}: {failure}\n{case}"
    if not settings.save:
        return text
    folder = settings.save / f"{name}-{settings.target or 'own'}".replace(" ", "-")
    case.save(folder)
    (folder / "failure.txt").write_text(text + "\n")
    return f"{text}\n  saved in {folder}"


def try_graph(seed, settings, generator=random_graph):
    case, outcome = generator(seed), Outcome(collections.Counter(graphs=1))
    for unfused in False, True:
        options = {"target": settings.target, "unfused": unfused}
        if failure := judge(case, settings, options, outcome):
            if settings.shrink:
                fails = functools.partial(
                    judge, settings=settings, options=options, outcome=Outcome()
                )
                case = shrink(case, fails)
                failure = fails(case) or failure
            outcome.failures.append(report(f"graph {seed}", case, failure, settings, options))
            break
    return outcome


def try_quantized(seed, settings):
    return try_graph(seed, settings, quantized_network)


def try_plans(seed, settings):
    """Only plans, which is quick enough to do for every target under the sanitizers."""
    outcome, kinds = Outcome(), list(KINDS)
    cases = random_graph(seed), random_problem(kinds[seed // 2 % len(kinds)], seed)
    for case, target in itertools.product(cases, [settings.target] if settings.target else TARGETS):
        options = {"target": target, "half": case.half, "unfused": seed % 3 == 0}
        outcome.runs["plans"] += 1
        try:
            worker_probe().plan(case.document(), offline=True, **options)
        except (Fault, Refused) as error:
            if not lacks_doubles(error):
                outcome.failures.append(report(f"plan {seed}", case, error, settings, options))
    return outcome


def family_of(schedule):
    return schedule.split()[0]


def fast(case, settings):
    return {"fast": True} if settings.fast and case.half else {}


def forcings(probe, case, settings, seed):
    """Each family to try, with what forces it: its rule's choice first, then others at random."""
    plan = probe.plan(
        case.document(), half=case.half, target=settings.target, **fast(case, settings)
    )
    problems = plan["problems"] + plan["apart"]
    found = [] if problems else [("pointwise", {})]
    for problem in problems:
        by_family = collections.defaultdict(list)
        for schedule in problem["legal"]:
            by_family[family_of(schedule)].append(schedule)
        for family, (first, *others) in by_family.items():
            random.Random(seed).shuffle(others)
            chosen = [first, *others][: settings.schedules or None]
            found += [(family, {problem["key"]: schedule}) for schedule in chosen]
    return [pair for pair in found if (settings.family or pair[0]) == pair[0]]


def try_problem(task, settings):
    kind, seed = task
    probe = worker_probe(oclgrind=True, hasty=True) if settings.oclgrind else worker_probe()
    case = random_problem(kind, seed, settings.size)
    case = case.poisoned(seed) if settings.poison else case
    case = case.with_half_sums() if fast(case, settings) else case
    outcome = Outcome()
    try:
        found = forcings(probe, case, settings, seed)
    except (Fault, Refused):
        found = [("planning", {})]
    for family, schedules in found:
        options = {"target": settings.target, "schedules": schedules, "split": seed % 3 == 0}
        options |= {"separate": seed % 4 < 2} | fast(case, settings)
        outcome.runs[family] += 1
        if failure := judge(case, settings, options, outcome):
            outcome.failures.append(report(f"{kind} {seed}", case, failure, settings, options))
    return outcome


def assert_right(jobs):
    total = Outcome()
    for function, task, settings in jobs:
        total.add(function(task, settings))
    assert total.runs
    assert not total.failures, "\n\n".join(total.failures)


def call(job):
    function, task, settings = job
    return function(task, settings)


def run_jobs(jobs, processes=None):
    """Yields the outcome of each (function, task, settings) as it ends."""
    processes = processes or len(os.sched_getaffinity(0))
    with multiprocessing.get_context("fork").Pool(processes) as pool:
        yield from pool.imap_unordered(call, jobs)
        pool.close()
        pool.join()
