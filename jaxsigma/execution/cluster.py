"""Simulating blocks on a Dask cluster. Workers need the same versions, but no shared disk."""

import asyncio
import collections
import concurrent.futures
import contextlib
import time
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

from jaxsigma.errors import InputError
from jaxsigma.execution.blocks import Block, Rows, get_environment_info, simulate
from jaxsigma.execution.plan import Batch, Hardware
from jaxsigma.execution.workers import detect_local_hardware

CONNECT_TIMEOUT_SECONDS = 15
#: The interval between checks for workers that have joined or left, while no block finishes.
POLL_SECONDS = 1.0
#: The timeout for a compatible worker to join a cluster that has only incompatible ones.
COMPATIBLE_WORKER_SECONDS = 60
#: A block that is interrupted this many times is taken to be the cause, as by exhausting memory.
MAX_FAILURE_COUNT = 20
BLOCKS_PER_THREAD = 3


class IncompatibleWorkerError(InputError):
    """A worker's versions or device differ from the sweep's."""


@contextlib.contextmanager
def connect_client(address: str) -> Iterator[Any]:
    """Yield a Dask client of the scheduler at `address`, and close it afterwards.

    Raises:
        InputError: If Dask is not installed, or the scheduler cannot be reached.
    """
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install the `cluster` extra") from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the scheduler at {address}: {error}") from None
    with client:
        yield client


class Cluster:
    """The workers of a Dask client, including any that join later.

    An incompatible worker is refused at the start. One that joins later gets no blocks.

    Args:
        client: A `distributed.Client`.
        needs_same_processor: Whether results depend on the processor, as the xla backend's do.
    """

    def __init__(self, client: Any, needs_same_processor: bool = False) -> None:
        self.client = client
        reports = client.run(_describe_worker, on_error="return")
        for address, report in reports.items():
            if isinstance(report, ImportError):
                raise InputError(f"worker {address} lacks a package: {report}")
            if isinstance(report, Exception) and not isinstance(report, OSError):
                raise report
        workers = [report for report in reports.values() if isinstance(report, _WorkerReport)]
        workers = workers or [self._wait_for_worker()]
        hardware_names = {
            key: workers[0].environment.get(key, "") for key in ("device", "processor")
        }
        self.environment = get_environment_info() | hardware_names
        if not needs_same_processor:
            del self.environment["processor"]
        for worker in workers:
            _check_environment(worker.address, worker.environment, self.environment)
        hardware = min((worker.hardware for worker in workers), key=lambda each: each.memory)
        self.hardware = hardware._replace(workers=max(1, sum(client.nthreads().values())))

    def simulate(self, batches: list[Batch]) -> Generator[tuple[Batch, Rows]]:
        """Yield each batch with its rows, in order of completion."""
        dispatcher = _Dispatcher(self.client, self.environment, batches)
        try:
            while dispatcher.pending or dispatcher.running:
                dispatcher.submit_batches()
                if finished := dispatcher.collect_result():
                    yield finished
        finally:
            self.client.cancel([each.future for each in dispatcher.running.values()])

    def _wait_for_worker(self) -> _WorkerReport:
        """Submit a task: an adaptive cluster starts no worker until one is queued."""
        from distributed import KilledWorker

        for _ in range(MAX_FAILURE_COUNT):
            try:
                return self.client.submit(_describe_worker, pure=False).result()
            except ImportError as error:
                raise InputError(f"a worker lacks a package: {error}") from None
            except KilledWorker:
                continue
        raise InputError("every worker died while loading jaxsigma: see the workers' logs")


class _Submission(NamedTuple):
    batch: Batch
    failure_count: int = 0
    #: The addresses that may run the batch, or None for any worker.
    workers: frozenset[str] | None = None
    future: Any = None


