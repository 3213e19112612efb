"""Networks, with replay and streaming, beside a PyTorch loop and a JAX `vmap` version."""

import functools
import importlib.util
import statistics
from typing import NamedTuple

import jax
import numpy as np

import jaxsigma as js
from benchmarks.agreement import have_equal_means
from benchmarks.peers import neural_settings as settings, vmap_jax
from benchmarks.timing import REPEAT_COUNT, format_table, run_in_temporary_directory, time_call
from jaxsigma.backends import xla
from jaxsigma.execution.plan import Plan

#: PyTorch's time per step does not depend on the number of runs, so it makes only these.
TORCH_RUN_COUNT, TORCH_STEPS = 2, 5000
LEARNING_STARTS, ANNEAL_STEPS = 500, 12_500


class Row(NamedTuple):
    title: str
    learner: js.Learner
    #: The name of the peers' function, and its arguments after the runs and the steps.
    function_name: str
    arguments: tuple
    steps: int
    run_counts: tuple[int, ...]


def create_policy(final_epsilon):
    return js.EpsilonGreedy(epsilon=1.0, final_epsilon=final_epsilon, anneal_steps=ANNEAL_STEPS)


REPLAY = js.DQN(
    network=js.MLP(hidden_sizes=settings.DQN_LAYER_SIZES[1:-1]),
    alpha=settings.LEARNING_RATE,
    batch_size=settings.BATCH_SIZE,
    buffer_size=settings.BUFFER_SIZE,
    learning_starts=LEARNING_STARTS,
    update_period=settings.UPDATE_PERIOD,
    target_update_period=settings.TARGET_UPDATE_PERIOD,
    behavior=create_policy(settings.DQN_FINAL_EPSILON),
)
STREAMING = js.QLearning(
    network=js.MLP(
        hidden_sizes=settings.STREAMING_LAYER_SIZES[1:-1],
        activation="leaky_relu",
        layer_norm=True,
        init="sparse",
    ),
    optimizer=js.ObGD(kappa=settings.KAPPA),
    lambda_=settings.LAMBDA,
    normalize_observations=True,
    normalize_rewards=True,
    behavior=create_policy(settings.STREAMING_FINAL_EPSILON),
)
ROWS = (
    Row("DQN", REPLAY, "dqn", (LEARNING_STARTS, ANNEAL_STEPS), 25_000, (2, 16)),
    Row("Streaming Q(λ)", STREAMING, "streaming_q", (ANNEAL_STEPS,), 50_000, (2, 16, 64)),
)


def measure_torch(row):
    """Return PyTorch's nanoseconds per step, or None if it is not installed."""
    if importlib.util.find_spec("torch") is None:
        return None
    from benchmarks.peers import torch_loops

    train = getattr(torch_loops, row.function_name)
    train(TORCH_RUN_COUNT, 100, *row.arguments)  # imports PyTorch in each process
    seconds, _ = time_call(lambda: train(TORCH_RUN_COUNT, TORCH_STEPS, *row.arguments))
    return 1e9 * seconds / (TORCH_RUN_COUNT * TORCH_STEPS)


def compare_with_vmap(row, run_count):
    """Return the nanoseconds per step of jaxsigma and of the `vmap` version, after compiling."""
    experiment = js.Experiment(
        env="cartpole", learners=[row.learner], steps=row.steps, runs=run_count
    )
    calls = (
        lambda: run_in_temporary_directory(experiment).scores(),
        functools.partial(
            getattr(vmap_jax, row.function_name), run_count, row.steps, *row.arguments
        ),
    )
    first, *samples = ([*map(time_call, calls)] for _ in range(REPEAT_COUNT + 1))
    assert run_count < 8 or have_equal_means(first[0][1], first[1][1]), row.title
    seconds = (statistics.median(s for s, _ in side) for side in zip(*samples, strict=True))
    return [1e9 * each / (run_count * row.steps) for each in seconds]


def compare_xla_batch(row, run_count=64, steps=2000):
    """Return the ns per step of one batch on `xla`, as a GPU gets it, and of the peer."""
    experiment = js.Experiment(env="cartpole", learners=[row.learner], steps=steps)
    (group,) = Plan(experiment, "xla").groups
    program = xla.CompiledProgram(group.program.traced, jax.devices()[0], run_count)
    runs = np.arange(run_count, dtype=np.int32)
    jobs = [*(leaf.repeat(run_count, 0) for leaf in jax.tree.leaves(group.learners)), runs]
    calls = (
        functools.partial(program.run, jax.tree.leaves(group.shared), jobs, run_count),
        functools.partial(vmap_jax.train_dqn_batch, runs, steps, *row.arguments),
    )
    _, *samples = ([time_call(call)[0] for call in calls] for _ in range(REPEAT_COUNT + 1))
    return [1e9 * statistics.median(s) / (run_count * steps) for s in zip(*samples, strict=True)]


def generate_report():
    """Yield a Markdown table of nanoseconds per step, with each peer's ratio to jaxsigma."""
    lines = []
    for row in ROWS:
        torch_time = measure_torch(row)
        for run_count in row.run_counts:
            own, *peers = *compare_with_vmap(row, run_count), torch_time
            cells = [f"{t:,.0f} ({t / own:.2f}×)" if t else "not installed" for t in peers]
            lines.append([row.title, run_count, f"{own:,.0f}", *cells])
    own, peer = compare_xla_batch(ROWS[0])
    lines.append(
        ["DQN, one `xla` batch", 64, f"{own:,.0f}", f"{peer:,.0f} ({peer / own:.2f}×)", "–"]
    )
    yield format_table(["ns per step", "Runs", "jaxsigma", "JAX `vmap`", "PyTorch"], lines)
