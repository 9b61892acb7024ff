"""The models that the checks take: the benchmark's, by name, or any file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from long.bench import export, models
from long.edge.packages import Failure

# What the benchmark times on a CPU.
BENCHMARK = ("core", "wide", "pretrained")
PRECISIONS = ("f32", "f16", "f16-fast")


@dataclass(frozen=True)
class Network:
    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    def tensors(self, side: str) -> dict[str, Any]:
        """The inputs ("in") or ONNX Runtime's outputs ("out") that the benchmark put beside it."""
        return dict(export.tensors(self.path, side))

    def shapes(self) -> dict[str, list[int]]:
        return {name: list(np.shape(x)) for name, x in self.tensors("in").items()}


def find(names: Sequence[str], folder: Path) -> list[Network]:
    """Exports into `folder` those of the benchmark's models that are not there yet."""
    paths: list[Path] = []
    for name in names:
        chosen = models.select([name])
        if not chosen and not Path(name).is_file():
            raise Failure(f"{name} is neither a file nor one of the benchmark's models or suites")
        if chosen:
            folder.mkdir(parents=True, exist_ok=True)
        paths += [export.export(model, folder) for model in chosen] or [Path(name)]
    return [Network(path) for path in dict.fromkeys(path.resolve() for path in paths)]
