"""Simulating blocks on this machine's cores or accelerators."""

import itertools
import os
import threading
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import Protocol, runtime_checkable

import jax

from jaxsigma.backends.program import get_memory_limit
from jaxsigma.errors import validate_integer
from jaxsigma.execution.blocks import Rows, get_environment_info, simulate
from jaxsigma.execution.plan import Batch, Hardware

#: The blocks in flight for each worker. The limit bounds memory when the disk is the bottleneck.
BLOCKS_PER_WORKER = 2


@runtime_checkable
class Workers(Protocol):
    """A pool that simulates blocks."""

    hardware: Hardware
    environment: dict[str, str]

    def simulate(self, batches: list[Batch]) -> Generator[tuple[Batch, Rows]]:
        """Yield each batch with its rows, in order of completion."""
        ...


def detect_local_hardware() -> Hardware:
    """Return this machine's hardware: a worker for each accelerator, or else for each core."""
    devices = jax.local_devices()
    if devices[0].platform != "cpu":
        return Hardware(len(devices), memory=min(map(get_memory_limit, devices)))
    return Hardware(max(os.process_cpu_count() or 1, len(devices)))


class LocalWorkers:
    """Threads that each use one device. A running block releases the interpreter lock.

    Args:
        workers: The number of threads; by default, one for each accelerator or core.
    """

    def __init__(self, workers: int | None = None) -> None:
        workers = None if workers is None else validate_integer("workers", workers, 1, 10_000)
        hardware = detect_local_hardware()
        self.hardware = hardware._replace(workers=workers or hardware.workers)
        self.environment = get_environment_info()

    def simulate(self, batches: list[Batch]) -> Generator[tuple[Batch, Rows]]:
        """Yield each batch with its rows, in order of completion."""
        devices, thread = itertools.cycle(jax.local_devices()), threading.local()

        def assign_device() -> None:
            thread.device = next(devices)

        def simulate_batch(batch: Batch) -> tuple[Batch, Rows]:
            return batch, simulate(batch.build(), thread.device)

        executor = ThreadPoolExecutor(self.hardware.workers, initializer=assign_device)
        submissions = (executor.submit(simulate_batch, batch) for batch in batches)
        try:
            futures = list(itertools.islice(submissions, BLOCKS_PER_WORKER * self.hardware.workers))
            while futures:
                futures.remove(future := wait(futures, return_when=FIRST_COMPLETED).done.pop())
                yield future.result()
                futures.extend(itertools.islice(submissions, 1))
        finally:
            # Waiting for the running blocks would delay Ctrl-C.
            executor.shutdown(wait=False, cancel_futures=True)
