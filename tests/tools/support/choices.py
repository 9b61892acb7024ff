"""Seeded choices, from a subclass's `rng`."""


class Choices:
    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, low, high, count):
        return [self.int(low, high) for _ in range(count)]

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]
