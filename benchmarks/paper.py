"""The paper's experiment at 200 runs, group by group, and `jaxsigma figures` from start to end."""

import functools
import statistics
import tempfile

import jaxsigma as js
from benchmarks.agreement import have_equal_means
from benchmarks.peers import numba_paper, numpy_loop, obvious_jax, windy
from benchmarks.timing import (
    REPEAT_COUNT,
    format_table,
    measure_median_time,
    run_in_temporary_directory,
    run_python,
    time_call,
)

RUN_COUNT, EPISODES = 200, 500
#: Which of the file's blocks make up each group.
GROUPS = {"one_step": slice(0, 1), "traces": slice(4, 5), "actor_critic": slice(1, 4)}


def measure_step_time(function):
    """Return a peer's nanoseconds of wall time per step, excluding compilation."""
    function()
    seconds, (_, steps) = measure_median_time(function)
    return 1e9 * seconds / steps.sum()


def generate_report():
    """Yield the comparisons as Markdown."""
    paper, rows, numpy_seconds = js.Experiment.bundled("paper", runs=RUN_COUNT), [], 0
    for family, blocks in GROUPS.items():
        experiment = paper.replace(learners=paper.learners[blocks])
        variants = [windy.parse_label(variant.label) for variant in experiment.variants]
        run_in_temporary_directory(experiment)
        numba_paper.run_control(family, variants, 2, 2)
        own_times, peer_times = [], []
        for _ in range(REPEAT_COUNT):  # interleaved, so that drift affects both equally
            seconds, results = time_call(functools.partial(run_in_temporary_directory, experiment))
            own_times.append(1e9 * seconds / results.dataset.steps.values.sum())
            seconds, (scores, steps) = time_call(
                functools.partial(numba_paper.run_control, family, variants, RUN_COUNT, EPISODES)
            )
            peer_times.append(1e9 * seconds / steps.sum())
        assert have_equal_means(results.scores(), scores), family
        own_times, numba = statistics.median(own_times), statistics.median(peer_times)
        jax_time = measure_step_time(
            functools.partial(obvious_jax.run_control, "windy", family, variants, 20, EPISODES, 500)
        )
        seconds, (_, steps) = time_call(
            functools.partial(numpy_loop.run_control, family, variants, 1, EPISODES)
        )
        numpy_seconds += seconds / steps.sum() * results.dataset.steps.values[:, :20].sum()
        peers = (numba, jax_time, 1e9 * seconds / steps.sum())
        rows.append(
            [
                family,
                f"{own_times:.1f}",
                *(f"{peer:,.0f} ({peer / own_times:,.1f}×)" for peer in peers),
            ]
        )
    yield format_table(["Group", "jaxsigma", "numba", "Obvious JAX", "NumPy loop (one core)"], rows)

    with tempfile.TemporaryDirectory() as directory:
        figures = run_python(["-m", "jaxsigma", "figures", "--out", directory])
    yield (
        f"`jaxsigma figures` with nothing cached: {figures.seconds:.1f} s and"
        f" {figures.peak_mib:,.0f} MiB."
        f" The NumPy loop needs {numpy_seconds:.0f} s for the same steps"
        f" ({numpy_seconds / figures.seconds:.1f}×)."
    )
