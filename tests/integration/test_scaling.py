"""The same `runs.csv` from one thread, all cores, several devices, and a failing cluster."""

import subprocess
import sys
import time

import pytest
from distributed import Client, LocalCluster

import jaxsigma as js
from jaxsigma.cli import main
from jaxsigma.execution.programs import count_compilations
from tests.helpers import COMMAND, run_command

#: Blocks are sized by the episode count, so short episodes give many cheap blocks.
SWEEP = """
env = { name = "gridworld", map = "S.G", noise = 0.1 }
features = "random_fourier"
episodes = 10000
runs = 400
record_every = 2000
max_episode_steps = 200
[[learners]]
name = "q_sigma"
sigma = ["count", "explore"]
alpha = [0.05, 0.1]
"""
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard"]
CLUSTER_SETTINGS = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """The arguments that run the sweep, and its `runs.csv` on all cores."""
    directory = tmp_path_factory.mktemp("sweep")
    (directory / "sweep.toml").write_text(SWEEP)
    arguments = ["run", directory / "sweep.toml", "--no-report", "--out"]
    assert main([*map(str, arguments), str(directory / "out")]) == 0
    return arguments, (directory / "out" / "runs.csv").read_bytes()


@pytest.mark.parametrize(
    ("options", "variables"),
    [(["--workers", "1"], {"NPROC": "1"}), ([], {"JAX_NUM_CPU_DEVICES": "3"})],
    ids=["one thread", "three devices"],
)
def test_local_hardware_gives_identical_results(sweep, tmp_path, options, variables):
    arguments, expected = sweep
    assert run_command(*arguments, tmp_path, *options, **variables).returncode == 0
    assert (tmp_path / "runs.csv").read_bytes() == expected


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_and_its_driver_gives_identical_results(sweep, tmp_path):
    arguments, expected = sweep
    out = tmp_path / "out"

    def wait_for_blocks(count, driver):
        while driver.poll() is None and len(list(out.glob("blocks/*.npz"))) < count:
            time.sleep(0.01)
        assert driver.poll() is None

    with LocalCluster(n_workers=0, **CLUSTER_SETTINGS) as cluster, Client(cluster) as client:
        address = cluster.scheduler_address
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", address, *LOOPBACK]
        worker += ["--no-nanny", "--nthreads", "1", "--dashboard-address", "127.0.0.1:0"]
        workers = [
            subprocess.Popen(worker, cwd=tmp_path, stderr=subprocess.DEVNULL) for _ in range(2)
        ]
        try:
            client.wait_for_workers(2, timeout=60)
            with subprocess.Popen(
                map(str, [*COMMAND, *arguments, out, "--scheduler", address])
            ) as driver:
                wait_for_blocks(1, driver)
                workers[0].kill()
                wait_for_blocks(3, driver)
                driver.kill()
            assert run_command(*arguments, out, "--scheduler", address).returncode == 0
            assert list(client.run(count_compilations).values()) == [1]
        finally:
            for process in workers:
                process.kill()
                process.wait()
    assert (out / "runs.csv").read_bytes() == expected


def test_a_worker_with_other_versions_is_refused(tmp_path):
    (tmp_path / "jax-0.0.1.dist-info").mkdir()
    (tmp_path / "jax-0.0.1.dist-info" / "METADATA").write_text("Name: jax\nVersion: 0.0.1\n")
    experiment = js.Experiment(env="cliff_walking", episodes=1, learners=["sarsa"])
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **CLUSTER_SETTINGS) as cluster,
        Client(cluster) as client,
    ):
        client.run(lambda directory: __import__("sys").path.insert(0, directory), str(tmp_path))
        with pytest.raises(js.InputError, match=r"has jax 0\.0\.1"):
            experiment.run(client=client)
