"""The random choices that a recipe makes."""

import numpy as np
from tools.support.choices import Choices

RECIPES = {}
FIRST_ONLY = "BatchNormalization", "Dropout"  # whose other outputs are for training


def recipe(names):
    def register(function):
        RECIPES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def full_name(schema):
    return f"{schema.domain}.{schema.name}".lstrip(".")


def ints(values):
    return np.array(values, np.int64)


class Draw(Choices):
    def __init__(self, schema, dtype, rng):
        self.op, self.opset, self.dtype, self.rng = schema.name, schema.since_version, dtype, rng
        self.schema, self.outputs = schema, 1 if schema.name in FIRST_ONLY else len(schema.outputs)
        # For each output, each sequence's rows that the operator specifies. The rest must be zeros.
        self.defined_rows = []

    def shape(self, least=0, most=4):
        return self.ints(1, 5, self.int(least, most))

    def axis(self, rank):
        return self.int(-rank if self.opset >= 11 else 0, rank - 1)

    def axes(self, rank):
        chosen = self.rng.permutation(rank)[: self.int(1, rank)]
        return [int(axis) - rank * (self.opset >= 11 and self.int(0, 1)) for axis in chosen]

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        return [self.pick(extent, extent, 1) for extent in shape[self.int(0, len(shape)) :]]

    def tensor(self, shape, dtype=None, positive=False):
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "f":
            values = self.rng.normal(0, 2, shape)
            return np.array(np.abs(values) + 0.25 if positive else values, dtype)
        low = 1 if positive else 0 if dtype.kind in "ub" else -9
        return np.array(self.rng.integers(low, 2 if dtype.kind == "b" else 10, shape), dtype)

    def maybe(self, value):
        return self.pick(value, None)

    def node(self, inputs, settings):
        inputs = list(inputs) + [None] * (len(self.schema.inputs) - len(inputs))
        attributes = {}
        for name, value in settings.items():
            places = [i for i, formal in enumerate(self.schema.inputs) if formal.name == name]
            if value is not None and name in self.schema.attributes:
                attributes[name] = value
            elif value is not None and places:
                inputs[places[0]] = np.array(value, np.float32 if name == "scales" else np.int64)
        while inputs and inputs[-1] is None:
            inputs.pop()
        return inputs, attributes
