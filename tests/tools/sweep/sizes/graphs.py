"""Random graphs with open dimensions: odd ones, convolutional networks and decoders."""

import math

from tools.reference.pointwise import ONNX_CODES
from tools.sweep import graphs, networks
from tools.sweep.case import Unfit
from tools.sweep.sizes import steps
from tools.sweep.sizes.builder import SIZES, Extent, OpenBuilder

# The most elements in a tensor, and the largest open dimension.
LIMITS = {"small": (3000, 20), "medium": (20000, 80), "large": (200000, 300)}
TRIES = 60
ONES, ZERO = SIZES - 2, SIZES - 1  # the sizes at which some dimensions are 1, and one is 0


def open_extents(g, *largest, zero):
    """Dimensions up to those given. The first size has no 0 or 1, and the third is the largest.

    The next two lie just below the second and third, so that even narrow plans run at two sizes.
    """
    ones = [g.chance(0.6) for _ in largest]
    ones[g.between(0, len(ones) - 1)] = True
    extents = []
    for place, most in enumerate(largest):
        each = [g.between(2, min(most, 9)), g.between(1, most), g.between(most // 2 + 1, most)]
        each += [max(n - g.between(0, 3), 2) if n > 1 else n for n in each[1:]]
        each.append(1 if ones[place] else g.between(1, most))
        each.append(0 if place == zero else g.between(1, most))
        extents.append(Extent(each))
    return extents


def start_odd(g):
    rank = g.pick(1, 2, 2, 3, 3, 3, 4, 4, 4, 5)
    axes = g.rng.permutation(rank)[: g.pick(1, 2, 2, 2, 3)].tolist()
    shape = [1 if axis in axes else g.pick(*graphs.EXTENTS) for axis in range(rank)]
    room = g.most_elements / 3 / math.prod(shape)
    if room < 3 ** len(axes):
        return start_odd(g)
    most = min(int(room ** (1 / len(axes))), g.most_extent)
    extents = open_extents(g, *[most] * len(axes), zero=0)
    for axis, n in zip(axes, extents):
        shape[axis] = extents[0] if g.chance(0.1) else n
    return g.input(shape, g.pick(*ONNX_CODES) if g.chance(0.2) else "float32")


def start_image(g):
    """A window needs pixels, so it is the batch that is 0."""
    channels = g.pick(3, *networks.CHANNELS)
    side = max(int(math.sqrt(g.most_elements / 4 / max(channels, 16))), 3)
    batch, height, width = open_extents(g, 2, side, side + g.pick(0, side // 2), zero=0)
    if g.chance(0.5):
        batch = Extent([*[1] * ZERO, 0])
    if g.chance(0.5):
        # Windows without padding get their turn; the batch is then the one that is 1.
        height, width = (Extent(max(n, 3) for n in side.each) for side in (height, width))
        batch = Extent([*batch.each[:ONES], 1, 0])
    return g.input((batch, channels, g.pick(height, height, height, g.between(2, 6)), width))


def start_sequence(g):
    most = min(g.most_extent, int(math.sqrt(g.most_elements / 16)))
    batch, length, g.past = open_extents(g, 2, most, most, zero=g.pick(0, 1, 2, 2))
    if 0 not in batch.each and g.chance(0.5):
        batch = 1
    width = g.pick(8, 16, 24, 32, 64 if g.most_elements > 5000 else 12)
    if g.chance(0.3):
        words = g.given(lambda one, *dims: one.rng.integers(0, 50, dims), batch, length)
        return g.Gather(g.weight((50, width)), words)
    return g.input((batch, length, width))


def any_step(g, x):
    return g.pick(graphs.random_step, steps.random_step)(g, x)


def image_step(g, x):
    if x.rank != 4 or not x.is_float or x.shape[1].is_open or g.chance(0.1):
        return any_step(g, x)
    return g.pick(*networks.STEPS, *steps.IMAGE_STEPS)(g, x)


def sequence_step(g, x):
    if x.rank != 3 or not x.is_float or x.shape[2].is_open or g.chance(0.1):
        return any_step(g, x)
    return g.pick(*steps.SEQUENCE_STEPS)(g, x)


def grow(g, take_step):
    """Adds a step, or leaves the graph as it was."""
    nodes, wanted = len(g.nodes), len(g.wanted)
    try:
        made = take_step(g, g.pool[-1] if g.chance(0.7) else g.pick(*g.pool))
        made = made if isinstance(made, list) else [made]
        if any(y.value.size > g.most_elements or y.rank > graphs.MAX_RANK for y in made):
            raise Unfit
        g.pool += made
    except (Unfit, ValueError):  # a step for fixed shapes may draw from an empty range
        del g.nodes[nodes:], g.wanted[wanted:]


def has_size(case, n):
    return any(n in one.each for x in case.leaves(constant=False) for one in x.shape if one.is_open)


# How each kind starts and grows, and its most steps.
ODD = start_odd, any_step, 8
KINDS = [ODD, (start_image, image_step, 5), ODD, (start_sequence, sequence_step, 3)]


def random_open_graph(seed, size="medium"):
    """Each has a size with a 0, and a size with a 1. One in nine is in half precision."""
    start, take_step, most_steps = KINDS[seed % len(KINDS)]
    for attempt in range(TRIES):
        g = OpenBuilder(seed * TRIES + attempt, half=seed % 9 == 8)
        g.most_elements, g.most_extent = LIMITS[size]
        g.pool = [start(g)]
        count = g.between(most_steps // 4 + 1, most_steps)
        for _ in range(TRIES):
            if len(g.pool) <= count:
                grow(g, take_step)
        read = {name for node in g.nodes if node["op"] != "Shape" for name in node["inputs"]}
        case = g.case(*(x for x in g.pool[1:] if x.name not in read or g.chance(0.1)))
        if has_size(case, 0) and has_size(case, 1):
            return case
    raise RuntimeError(f"seed {seed} gives no graph")
