"""A graph with open dimensions, with its inputs and its right results at each of several sizes."""

import json
from dataclasses import dataclass, field

import numpy as np

from tools.sweep.case import Case


@dataclass(frozen=True)
class OpenCase(Case):
    """Its `tensors` have open shapes."""

    sizes: dict  # each size's number and tensors, in the order in which they run
    pairs: dict  # outputs to the inputs that they become, as state
    is_guided: bool  # the first plan is made for the first run, not for ordinary sizes
    plans: set = field(default_factory=set)  # those that the runs of the last check took

    @property
    def has_one_plan(self) -> bool:
        """Its sizes differ only in values, and those may cause no compile."""
        return not any(n.is_open for x in self.leaves(constant=False) for n in x.shape)

    def at_each_size(self):
        shared = self.constants, self.nodes, self.outputs, self.half
        return {size: Case(tensors, *shared) for size, tensors in self.sizes.items()}

    def state(self):
        inputs = {x.name for x in self.leaves(constant=False)}
        return {y: x for y, x in self.pairs.items() if y in self.outputs and x in inputs}

    def check(self, probe, engine, **options):
        """`engine` yields the size, the plan and the outputs of each of its runs."""
        self.plans.clear()
        for size, plan, outputs in engine(self, probe, **options):
            self.plans.add(plan)
            for name, actual in outputs.items():
                mismatch = self.sizes[size][name].mismatch(actual)
                assert not mismatch, f"at size {size}: {mismatch}"
        assert len(self.plans) == 1 or not self.has_one_plan, "values alone took a new plan"

    def save(self, folder):
        """Writes graph.json, and a folder of .npy files for each size."""
        for size, case in self.at_each_size().items():
            case.save(folder / str(size))
            (folder / str(size) / "graph.json").unlink()
        document = self.document(lambda array: np.ravel(array).tolist())
        (folder / "graph.json").write_text(json.dumps(document))

    def __str__(self):
        first = "the first" if self.is_guided else "ordinary sizes"
        return f"{super().__str__()}, state {self.state()}, sizes {[*self.sizes]}, from {first}"