class _Dispatcher:
    """Submits batches, and submits them again if their worker is lost or incompatible."""

    def __init__(self, client: Any, expected: dict[str, str], batches: list[Batch]) -> None:
        self.client, self.expected = client, expected
        self.pending = collections.deque(map(_Submission, batches))
        #: By the local future that fetches the result.
        self.running: dict[concurrent.futures.Future[Rows], _Submission] = {}
        self._compatible: set[str] = set()
        #: The reason why each excluded worker is incompatible, by address.
        self._excluded: dict[str, str] = {}
        self._last_usable_time = time.monotonic()

    def submit_batches(self) -> None:
        """Submit pending batches, up to `BLOCKS_PER_THREAD` for each usable thread."""
        thread_counts = self.client.nthreads()
        excluded = thread_counts.keys() & self._excluded.keys()
        if excluded:
            self._check_workers()
        usable = frozenset(thread_counts.keys() - self._excluded.keys())
        # Dask would hold these forever, waiting for workers that have left.
        for fetch, submission in list(self.running.items()):
            if submission.workers is not None and not submission.workers & usable:
                self.pending.appendleft(self.running.pop(fetch))
                submission.future.cancel()
        if excluded and not usable:
            if time.monotonic() - self._last_usable_time > COMPATIBLE_WORKER_SECONDS:
                raise InputError(f"no compatible worker is left: {self._excluded[min(excluded)]}")
            return
        self._last_usable_time = time.monotonic()

        capacity = BLOCKS_PER_THREAD * max(1, sum(thread_counts[address] for address in usable))
        while self.pending and len(self.running) < capacity:
            submission = self.pending.popleft()._replace(workers=usable if excluded else None)
            future = self.client.submit(
                _simulate_block,
                _OpaqueBlock(submission.batch.build()),
                self.expected,
                pure=False,
                workers=sorted(usable) if excluded else None,
            )
            # Fetching waits while a lost result is computed again, which must not block this loop.
            fetch = asyncio.run_coroutine_threadsafe(
                _fetch_rows(future), self.client.loop.asyncio_loop
            )
            self.running[fetch] = submission._replace(future=future)

    def collect_result(self) -> tuple[Batch, Rows] | None:
        """Return the next finished batch with its rows, or None after `POLL_SECONDS`."""
        from distributed import KilledWorker

        if not self.running:
            time.sleep(POLL_SECONDS)
            return None
        done, _ = concurrent.futures.wait(self.running, POLL_SECONDS, "FIRST_COMPLETED")
        if not done:
            return None
        submission = self.running.pop(fetch := done.pop())
        try:
            return submission.batch, fetch.result()
        except KilledWorker as error:
            self._retry(submission, error, error.allowed_failures + 1)
        except Exception as error:
            # An incompatible worker may fail in any way, such as in unpickling the block.
            self._check_workers()
            may_be_incompatible = self._excluded and not (
                submission.workers and submission.workers <= self._compatible
            )
            if not (may_be_incompatible or isinstance(error, IncompatibleWorkerError)):
                raise
            self._retry(submission, error)
        return None

    def _retry(self, submission: _Submission, error: Exception, failure_count: int = 1) -> None:
        failure_count += submission.failure_count
        if failure_count >= MAX_FAILURE_COUNT:
            raise InputError(
                f"a block failed on {failure_count} workers, the last time with: {error}"
            ) from error
        self.pending.appendleft(submission._replace(failure_count=failure_count))

    def _check_workers(self) -> None:
        """Classify the workers that have not been checked yet."""
        unchecked = self.client.nthreads().keys() - self._compatible - self._excluded.keys()
        if not unchecked:
            return
        reports = self.client.run(
            _check_worker, self.expected, workers=sorted(unchecked), on_error="return"
        )
        for address, report in reports.items():
            if report is None:
                self._compatible.add(address)
            elif isinstance(report, IncompatibleWorkerError):
                self._excluded[address] = str(report)
            elif not isinstance(report, OSError):  # a connection error means that it has left
                self._excluded[address] = f"worker {address} raised {report!r}"


class _WorkerReport(NamedTuple):
    address: str
    environment: dict[str, str]
    hardware: Hardware


class _OpaqueBlock:
    """Keeps Dask from searching a block's tuples for tasks."""

    def __init__(self, block: Block) -> None:
        self.block = block


async def _fetch_rows(future: Any) -> Rows:
    return await future


def _get_address(dask_worker: Any) -> str:
    from distributed import get_worker

    return (dask_worker or get_worker()).address


def _describe_worker(dask_worker: Any = None) -> _WorkerReport:
    """`Client.run` passes `dask_worker` by name; `Client.submit` does not."""
    return _WorkerReport(_get_address(dask_worker), get_environment_info(), detect_local_hardware())


def _check_worker(expected: dict[str, str], dask_worker: Any = None) -> None:
    _check_environment(_get_address(dask_worker), get_environment_info(), expected)


def _simulate_block(opaque: _OpaqueBlock, expected: dict[str, str]) -> Rows:
    _check_worker(expected)
    return simulate(opaque.block)


def _check_environment(address: str, actual: dict[str, str], expected: dict[str, str]) -> None:
    for name, value in expected.items():
        if actual.get(name) != value:
            raise IncompatibleWorkerError(
                f"worker {address} has {name} {actual.get(name)}, but the sweep has {value}"
            )
