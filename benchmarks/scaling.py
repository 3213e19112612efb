"""How time and memory scale with the numbers of runs, cores, workers and weights."""

import functools
import statistics
import subprocess
import sys
import tempfile
import tomllib

import jaxsigma as js
from benchmarks.rows import ROWS
from benchmarks.timing import REPEAT_COUNT, measure_median_time, run_command, time_call

#: Ten variants, so a hundred thousand runs are ten thousand of each.
SWEEP = (
    ROWS["tabular"]
    .toml.replace("episodes = 500", "episodes = 100")
    .replace("alpha = 0.5", "alpha = { linear = [0.1, 1.0], count = 10 }")
)
LONG = ROWS["one_step"].toml.replace("episodes = 500", "episodes = 5000\nrecord_every = 100")
LONG_RUN_COUNT = 12_000


def generate_report():
    """Yield the measurements as paragraphs."""
    small, large = (run_command(SWEEP, runs) for runs in (1000, 10_000))
    yield (
        f"`jaxsigma run` with its report: 10,000 tabular runs take {small.seconds:.1f} s, and"
        f" 100,000 take {large.seconds:.1f} s ({large.seconds / small.seconds:.1f}×)"
        f" and {large.peak_mib:,.0f} MiB. {_describe_postprocessing_time()}"
    )
    one, two = _compare_core_counts(
        lambda count: run_command(LONG, LONG_RUN_COUNT, "--no-report", cores=range(count)).seconds
    )
    yield f"A command on one core takes {one:.1f} s, and on two {two:.1f} s ({one / two:.2f}×)."
    one, two = _compare_core_counts(_measure_dask_time)
    yield (
        f"The same on one Dask worker takes {one:.1f} s, and on two {two:.1f} s ({one / two:.2f}×)."
    )
    for title, lambda_ in ("Sarsa", 0), ("Sarsa(λ)", 0.9):
        costs = ", ".join(
            f"{_measure_tile_step_time(n, lambda_):.0f} ns at {n}" for n in (8, 80, 250)
        )
        yield f"A step of {title} with 8 tilings on mountain car takes {costs} tiles a dimension."


def _compare_core_counts(measure_seconds):
    """Return the median seconds on one core and on two. They alternate, to cancel drift."""
    samples = [(measure_seconds(1), measure_seconds(2)) for _ in range(REPEAT_COUNT)]
    return map(statistics.median, zip(*samples, strict=True))


def _describe_postprocessing_time():
    experiment = js.Experiment(**tomllib.loads(SWEEP), runs=10_000)
    with tempfile.TemporaryDirectory() as directory:
        seconds, results = time_call(lambda: experiment.run(directory, progress=False))
        rest = seconds - results.seconds + time_call(lambda: results.report(directory))[0]
    return (
        f"Simulating takes {results.seconds:.1f} s; statistics, plots and"
        f" writing take {rest:.1f} s."
    )


def _measure_dask_time(workers):
    from distributed import Client, LocalCluster

    dashboard_settings = {
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", **dashboard_settings) as cluster,
        Client(cluster) as client,
    ):
        worker = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--no-nanny",
        ]
        worker += [
            "--nthreads=1",
            "--host=127.0.0.1",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
        ]
        processes = [
            subprocess.Popen(["taskset", "-c", str(core), *worker], stderr=subprocess.DEVNULL)
            for core in range(workers)
        ]
        try:
            client.wait_for_workers(workers)
            return run_command(
                LONG, LONG_RUN_COUNT, "--no-report", "--scheduler", cluster.scheduler_address
            ).seconds
        finally:
            for process in processes:
                process.kill()
                process.wait()


def _measure_tile_step_time(tiles, lambda_):
    settings = {
        "env": "mountain_car",
        "features": js.TileCoding(tiles=tiles),
        "steps": 200_000,
        "runs": 64,
    }
    run = functools.partial(
        js.Experiment(learners=[js.Sarsa(lambda_=lambda_)], **settings).run, progress=False
    )
    run()
    return 1e9 * measure_median_time(run)[0] / (200_000 * 64)
