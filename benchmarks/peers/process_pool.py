"""One long-lived process for each core, so that a warm-up call absorbs imports and compilation."""

import functools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np


@functools.cache
def _get_executors():
    context = multiprocessing.get_context("spawn")
    # A library sizes its thread pool from the affinity, so each process uses one thread.
    return [
        ProcessPoolExecutor(1, context, os.sched_setaffinity, (0, {core}))
        for core in sorted(os.sched_getaffinity(0))
    ]


def distribute_runs(function, run_count):
    """Call `function` with an equal share of the run indices on each core; join the results."""
    executors = _get_executors()[:run_count]
    shares = np.array_split(np.arange(run_count), len(executors))
    futures = [each.submit(function, share) for each, share in zip(executors, shares, strict=True)]
    return np.concatenate([future.result() for future in futures])
