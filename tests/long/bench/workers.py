"""Processes that prepare many models at once, before anything is timed."""

import importlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

CORES = len(os.sched_getaffinity(0))


def limit_threads(threads):
    os.environ["OMP_NUM_THREADS"] = str(threads)
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = str(2 * threads)


def pool(processes, sharing):
    """`sharing` processes in all will work at once."""
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(processes, context, limit_threads, (max(CORES // sharing, 1),))


def in_pytorch(function, *arguments):
    """Lets a process call into bench.pytorch without its parent's importing PyTorch."""
    return getattr(importlib.import_module("long.bench.pytorch"), function)(*arguments)
