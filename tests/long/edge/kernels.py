"""The kernels that the daemon would compile for a model on a target, and the work of each."""

import collections
import contextlib
import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tools.support.daemon import BUILD, Daemon

from long.edge.networks import Network
from long.edge.packages import output_of

HEADING = re.compile(r"^// ==== (\w+), for launch.*\n", re.MULTILINE)
Launch = dict[str, Any]


@dataclass(frozen=True)
class Kernel:
    name: str
    source: str
    options: str


@dataclass(frozen=True)
class Use:
    """A kernel's launches in one model."""

    kernel: Kernel
    model: str
    precision: str
    family: str
    problem: str
    schedule: str
    flops: int
    bytes: int


def split_sources(text: str) -> dict[str, str]:
    parts = HEADING.split(text)
    return {name: source.rstrip() + "\n" for name, source in zip(parts[1::2], parts[2::2])}


def assign_families(launches: list[Launch]) -> None:
    """A plan counts a problem's work at its last launch. Where there are several, as in Winograd's
    method, it is done in the one before that; the others are the family's `+` launches."""
    stages: list[Launch] = []
    for launch in launches:
        if not launch["schedule"]:
            launch["family"] = launch["name"].split("_")[0]
            continue
        launch["family"] = launch["schedule"].split()[0]
        if launch["auxiliary"]:
            stages.append(launch)
        elif stages:
            stages[-1]["flops"], launch["flops"] = launch["flops"], 0
            for other in *stages[:-1], launch:
                other["family"] += "+"
            stages = []


def uses_in(plan: dict[str, Any], sources: dict[str, str], model: str, precision: str) -> list[Use]:
    assign_families(plan["launches"])
    by_name = collections.defaultdict(list)
    for launch in plan["launches"]:
        by_name[launch["name"]].append(launch)
    return [
        Use(
            Kernel(name, sources[name], plan["build_options"]),
            model,
            precision,
            first["family"],
            first["problem"] or ", ".join(one["op"] for one in first["operators"]),
            first["schedule"] or "",
            sum(launch["flops"] for launch in [first, *others]),
            sum(launch["bytes"] for launch in [first, *others]),
        )
        for name, (first, *others) in by_name.items()
    ]


class Planner(contextlib.ExitStack):
    """Asks a daemon of its own, which plans for a target without a driver."""

    def __init__(self, shapes: Sequence[str] = ()) -> None:
        super().__init__()
        self.shapes = shapes
        self.daemon = self.enter_context(
            Daemon(self.enter_context(tempfile.TemporaryDirectory(prefix="opfuse-")))
        )

    def _explain(self, network: Network, *options: str) -> str:
        own = [f"{name}={'x'.join(map(str, x))}" for name, x in network.shapes().items()]
        for shape in self.shapes or own:
            options += ("--shape", shape)
        socket = ("--socket", self.daemon.socket)
        return output_of(BUILD / "opfuse", "explain", network.path, *socket, *options)

    def uses(self, network: Network, target: str, precision: str) -> list[Use]:
        options = ("--target", target, "--precision", precision)
        plans = json.loads(self._explain(network, *options, "--json"))
        sources = split_sources(self._explain(network, *options, "--source"))
        # A model with open sizes may have several.
        plans = plans if isinstance(plans, list) else [plans]
        return [use for plan in plans for use in uses_in(plan, sources, network.name, precision)]
