"""A run's first steps as a table."""

from typing import Any

import jax
import jax.numpy as jnp
import pandas as pd
from jax import lax

from jaxsigma.envs.observations import flatten_observation
from jaxsigma.errors import validate_integer
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.random import Noise
from jaxsigma.simulation import Simulation, State

MAX_WALKTHROUGH_STEPS = 100_000
LISTED_TRACE_ENTRIES = 5


@use_default_settings()
def walkthrough(
    simulation: Simulation, steps: int = 20, seed: int = 0, run: int = 0
) -> pd.DataFrame:
    """Tabulate the first steps of a run.

    Args:
        simulation: A result of `prepare`.
        steps: The number of steps. The table is shorter if the run's budget ends first.
        seed: The experiment's seed.
        run: The run's number.

    Returns:
        A row for each step, with the columns `episode`, `s`, `a`, `r`, `next_s` and `end`. If the
        learner has them, there are also `sigma` at `next_s`, the TD error `delta`, and `trace`: the
        five largest entries after the update, each as `(feature,output):value`.

    Raises:
        InputError: If `steps` is not 1 to 100,000.
    """
    steps = validate_integer("steps", steps, 1, MAX_WALKTHROUGH_STEPS)
    simulation, noise = simulation.convert_to_arrays(), Noise.of(seed, run)
    learner = simulation.learner
    task = simulation.create_context(noise, needs_weights=getattr(learner, "has_trace", True))

    def iterate(state: State, _: None) -> tuple[State, dict[str, Any]]:
        after, context = simulation.advance(state, task)
        row: dict[str, Any] = {"moved": context.step.moved, "episode": state.clock.episode}
        row |= {
            "s": simulation.env.observe(state.stepper.env_state),
            "a": state.action,
            "r": context.step.reward,
        }
        row |= {"next_s": context.step.observation, "sigma": context.decision.sigma}
        row |= {"delta": context.decision.td_error, "end": context.step.last}
        if not simulation.env.state_count:
            row |= {name: flatten_observation(row[name]) for name in ("s", "next_s")}
        if (trace := learner.get_trace(context.state)) is not None:
            entries = task.basis.get_weights(trace).T
            largest = lax.top_k(abs(entries.ravel()), min(LISTED_TRACE_ENTRIES, entries.size))[1]
            row["trace"] = (*jnp.unravel_index(largest, entries.shape), entries.ravel()[largest])
        return after, row

    # A step can take three iterations: to start an episode, to move, and to finish its updates.
    rows = jax.device_get(lax.scan(iterate, simulation.start(task, noise), length=3 * steps)[1])
    traces = rows.pop("trace", None)
    order = ["episode", "s", "a", "r", "next_s", "sigma", "delta", "end"]
    table = pd.DataFrame({name: rows[name].tolist() for name in order if rows[name] is not None})
    if traces is not None:
        table["trace"] = [
            " ".join(f"({i},{j}):{value:.3g}" for i, j, value in zip(*row, strict=True) if value)
            for row in zip(*traces, strict=True)
        ]
    return table[rows["moved"]].head(steps).reset_index(drop=True)
