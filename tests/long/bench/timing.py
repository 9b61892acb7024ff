"""Times contenders in turns, so that a change in the machine's speed meets them all."""

import statistics
import time
from functools import partial

MIN_ROUNDS, ROUNDS = 3, 7


def turn(run, seconds):
    """The median milliseconds of the later half of as many runs as fit."""
    times, end = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    # The first runs refill caches, and wait for the scheduler to spread threads that have slept.
    return 1e3 * statistics.median(times[len(times) // 2 :])


def take_turns(measures, seconds):
    """Each name's result in each round. Slow contenders get fewer rounds."""
    results = {name: [] for name in measures}
    end = time.perf_counter() + 1.5 * seconds
    for done in range(ROUNDS):
        if done >= MIN_ROUNDS and time.perf_counter() > end:
            break
        for name in list(measures)[:: -1 if done % 2 else 1]:
            results[name].append(measures[name]())
    return results


def race(turns, seconds):
    """`turns` maps each name to a function of the seconds that its turn may take."""
    share = seconds / ROUNDS / len(turns)
    return take_turns({name: partial(one, share) for name, one in turns.items()}, seconds)
