"""Runs the kernel sweeps and whole networks for their results, on other OpenCL drivers."""

import argparse
import itertools
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tools.support.connection import Refused
from tools.support.daemon import BUILD
from tools.sweep import problems, tolerance, trials
from tools.sweep.probe import Fault, Probe

from long.bench import accuracy, models
from long.edge import networks, witnesses
from long.edge.drivers import DRIVERS, Driver
from long.edge.networks import Network
from long.edge.packages import Failure

NETWORKS = ("mobilenet_v2", "resnet18", "minilm_16")
OWN = "own"
TARGETS = (OWN, "mali-g610", "mali-g52-mesa", "adreno-740-mesa", "intel-xe")
NETWORK_SECONDS = 3600


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--driver", nargs="+", choices=DRIVERS, default=list(DRIVERS))
    add(
        "--target", nargs="+", default=TARGETS, help=f"to plan for: {', '.join(TARGETS)} by default"
    )
    add("--only", choices=["features", "kernels", "networks"], help="features are always checked")
    add("--kinds", nargs="+", choices=problems.KINDS, metavar="KIND", help="kernels: %(choices)s")
    add("--family", help="kernels: only this family's schedules")
    add("--cases", type=int, default=1, help="kernels: of each kind, in each precision")
    add("--schedules", type=int, default=2, help="kernels: for each family and case; 0 for all")


def say(is_good: bool, text: str) -> bool:
    print(text if is_good else f"FAILED {text}", flush=True)
    return is_good


def check_features(driver: Driver) -> bool:
    verdicts = []
    with Probe() as probe:
        for feature in witnesses.WITNESSES:
            try:
                is_native = witnesses.is_native(probe, feature)
                verdict = f"{feature} are {'native' if is_native else 'not native'}"
                verdicts.append(say(is_native or feature not in driver.native, f"  {verdict}"))
            except (AssertionError, Fault, Refused) as error:
                verdicts.append(say(False, f"  {feature}: {error}"))
    return all(verdicts)


def check_platform(driver: Driver) -> str:
    """Returns the device's name."""
    graph = {"inputs": [{"name": "x", "dtype": "float32", "shape": [1]}], "outputs": ["x"]}
    try:
        with Probe() as probe:
            plan = probe.plan(graph | {"nodes": []})
    except (Fault, Refused) as error:
        raise Failure(f"{driver.name} does not open: {error}") from None
    if plan["platform"] != driver.platform:
        raise Failure(f"the probe opened {plan['platform']} in place of {driver.platform}")
    return str(plan["device"])


def sweep(driver: Driver, target: str, precision: str, arguments: argparse.Namespace) -> bool:
    start, total = time.monotonic(), trials.Outcome()
    settings = trials.Settings(
        target=None if target == OWN else target,
        family=arguments.family,
        schedules=arguments.schedules,
        save=BUILD / "failures" / driver.name / precision,
        fast=precision == "f16-fast",
    )
    # Odd seeds are in half.
    seeds = range(precision != "f32", 2 * arguments.cases, 2)
    tasks = itertools.product(arguments.kinds or problems.KINDS, seeds)
    jobs = [(trials.try_problem, task, settings) for task in tasks]
    for outcome in trials.run_jobs(jobs, arguments.jobs):
        total.add(outcome)
        for failure in outcome.failures:
            say(False, f"{failure}\n")
    count, seconds = sum(total.runs.values()), time.monotonic() - start
    verdict = f"{count} kernels in {seconds:.0f} s; {len(total.failures)} failed"
    return say(count > 0 and not total.failures, f"  {target:16} {precision:8} {verdict}")


def outputs_of(network: Network, target: str, precision: str) -> dict[str, Any]:
    options = {"half": precision != "f32", "fast": precision == "f16-fast", "once": True}
    with Probe(timeout=NETWORK_SECONDS) as probe:
        result = probe.run(
            None,
            network.tensors("in"),
            file=str(network.path),
            shapes=network.shapes(),
            target=None if target == OWN else target,
            **options,
        )
    return dict(result["outputs"])


def bound(network: Network, precision: str, error: float) -> float:
    """In f32 and f16, that of `make accuracy`."""
    model = models.MODELS.get(network.name) or models.Model(network.name, "", dict)
    if precision == "f16-fast":
        return float(max(tolerance.HALF_SUMS, model.tolerance))
    return float(accuracy.tolerance(model, precision, network.path, error))


def check_network(network: Network, target: str, precision: str) -> bool:
    """Against ONNX Runtime's results where they lie beside it, and else against our own in f32."""
    start, name = time.monotonic(), f"  {target:16} {precision:8} {network.name:20}"
    try:
        expected = network.tensors("out") or outputs_of(network, OWN, "f32")
        actual = outputs_of(network, target, precision)
    except (Fault, Refused) as error:
        return say(False, f"{name} {error}")
    found = accuracy.error_of([actual[name] for name in expected], expected.values())
    allowed, seconds = bound(network, precision, found), time.monotonic() - start
    return say(found <= allowed, f"{name} error {found:.1e} of {allowed:.1e} in {seconds:.0f} s")


def check_driver(driver: Driver, chosen: Sequence[Network], arguments: argparse.Namespace) -> bool:
    print(f"{driver.name} {driver.version(arguments.folder)}: {check_platform(driver)}", flush=True)
    verdicts = [check_features(driver)]
    # On a CPU's own target, f16-fast is f16.
    settings = [
        (target, precision)
        for target, precision in itertools.product(arguments.target, arguments.precision)
        if (target, precision) != (OWN, "f16-fast") or "f16" not in arguments.precision
    ]
    if arguments.only in (None, "kernels"):
        verdicts += [sweep(driver, *setting, arguments) for setting in settings]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        runs = [pool.submit(check_network, one, *setting) for setting in settings for one in chosen]
        return all(verdicts + [run.result() for run in runs])


def run(arguments: argparse.Namespace) -> bool:
    names = arguments.names or NETWORKS if arguments.only in (None, "networks") else []
    chosen, failed = networks.find(names, arguments.models), []
    for network in chosen:
        if not network.tensors("in"):
            raise Failure(
                f"{network.path} needs its inputs beside it, as {network.name}.in.NAME.npy"
            )
    for driver in map(DRIVERS.__getitem__, arguments.driver):
        with driver.chosen(arguments.folder, sorted({one.path.parent for one in chosen})):
            failed += [] if check_driver(driver, chosen, arguments) else [driver.name]
    return say(not failed, f"on {', '.join(failed)}" if failed else "Passed")
