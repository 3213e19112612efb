"""The time that statistics, merging and tables take, beside that of simulating the runs."""

import functools
import tempfile
import warnings
from pathlib import Path

import jaxsigma as js
from benchmarks.timing import format_table, measure_median_time
from jaxsigma.analysis.tables import format_latex, format_markdown

#: The number of step sizes, and of runs of each variant. Two learners run on two tasks.
SIZES = ((3, 10), (10, 2500), (1250, 20))


def create_experiment(step_size_count, run_count):
    alpha = js.linear_range(0.1, 0.9, step_size_count)
    return js.Experiment(
        env=["windy_gridworld", "cliff_walking"],
        learners=[js.Sarsa(alpha=alpha), js.QLearning(alpha=alpha)],
        episodes=100,
        runs=run_count,
    )


def measure_calls(experiment):
    """The median seconds of each call, by its name."""
    simulate = functools.partial(experiment.run, progress=False)
    results = simulate()  # compiles
    halves = [results.select(block=block) for block in ("sarsa", "q_learning")]
    summary, pair = results.summary(), results.labels[:2]

    def copy_results():
        """New results have cached nothing."""
        return js.Results(results.dataset)

    def save_merged():
        with tempfile.TemporaryDirectory() as directory:
            js.Results.merge(halves).save(Path(directory))

    def write_report():
        with tempfile.TemporaryDirectory() as directory:
            copy_results().report(directory)

    calls = {
        "Simulating": simulate,
        "`merge`": lambda: js.Results.merge(halves),
        "`merge`, then `save`": save_merged,
        "`select`": lambda: copy_results().select(alpha=lambda alpha: alpha < 0.5),
        "`summary`": lambda: copy_results().summary(),
        "`best`": lambda: copy_results().best(against="sarsa"),
        "`aggregate_tasks`": lambda: copy_results().aggregate_tasks(against="sarsa"),
        "`estimate_run_count`": lambda: copy_results().estimate_run_count(*pair),
        "`from_best`": lambda: js.Experiment.from_best(copy_results()),
        "`format_latex` of the summary": lambda: format_latex(summary),
        "`format_markdown` of the summary": lambda: format_markdown(summary),
        "`curves`, smoothed": lambda: js.plots.curves(copy_results(), smoothing=5),
        "`sensitivity`": lambda: js.plots.sensitivity(copy_results(), "alpha"),
        "`report`": write_report,
    }
    with warnings.catch_warnings(action="ignore", category=js.EdgeWarning):
        return {name: measure_median_time(call)[0] for name, call in calls.items()}


def generate_report():
    columns = [measure_calls(create_experiment(*size)) for size in SIZES]
    header = ["Seconds", *(f"{4 * count:,} variants × {runs:,} runs" for count, runs in SIZES)]
    yield format_table(
        header, [[name, *(f"{each[name]:.3f}" for each in columns)] for name in columns[0]]
    )
