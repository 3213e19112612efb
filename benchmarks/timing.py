"""Timing calls and whole commands."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
REPEAT_COUNT = 3
#: The `jaxsigma` command, with the names of `own_parts` registered.
OWN_PARTS_COMMAND = ["-c", "import benchmarks.own_parts, jaxsigma.__main__"]


def time_call(function):
    """Return the seconds that a call takes, and its result."""
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def measure_median_time(function, repeats=REPEAT_COUNT):
    """Return the median seconds of `repeats` calls, and the last result."""
    seconds, results = zip(*(time_call(function) for _ in range(repeats)), strict=True)
    return statistics.median(seconds), results[-1]


def run_in_temporary_directory(experiment, **options):
    """Run an experiment, with its results written to disk."""
    with tempfile.TemporaryDirectory() as directory:
        return experiment.run(directory, progress=False, **options)


class ProcessResult(NamedTuple):
    """The wall time, peak resident memory and standard output of a process."""

    seconds: float
    peak_mib: float
    output: str


def run_python(arguments, cores=None, root=ROOT):
    """Run Python in a new process in the checkout at `root`, with an empty cache directory."""
    with tempfile.TemporaryDirectory() as cache_directory:
        started = time.perf_counter()
        affinity = ["taskset", "-c", ",".join(map(str, cores))] if cores else []
        # GNU time reports the child alone, where getrusage would count this process's memory too.
        process = subprocess.run(
            ["time", "-f", "%M", *affinity, sys.executable, *map(str, arguments)],
            env=os.environ | {"XDG_CACHE_HOME": cache_directory},
            cwd=root,
            capture_output=True,
            text=True,
        )
    if process.returncode:
        raise RuntimeError(process.stderr)
    return ProcessResult(
        time.perf_counter() - started, int(process.stderr.split()[-1]) / 1024, process.stdout
    )


def run_command(toml, runs, *options, **settings):
    """Run `jaxsigma run` on the experiment `toml`, with a new output directory."""
    with tempfile.TemporaryDirectory() as directory:
        (file := Path(directory, "experiment.toml")).write_text(f"runs = {runs}\n{toml}")
        return run_python(
            [*OWN_PARTS_COMMAND, "run", file, "--out", Path(directory, "out"), *options], **settings
        )


def measure_compile_time(name):
    """Return jaxsigma's and numba's compile seconds for a row: a first call minus a second."""
    setup = "import sys, tomllib, benchmarks.own_parts; from benchmarks.rows import ROWS;"
    setup += "from benchmarks.timing import time_call; row = ROWS[sys.argv[1]];"
    jaxsigma_call = (
        "import jaxsigma as js, jaxsigma.execution.runner, scipy.sparse.csgraph;"
        "call = js.Experiment(**tomllib.loads(row.toml), runs=2).run;"
    )
    numba_call = "call = lambda: row.numba(2);"
    measure = "print(time_call(call)[0] - time_call(call)[0])"
    return [
        float(run_python(["-c", setup + side + measure, name]).output)
        for side in (jaxsigma_call, numba_call)
    ]


def format_table(header, rows):
    """Return a Markdown table."""
    return "\n".join(
        "| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows)
    )
