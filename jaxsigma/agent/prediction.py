"""Pure functions that read an agent's values and policies, and change nothing."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from jaxsigma.debugging import map_rows
from jaxsigma.metrics.evaluation import sample_greedy_action
from jaxsigma.simulation import Simulation, State
from jaxsigma.step import RunContext, Step, create_idle_step
from jaxsigma.types import Index, Observation, PerAction, Scalar
from jaxsigma.value_functions.base import Weights

#: The observations whose features are in memory at once.
BATCH_SIZE = 1024

#: Returns the action for a step, and its probability, which is NaN if it is unknown.
type Sampler = Callable[[Simulation, RunContext, State, Step], tuple[Index, Scalar]]


def sample_greedy(
    simulation: Simulation, task: RunContext, state: State, step: Step
) -> tuple[Index, Scalar]:
    """Draw from the greedy policy."""
    task = state.normalizer.adapt_context(task)
    return sample_greedy_action(simulation.learner, state.learner, task, step)


def sample_acting(
    simulation: Simulation, task: RunContext, state: State, step: Step
) -> tuple[Index, Scalar]:
    """Draw from the policy that acts during learning."""
    learner, task = simulation.learner, state.normalizer.adapt_context(task)
    if learner.predicts and (policy := learner.get_followed_policy()) is not None:
        return step.sample_action(policy.probabilities(jnp.zeros(task.env.actions), step))
    # Only `step` knows how a learner acts. The compiler removes the update that is discarded here.
    _, decision = learner.step(state.learner, task, step._replace(first=jnp.bool_(True)))
    probability = jnp.nan if decision.probability is None else decision.probability
    return jnp.int32(decision.action), jnp.float32(probability)


def compute_values(
    simulation: Simulation, task: RunContext, state: State, observations: Observation
) -> Float[Array, "rows outputs"]:
    """Return the values at each observation."""
    task = state.normalizer.adapt_context(task)
    w = simulation.learner.function(state.learner, task)
    return map_rows(
        lambda s: task.basis.read(w, task.encode(s)), observations, batch_size=BATCH_SIZE
    )


def compute_policy(
    simulation: Simulation,
    task: RunContext,
    state: State,
    sampler: Sampler,
    observations: Observation,
) -> Float[Array, "rows actions"]:
    """Return the probability with which `sampler` draws each action at each observation."""

    def compute_row(observation: Observation) -> PerAction:
        step = create_idle_step(task.env, observation, state.stepper.noise, state.clock)
        return map_rows(
            lambda action: sampler(simulation, task, state, step._replace(forced_action=action))[1],
            jnp.arange(task.env.actions),
        )

    return map_rows(compute_row, observations, batch_size=BATCH_SIZE)


def compute_allowed(
    simulation: Simulation, task: RunContext, state: State, observations: Observation
) -> Bool[Array, "rows actions"] | None:
    """Return the available actions at each observation, or None if all are."""
    return map_rows(task.env.allowed, observations)


def compute_weights(simulation: Simulation, task: RunContext, state: State) -> Weights:
    """Return the parameters as a matrix."""
    return simulation.learner.get_weights(state.learner, task)


def compute_trace(simulation: Simulation, task: RunContext, state: State) -> Weights | None:
    """Return the eligibility trace as a matrix, or None if the learner keeps none."""
    trace = simulation.learner.get_trace(state.learner)
    # A learner clears its trace at an episode's first transition, not at its start.
    return (
        None
        if trace is None
        else task.basis.get_weights(trace) * (state.stepper.episode.length > 0)
    )
