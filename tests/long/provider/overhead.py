"""Times models through the provider and through opfuse.Session, in turns, on one daemon.

It runs in the installed environment, and prints each model's milliseconds as JSON.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import opfuse


def milliseconds(run):
    start = time.perf_counter()
    run()
    return 1e3 * (time.perf_counter() - start)


def compare(path, feed, seconds):
    """The medians of Session.run's time, and of what the provider adds in the same round.

    A turn's first run is not counted, since it refills the caches.
    """
    with opfuse.Session(path) as ours:
        sessions = {"provider": onnxruntime.InferenceSession(path), "session": ours}
        runs = {name: partial(session.run, None, feed) for name, session in sessions.items()}
        for run in runs.values():
            run()
        times, end = {name: [] for name in runs}, time.perf_counter() + seconds
        while time.perf_counter() < end:
            for name, run in runs.items():
                run()
                times[name].append(milliseconds(run))
            runs = dict(reversed(runs.items()))
    added = np.subtract(times["provider"], times["session"])
    return np.median(times["session"]), np.median(added)


def main(seconds, *pairs):
    opfuse.enable_onnxruntime()
    models = zip(map(Path, pairs[::2]), map(np.load, pairs[1::2]))
    print(json.dumps({m.stem: compare(m, dict(feed), float(seconds)) for m, feed in models}))


if __name__ == "__main__":
    main(*sys.argv[1:])
