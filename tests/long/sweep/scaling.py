"""How planning grows with a graph: each shape of graph at 1,000 nodes and at 10,000."""

from statistics import mean

from tools.sweep.probe import Probe

SMALL, LARGE, MOST_GROWTH, ROUNDS = 1000, 10000, 12, 7
SHAPE = [1, 8, 8, 8]
OFFLINE = {"target": "cpu-avx512", "offline": True}


class Document:
    def __init__(self):
        self.nodes, self.constants, self.outputs = [], [], []

    def op(self, op, *inputs, **attrs):
        name = f"t{len(self.nodes)}"
        self.nodes.append({"op": op, "inputs": inputs, "outputs": [name], "attrs": attrs})
        return name

    def weight(self, *shape):
        name = f"w{len(self.constants)}"
        self.constants.append(
            {"name": name, "dtype": "float32", "shape": shape, "data": [0.5] * 64}
        )
        return name


def pointwise_chain(d, x):
    return d.op("Tanh", d.op("Add", x, "x"))


def diamonds(d, x):
    return d.op("Add", d.op("Sin", x), d.op("Transpose", x, perm=[0, 2, 3, 1]))


def residual_blocks(d, x):
    y = d.op("Relu", d.op("Conv", x, d.weight(8, 8, 1, 1)))
    return d.op("Add", x, d.op("MaxPool", y, kernel_shape=[3, 3], pads=[1] * 4))


def attention_blocks(d, x):
    queries, keys, values = (d.op("MatMul", x, d.weight(8, 8)) for _ in range(3))
    scores = d.op("MatMul", queries, d.op("Transpose", keys, perm=[0, 1, 3, 2]))
    y = d.op("Add", x, d.op("MatMul", d.op("Softmax", scores), values))
    return d.op("LayerNormalization", y, d.weight(8, 8), axis=2)


def many_readers(d, x):
    return d.op("Max", x, d.op("Softmax", d.op("Mul", "x", d.weight(8, 8))))


def many_outputs(d, x):
    d.outputs.append(d.op("Exp", x))
    return d.op("Softmax", x)


def long_skips(d, x):
    """Many temporaries are live at once."""
    halfway = d.nodes[len(d.nodes) // 2]["outputs"][0] if d.nodes else x
    return d.op("Softmax", d.op("Add", x, halfway))


BLOCKS = [pointwise_chain, diamonds, residual_blocks, attention_blocks]
BLOCKS += [many_readers, many_outputs, long_skips]


def repeated(block, nodes):
    d, x = Document(), "x"
    while len(d.nodes) < nodes:
        x = block(d, x)
    inputs = [{"name": "x", "dtype": "float32", "shape": SHAPE}]
    return {**vars(d), "inputs": inputs, "outputs": [*d.outputs, x]}


def memory(probe, block):
    """Bytes at each size."""
    return [probe.plan(repeated(block, nodes))["plan_bytes"] for nodes in (SMALL, LARGE)]


def time_of(document):
    """In a process of its own, as a load is. A tiny graph first pays what does not grow."""
    with Probe() as probe:
        probe.plan(repeated(attention_blocks, 1), **OFFLINE)
        return probe.plan(document, **OFFLINE)["plan_ns"]


def times(block):
    """Nanoseconds at each size, in the round whose growth is the median.

    A round gives both sizes the same work. The best of a few short times would find quiet moments
    of the machine that a long one cannot.
    """
    small, large = repeated(block, SMALL), repeated(block, LARGE)
    half = LARGE // SMALL // 2
    rounds = []
    for _ in range(ROUNDS):
        spent = [time_of(one) for one in [small] * half + [large] + [small] * half]
        long = spent.pop(half)
        rounds.append((mean(spent), long))
    return sorted(rounds, key=lambda pair: pair[1] / pair[0])[ROUNDS // 2]


def main():
    worst = 0
    print(f"{'graph':18}{'ms':>8}{'ms':>8}{'growth':>8}{'MB':>8}{'MB':>8}{'growth':>8}")
    with Probe() as probe:
        for block in BLOCKS:
            pairs = times(block), memory(probe, block)
            figures = "".join(f"{a / 1e6:8.1f}{b / 1e6:8.1f}{b / a:8.1f}" for a, b in pairs)
            print(f"{block.__name__:18}{figures}", flush=True)
            worst = max(worst, *(b / a for a, b in pairs))
    return int(worst > MOST_GROWTH)
