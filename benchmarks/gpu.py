"""On a GPU: both backends beside hand-written numba.cuda kernels, in steps a second."""

import functools
import statistics
import tomllib

import jax
import numpy as np

import jaxsigma as js
from benchmarks.agreement import have_equal_means
from benchmarks.rows import EPISODES, ROWS
from benchmarks.timing import REPEAT_COUNT, format_table, measure_median_time, time_call
from jaxsigma.backends.xla import ACCELERATOR_WIDTH
from jaxsigma.execution.blocks import simulate
from jaxsigma.execution.plan import Plan
from jaxsigma.execution.workers import detect_local_hardware

RUN_COUNT = 125_000


def measure_kernel(experiment):
    """Return the seconds of one launch with its allocations, and the runs' steps."""
    plan = Plan(experiment, "llvm")
    (batch,) = plan.create_batches(
        np.ones((1, experiment.runs), bool), detect_local_hardware()._replace(workers=1)
    )
    block, program = batch.build(), plan.groups[0].program
    steps = simulate(block)["steps"]
    kernel = program.compile("llvm", jax.local_devices()[0]).gpu_kernel
    context = program.lowered.prepare(jax.tree.leaves(block.shared))
    jobs = jax.tree.leaves(block.jobs)
    return measure_median_time(lambda: kernel.launch(context, jobs, experiment.runs))[0], steps


def generate_report():
    """Yield the comparison as Markdown."""
    if jax.default_backend() == "cpu":
        yield "JAX sees no GPU."
        return
    from benchmarks.peers import numba_cuda

    rows = []
    for name in ("tabular", "one_step"):
        experiment = js.Experiment(**tomllib.loads(ROWS[name].toml), runs=RUN_COUNT)
        kernel_seconds, steps = measure_kernel(experiment)
        call_seconds, results = time_call(functools.partial(experiment.run, backend="llvm"))

        reference = experiment.replace(runs=ACCELERATOR_WIDTH)
        reference.run(backend="xla")
        xla = reference.run(backend="xla")

        numba_cuda.measure_kernel(name, 64, EPISODES)
        seconds, scores, peer_steps = zip(
            *(numba_cuda.measure_kernel(name, RUN_COUNT, EPISODES) for _ in range(REPEAT_COUNT)),
            strict=True,
        )
        assert have_equal_means(results.scores()[:, :4000], scores[0][:4000]), name
        rates = (
            steps.sum() / kernel_seconds,
            steps.sum() / call_seconds,
            xla.dataset.steps.values.sum() / xla.seconds,
            peer_steps[0].sum() / statistics.median(seconds),
        )
        rows.append([ROWS[name].title, *(f"{rate / 1e9:.3g}" for rate in rates)])
    header = ["10⁹ steps a second", "Kernel", "`Experiment.run`", "`xla` backend", "numba.cuda"]
    device_kind = jax.local_devices()[0].device_kind
    yield f"{device_kind}, {RUN_COUNT:,} runs:\n\n{format_table(header, rows)}"
