"""Episodes without learning, as a table."""

import functools
from collections.abc import Iterator

import jax
import numpy as np
import pandas as pd
from jax import Array, lax
from jaxtyping import Bool, Int

from jaxsigma.agent.compilation import Caller, pad_rows
from jaxsigma.agent.prediction import Sampler
from jaxsigma.debugging import is_jit_disabled, map_rows
from jaxsigma.errors import InputError
from jaxsigma.metrics.evaluation import Transition, follow_policy, start_evaluation
from jaxsigma.random import Noise
from jaxsigma.simulation import Simulation, State
from jaxsigma.step import RunContext
from jaxsigma.stepper import Stepper
from jaxsigma.types import Index, Tree

#: One compiled call advances at most this many episodes, by this many steps.
BATCH_SIZE, CHUNK_LENGTH = 1024, 128
MAX_ROW_COUNT = 20_000_000

#: A `Stepper` or a `Transition` whose leaves have a leading axis of episodes.
type Batched = Tree


def tabulate_episodes(
    caller: Caller,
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
            steppers = caller.call(_start_episodes, state, noise, pad_rows(episodes))
            while not np.all(steppers.is_episode_done):
                arguments = task, state, sampler, steppers, np.int32(max_steps)
                steppers, rows = caller.call(_advance_episodes, *arguments)
                transitions, steps, is_valid = jax.device_get(rows)
                index = np.nonzero(is_valid[: len(episodes)])
                columns = {
                    jax.tree_util.keystr(path, simple=True, separator="_"): column[index]
                    for path, column in jax.tree.leaves_with_path(transitions)
                }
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
        entries = enumerate(values.reshape(len(values), -1).T)
        table |= {f"{name}_{i}": v for i, v in entries} if values.ndim > 1 else {name: values}
    return pd.DataFrame(table)


def _start_episodes(
    simulation: Simulation, state: State, noise: Noise, episodes: Int[Array, " count"]
) -> Batched:
    start = functools.partial(start_evaluation, simulation.env, state.stepper.env_state, noise)
    return map_rows(start, episodes)


def _advance_episodes(
    simulation: Simulation,
    task: RunContext,
    state: State,
    sampler: Sampler,
    steppers: Batched,
    max_steps: Index,
) -> tuple[Batched, tuple[Batched, Int[Array, "count steps"], Bool[Array, "count steps"]]]:
    """Return the steppers after a chunk, and each step's transition, index and validity."""
    sample_action = functools.partial(sampler, simulation, task, state)

    def take_step(stepper: Stepper, _: None) -> tuple[Stepper, tuple[Transition, Array, Array]]:
        after, transition = follow_policy(task.env, sample_action, state.clock, max_steps, stepper)
        return after, (transition, stepper.episode.length, ~stepper.is_episode_done)

    length = 1 if is_jit_disabled() else CHUNK_LENGTH
    return map_rows(lambda stepper: lax.scan(take_step, stepper, length=length), steppers)
