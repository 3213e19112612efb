"""Episodes without learning, as a table."""

import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax
from jaxtyping import Bool, Int

from jaxsigma.agent.compilation import call_compiled, pad_rows
from jaxsigma.agent.prediction import Sampler
from jaxsigma.errors import InputError
from jaxsigma.metrics.evaluation import Rollout, Transition
from jaxsigma.random import Noise
from jaxsigma.simulation import Simulation, State
from jaxsigma.step import RunContext
from jaxsigma.types import Index, Tree

#: One compiled call advances at most this many episodes, by this many steps.
BATCH_SIZE, CHUNK_LENGTH = 1024, 128
MAX_ROW_COUNT = 20_000_000

#: A `Rollout` or a `Transition` whose leaves have a leading axis of episodes.
type Batched = Tree


def tabulate_episodes(
    simulation: Simulation,
    task: RunContext,
    state: State,
    sampler: Sampler,
    noise: Noise,
    count: int,
    max_steps: int,
) -> pd.DataFrame:
    """Run `count` episodes of at most `max_steps` steps, and return a row for each step."""

    def generate_chunks() -> Iterator[dict[str, np.ndarray]]:
        for start in range(0, count, BATCH_SIZE):
            episodes = np.arange(start, min(start + BATCH_SIZE, count), dtype=np.int32)
            rollouts = call_compiled(_start_rollouts, simulation, noise, pad_rows(episodes))
            while not np.all(rollouts.is_done):
                arguments = task, state, sampler, rollouts, np.int32(max_steps)
                rollouts, rows = call_compiled(_advance_rollouts, simulation, *arguments)
                transitions, steps, is_valid = jax.device_get(rows)
                index = np.nonzero(is_valid[: len(episodes)])
                columns = {name: column[index] for name, column in transitions._asdict().items()}
                yield {"episode": episodes[index[0]], "step": steps[index]} | columns

    chunks, row_count = [], 0
    for chunk in generate_chunks():
        chunks.append(chunk)
        if (row_count := row_count + len(chunk["step"])) > MAX_ROW_COUNT:
            raise InputError(f"the table exceeds {MAX_ROW_COUNT:,} rows: lower count or max_steps")
    order = np.argsort(np.concatenate([chunk["episode"] for chunk in chunks]), kind="stable")
    table: dict[str, np.ndarray] = {}
    for name in chunks[0]:
        values = np.concatenate([chunk[name] for chunk in chunks])[order]
        is_vector = values.ndim > 1
        table |= {f"{name}_{i}": v for i, v in enumerate(values.T)} if is_vector else {name: values}
    return pd.DataFrame(table)


def _start_rollouts(
    simulation: Simulation, noise: Noise, episodes: Int[Array, " count"]
) -> Batched:
    return jax.vmap(functools.partial(Rollout.start, simulation.env, noise))(episodes)


def _advance_rollouts(
    simulation: Simulation,
    task: RunContext,
    state: State,
    sampler: Sampler,
    rollouts: Batched,
    max_steps: Index,
) -> tuple[Batched, tuple[Batched, Int[Array, "count steps"], Bool[Array, "count steps"]]]:
    """Return the rollouts after a chunk, and each step's transition, index and validity."""
    sample_action = functools.partial(sampler, simulation, task, state)

    def take_step(rollout: Rollout, _: None) -> tuple[Rollout, tuple[Transition, Array, Array]]:
        after, transition = rollout.advance(task.env, sample_action, state.clock, max_steps)
        return after, (transition, rollout.length, jnp.logical_not(rollout.is_done))

    return jax.vmap(lambda rollout: lax.scan(take_step, rollout, length=CHUNK_LENGTH))(rollouts)
