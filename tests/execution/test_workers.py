"""The local thread pool, with mocked blocks."""

import threading
import time

import numpy as np
import pytest

from jaxsigma.execution import workers
from jaxsigma.execution.plan import Batch

TIMEOUT_SECONDS = 10


def start_sweep(monkeypatch, simulate, batch_count=20):
    monkeypatch.setattr(workers, "simulate", lambda block, device: simulate(block))
    batches = [Batch(np.array([i]), np.array([0]), lambda i=i: i) for i in range(batch_count)]
    return workers.LocalWorkers(2).simulate(batches)


def test_a_slow_consumer_bounds_the_blocks_in_memory(monkeypatch):
    started, received = [], []
    for batch, rows in start_sweep(monkeypatch, lambda i: started.append(i) or {"index": i}):
        time.sleep(0.005)
        assert len(started) <= len(received) + 2 * workers.BLOCKS_PER_WORKER
        assert rows["index"] == batch.variants[0]
        received.append(rows["index"])
    assert sorted(received) == list(range(20))


def test_an_error_neither_waits_for_running_blocks_nor_starts_queued_ones(monkeypatch):
    release, started, finished = threading.Event(), [], []

    def simulate(index):
        started.append(index)
        if index == 1:
            raise KeyboardInterrupt
        release.wait(TIMEOUT_SECONDS)
        finished.append(index)

    try:
        with pytest.raises(KeyboardInterrupt):
            list(start_sweep(monkeypatch, simulate))
        assert not finished
    finally:
        release.set()
    time.sleep(0.05)
    assert max(started) <= 2
