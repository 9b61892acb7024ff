"""A graph with its inputs and right outputs, and the verdict on what an engine made of it."""

import dataclasses
import re

import numpy as np
from tools.support.connection import Refused

VERDICTS = "passed", "refused", "withdrawn", "random", "failed", "wrong"
PASSED, REFUSED, WITHDRAWN, RANDOM, FAILED, WRONG = VERDICTS

# What docs/operators.md says is left out. Any other refusal is a failure.
OUT_OF_SCOPE = re.compile(
    r"operator \S+|dtype \S+|.*, which is \w+|.*float64.*|[4-9]-D \w+|rank \d+, .*"
    r"|.* training.mode.*"
    r"|.* at opset [1-6]\b.*|.* computed at run time .*"
)


@dataclasses.dataclass
class Case:
    name: str
    document: dict
    feeds: dict  # by name
    expected: list  # in the order of the document's outputs
    rtol: float = 1e-3  # these two are the backend suite's
    atol: float = 1e-7
    is_withdrawn: bool = False  # ONNX has since changed what it expects

    def with_constants(self, names):
        """The same, with these inputs given as constants."""
        constants = [
            {**port, "shape": self.feeds[port["name"]].shape, "data": self.bytes_of(port["name"])}
            for port in self.document.get("inputs", [])
            if port["name"] in names
        ]
        document = {
            **self.document,
            "inputs": [p for p in self.document.get("inputs", []) if p["name"] not in names],
            "constants": self.document.get("constants", []) + constants,
        }
        feeds = {name: value for name, value in self.feeds.items() if name not in names}
        return dataclasses.replace(self, document=document, feeds=feeds)

    def bytes_of(self, name):
        return self.feeds[name].tobytes()

    @property
    def shapes(self):
        return {name: value.shape for name, value in self.feeds.items()}


def refused_phrases(message):
    listed = re.fullmatch(r"not supported: (.*?)(\. To run the model up to there.*)?", message)
    without_places = re.sub(r" \(\w+ '[^']*'( and \d+ more)?\)", "", listed[1]) if listed else ""
    return without_places.split("; ")


def difference(case, actual, expected):
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        return f"{actual.dtype}{list(actual.shape)} for {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind == "f":
        wide = actual.astype(np.float64), expected.astype(np.float64)
        agrees = np.isclose(*wide, rtol=case.rtol, atol=case.atol, equal_nan=True)
    else:
        agrees = actual == expected
    if np.all(agrees):
        return None
    return (
        f"{np.size(agrees) - np.count_nonzero(agrees)} of {np.size(agrees)} differ: "
        f"{actual[~agrees][:4]} for {expected[~agrees][:4]}"
    )


def judge_draws(case, outcome):
    """ONNX fixes no generator, so only dtypes and shapes can agree. The host draws nothing."""
    if isinstance(outcome, Refused):
        return (RANDOM, "") if "cannot fold" in str(outcome) else (FAILED, str(outcome))
    kinds = [[(y.dtype, y.shape) for y in side] for side in (outcome, case.expected)]
    return (RANDOM, "") if kinds[0] == kinds[1] else (WRONG, f"{kinds[0]} for {kinds[1]}")


def judge(case, outcome):
    """A verdict and its reason, for a list of outputs or a refusal."""
    if any(node["op"].startswith("Random") for node in case.document["nodes"]):
        return judge_draws(case, outcome)
    if isinstance(outcome, Refused):
        phrases = refused_phrases(outcome.error["message"])
        is_allowed = outcome.code == "unsupported" and all(map(OUT_OF_SCOPE.fullmatch, phrases))
        return (REFUSED, phrases[0]) if is_allowed else (FAILED, str(outcome))
    for name, actual, expected in zip(case.document["outputs"], outcome, case.expected):
        if reason := difference(case, actual, np.asarray(expected)):
            return WITHDRAWN if case.is_withdrawn else WRONG, f"{name}: {reason}"
    return PASSED, ""
