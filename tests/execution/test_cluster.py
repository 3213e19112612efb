"""Dispatch on Dask clusters whose workers come and go. Workers are threads; blocks are mocked."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster, Worker, get_worker

import jaxsigma as js
from jaxsigma.execution import cluster as dispatch
from jaxsigma.execution.plan import Batch

TIMEOUT_SECONDS = 30
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def cluster():
    options = {"processes": False, "threads_per_worker": 1, "protocol": "tcp://"}
    with LocalCluster(
        n_workers=0, scheduler_kwargs={"dashboard": False}, **options, **LOOPBACK
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster, monkeypatch):
    monkeypatch.setattr(dispatch, "simulate", lambda block: {"index": block})
    monkeypatch.setattr(dispatch, "POLL_SECONDS", 0.05)
    with Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def start_worker(cluster, client):
    workers = []

    async def start(name):
        return await Worker(cluster.scheduler_address, nthreads=1, name=name, **LOOPBACK)

    def start_worker(name=None):
        workers.append(cluster.sync(start, name))
        return workers[-1]

    yield start_worker
    for worker in workers:
        cluster.sync(worker.close, executor_wait=False)


@pytest.fixture
def run_in_background(client):
    """Closing the client ends a call that hangs, so a failing test cannot block the others."""
    with ThreadPoolExecutor(1) as executor:
        yield executor.submit
        client.close()


def collect_indices(pool, count=12):
    batches = [Batch(np.array([i]), np.array([0]), lambda i=i: i) for i in range(count)]
    results = list(pool.simulate(batches))
    assert all(batch.variants[0] == rows["index"] for batch, rows in results)
    return sorted(rows["index"] for _, rows in results)


def remove_worker(cluster, address):
    """As the scheduler does when a worker's connection drops."""
    cluster.sync(cluster.scheduler.remove_worker, address, stimulus_id="preempted")


def mock_incompatible_worker(monkeypatch, worker, error=None):
    """Make `worker` report another version of JAX, or raise `error`."""
    check = dispatch._check_environment

    def check_environment(address, actual, expected):
        if address == worker.address:
            if error:
                raise error
            actual = actual | {"jax": "0.0.1"}
        check(address, actual, expected)

    monkeypatch.setattr(dispatch, "_check_environment", check_environment)


def test_an_adaptive_cluster_scales_up_from_zero(cluster, client, run_in_background):
    cluster.adapt(minimum=0, maximum=2, interval="50ms")
    result = run_in_background(lambda: collect_indices(dispatch.Cluster(client)))
    assert result.result(TIMEOUT_SECONDS) == list(range(12))


@pytest.mark.parametrize(("loss_count", "limit"), [(4, 20), (8, 8)])
def test_workers_lost_in_turn(
    cluster, client, start_worker, run_in_background, monkeypatch, loss_count, limit
):
    started, release = queue.SimpleQueue(), threading.Event()

    def simulate(block):
        if get_worker().name != "last":
            started.put(get_worker().address)
            release.wait(TIMEOUT_SECONDS)
        return {"index": block}

    monkeypatch.setattr(dispatch, "simulate", simulate)
    monkeypatch.setattr(dispatch, "MAX_FAILURE_COUNT", limit)
    start_worker()
    result = run_in_background(collect_indices, dispatch.Cluster(client), 1)
    try:
        for number in range(1, loss_count + 1):
            remove_worker(cluster, started.get(timeout=TIMEOUT_SECONDS))
            start_worker("last" if number == loss_count else None)
        if loss_count < limit:
            assert result.result(TIMEOUT_SECONDS) == [0]
        else:
            with pytest.raises(js.InputError, match="a block failed on 8 workers"):
                result.result(TIMEOUT_SECONDS)
    finally:
        release.set()


@pytest.mark.parametrize("error", [None, ModuleNotFoundError("jaxsigma")])
def test_a_late_incompatible_worker_gets_no_blocks(
    client, start_worker, run_in_background, monkeypatch, error
):
    start_worker()
    pool = dispatch.Cluster(client)
    old = start_worker("old")
    mock_incompatible_worker(monkeypatch, old, error)
    monkeypatch.setattr(
        dispatch, "simulate", lambda block: {"index": -1 if get_worker() is old else block}
    )
    assert run_in_background(collect_indices, pool).result(TIMEOUT_SECONDS) == list(range(12))
    assert old.state.executed_count > 0


def test_blocks_move_to_a_new_worker_when_the_compatible_one_is_lost(
    cluster, client, start_worker, run_in_background, monkeypatch
):
    first, started, release = start_worker(), threading.Event(), threading.Event()
    pool = dispatch.Cluster(client)
    mock_incompatible_worker(monkeypatch, start_worker("old"))

    def simulate(block):
        if get_worker() is first and block >= 8:
            started.set()
            release.wait(TIMEOUT_SECONDS)
        return {"index": block}

    monkeypatch.setattr(dispatch, "simulate", simulate)
    result = run_in_background(collect_indices, pool)
    try:
        assert started.wait(TIMEOUT_SECONDS)
        remove_worker(cluster, first.address)
        start_worker()
        assert result.result(TIMEOUT_SECONDS) == list(range(12))
    finally:
        release.set()


def test_only_incompatible_workers_is_an_error(
    cluster, client, start_worker, run_in_background, monkeypatch
):
    first = start_worker()
    pool = dispatch.Cluster(client)
    mock_incompatible_worker(monkeypatch, start_worker("old"))
    remove_worker(cluster, first.address)
    monkeypatch.setattr(dispatch, "COMPATIBLE_WORKER_SECONDS", 0.2)
    with pytest.raises(js.InputError, match=r"no compatible worker is left: .* has jax 0\.0\.1"):
        run_in_background(collect_indices, pool).result(TIMEOUT_SECONDS)


def test_an_error_in_a_block_is_raised(client, start_worker, run_in_background, monkeypatch):
    start_worker()
    pool = dispatch.Cluster(client)
    mock_incompatible_worker(monkeypatch, start_worker("old"))
    monkeypatch.setattr(dispatch, "simulate", lambda block: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run_in_background(collect_indices, pool).result(TIMEOUT_SECONDS)
