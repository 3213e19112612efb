"""Every kind of learner and features, at three sizes, through Python and the command line."""

import functools
import importlib.util
import statistics
import tomllib

import numpy as np

import benchmarks.own_parts  # noqa: F401  (registers its names)
import jaxsigma as js
from benchmarks.agreement import have_equal_means
from benchmarks.paper import measure_step_time
from benchmarks.rows import ROWS
from benchmarks.timing import (
    REPEAT_COUNT,
    format_table,
    measure_compile_time,
    run_command,
    run_in_temporary_directory,
    time_call,
)
from jaxsigma.plots import layout, style

RUN_COUNTS = (20, 1000, 20_000)
#: A numba loop's time per step does not depend on the number of runs, so it stops at these.
MAX_PEER_RUN_COUNT = 4000


def compare_with_numba(row, runs):
    """Return jaxsigma's seconds and steps, and the numba loop's nanoseconds per step."""
    experiment, own_times, peer_times = js.Experiment(**tomllib.loads(row.toml), runs=runs), [], []
    for _ in range(REPEAT_COUNT):
        seconds, results = time_call(functools.partial(run_in_temporary_directory, experiment))
        own_times.append(seconds)
        seconds, (scores, steps) = time_call(
            functools.partial(row.numba, min(runs, MAX_PEER_RUN_COUNT))
        )
        peer_times.append(1e9 * seconds / steps.sum())
    assert runs < 1000 or have_equal_means(results.scores(), scores), row.title
    return (
        statistics.median(own_times),
        results.dataset.steps.values.sum(),
        statistics.median(peer_times),
    )


def format_mushroom_time(name):
    if importlib.util.find_spec("mushroom_rl") is None:
        return "not installed"
    from benchmarks.peers import mushroom

    return f"{mushroom.measure_step_time(name):,.0f}" if name in mushroom.METHODS else "–"


def generate_report(names, plot):
    """Yield Markdown tables for the rows in `names`, and save a figure to `plot` if given."""
    step_times, others, commands, ratios = [], [], [], {}
    for name in names:
        row = ROWS[name]
        run_in_temporary_directory(js.Experiment(**tomllib.loads(row.toml), runs=RUN_COUNTS[1]))
        row.numba(2)
        seconds, steps, numba = zip(
            *(compare_with_numba(row, runs) for runs in RUN_COUNTS), strict=True
        )
        own_times = 1e9 * np.divide(seconds, steps)
        ratios[row.title] = numba / own_times
        cells = [f"{a:.1f} / {b:.1f} ({b / a:.2f}×)" for a, b in zip(own_times, numba, strict=True)]
        step_times.append([row.title, *cells])

        peers = [
            row.numba_gram and functools.partial(row.numba_gram, 1000),
            row.obvious_jax and functools.partial(row.obvious_jax, 200),
        ]
        others.append(
            [
                row.title,
                *(f"{measure_step_time(peer):,.1f}" if peer else "–" for peer in peers),
                format_mushroom_time(name),
            ]
        )

        compile_seconds, numba_seconds = measure_compile_time(name)
        processes = [run_command(row.toml, runs, "--no-report") for runs in RUN_COUNTS]
        extra = 1e9 * (processes[-1].seconds - processes[0].seconds) / (steps[-1] - steps[0])
        commands.append(
            [
                row.title,
                f"{compile_seconds:.2f} / {numba_seconds:.2f} s",
                *(f"{each.seconds:.1f} s, {each.peak_mib:,.0f} MiB" for each in processes),
                f"{extra:.1f} ({numba[-1] / extra:.2f}×)",
            ]
        )
    sizes = [f"{runs:,} runs" for runs in RUN_COUNTS]
    means = np.exp(np.log(list(ratios.values())).mean(0))
    step_times.append(["Geometric mean", *(f"{mean:.2f}×" for mean in means)])
    yield format_table(["Python: jaxsigma / numba", *sizes], step_times)
    if any(ROWS[name].obvious_jax for name in names):
        yield format_table(
            ["Other peers", "numba in Gram form", "Obvious JAX", "MushroomRL (one core)"], others
        )
    yield format_table(["", "Compiling: jaxsigma / numba", *sizes, "ns per extra step"], commands)
    if plot:
        plot_ratios(ratios, sizes, plot)


def plot_ratios(ratios, sizes, path):
    (axes,), positions = layout.create_axes(size=(8, 5)), np.arange(len(ratios))
    for size, column, color, marker in zip(
        sizes, np.transpose(list(ratios.values())), style.PALETTE, "^os", strict=False
    ):
        axes.plot(column, positions, marker, color=color, label=size)
    axes.axvline(1, color=style.BLACK, linewidth=0.8)
    axes.set(xscale="log", xlabel="speed relative to a tuned numba loop on the same cores")
    axes.set_xticks(
        [0.1, 0.25, 0.5, 1, 2, 4, 8], [f"{tick}×" for tick in (0.1, 0.25, 0.5, 1, 2, 4, 8)]
    )
    axes.set_yticks(positions, ratios)
    axes.invert_yaxis()
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(sizes), frameon=False)
    js.plots.save(layout.get_figure(axes), path)
