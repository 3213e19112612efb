"""REINFORCE, with or without a baseline."""

from typing import ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxsigma.components.fields import derived
from jaxsigma.envs.base import get_allowed
from jaxsigma.errors import InputError
from jaxsigma.learners.actor import PolicyGradient, update_actor
from jaxsigma.learners.base import FirstUpdate, Setup
from jaxsigma.learners.lambda_return import MAX_EPISODE_LENGTH
from jaxsigma.numerics import create_rows, pick, select, set_at
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Flag, Index, Number, Observation, Scalar, Size, StepSize
from jaxsigma.value_functions.base import Parameters, TDUpdate, ValueFunction


class Trajectory(NamedTuple):
    """Entry t has Sₜ and Aₜ, and Rₜ₊₁. If γ < 1, Gₜ replaces that when the episode ends."""

    observation: Observation
    action: Int[Array, " capacity"]
    returns: Float[Array, " capacity"]


class ReinforceState(NamedTuple):
    actor: ValueFunction
    baseline: ValueFunction | None
    trajectory: Trajectory
    #: The state and action that the next transition leaves.
    observation: Observation
    action: Index
    #: The number of stored transitions, and the number whose update is still due.
    length: Index
    due_count: Index
    #: γᵗ, for the next update.
    discount: Scalar
    #: The sum of the stored rewards whose update has not been made. At γ = 1 that is Gₜ.
    reward_sum: Scalar


class Reinforce(PolicyGradient[ReinforceState], name="reinforce"):
    """Monte Carlo policy gradient (sections 13.3 and 13.4).

    After an episode, for each step in order, with the gradients at the current parameters:

    δ = Gₜ − v̂(Sₜ);  w ← w + baseline_alpha·δ·∇v̂(Sₜ);  θ ← θ + α·γᵗ·δ·∇ ln π(Aₜ|Sₜ)

    Returns never bootstrap: they are truncated at `max_episode_steps`.

    Attributes:
        baseline_alpha: The step size of the baseline v̂. By default there is none, and v̂ = 0.
    """

    baseline_alpha: StepSize = None
    capacity: Size = derived(1)

    stores_episodes = True

    adds_only_features = True
    list_unused_settings = PolicyGradient.list_unused_settings
    #: The book's, since whole returns are far larger than TD errors.
    default_step_sizes: ClassVar[dict[str, float]] = {"alpha": 2**-13}

    def init(self, task: RunContext, step: Step) -> ReinforceState:
        actor = self.create_value_function(task, self.create_parameters(task, step.noise))
        baseline, zero, one = None, jnp.int32(0), jnp.float32(1)
        if self.baseline_alpha is not None:
            baseline = self.create_value_function(task, self.create_state_values(task, step))
        trajectory = Trajectory(*create_rows((step.observation, zero, one), self.capacity))
        return ReinforceState(
            actor, baseline, trajectory, step.observation, zero, zero, zero, one, jnp.float32(0)
        )

    def step(
        self, state: ReinforceState, task: RunContext, step: Step
    ) -> tuple[ReinforceState, Decision]:
        # An iteration either acts or makes one update, so both can share one evaluation of π. A
        # loop over the updates would leave the other runs of a SIMD vector idle.
        is_due, t = self.busy(state) & ~step.first, state.length - state.due_count
        observation, action, stored = jax.tree.map(
            lambda rows: pick(rows, t), tuple(state.trajectory)
        )
        observation = select(is_due, observation, step.observation)
        x, allowed = task.encode(observation), get_allowed(task.env, observation)
        pi = self.compute_policy(state.actor.predict(task.basis, x), step._replace(allowed=allowed))
        next_action, probability = step.sample_action(pi)

        delta = jnp.where(task.gamma == 1, state.reward_sum, stored)
        baseline, decay = state.baseline, self.get_step_size_decay(step)
        if baseline is not None:
            delta -= baseline.predict_one(task.basis, x)
            update = TDUpdate(x, 0, delta, self.baseline_alpha * decay, is_due)
            baseline = baseline.update(task.basis, update)
        discount = state.discount if self.discount_gradient else 1.0
        update = TDUpdate(x, action, delta, self.alpha * decay, is_due, weight=discount)
        actor = update_actor(state.actor, task.basis, update, pi, self.entropy_bonus)

        trajectory, length = self._store_transition(state, task, step)
        change = jnp.where(is_due, -stored, step.reward * (length > state.length))
        return ReinforceState(
            actor=actor,
            baseline=baseline,
            trajectory=trajectory,
            observation=step.observation,
            action=next_action,
            length=length,
            due_count=jnp.where(step.last, length, (state.due_count - 1) * is_due),
            discount=jnp.where(is_due, task.gamma * state.discount, 1),
            reward_sum=jnp.where(step.first, 0, state.reward_sum + change),
        ), Decision(next_action, probability=probability)

    def _store_transition(
        self, state: ReinforceState, task: RunContext, step: Step
    ) -> tuple[Trajectory, Index]:
        """Return the trajectory and its length. At an episode's end, discount the returns."""
        # Entry `length` is unused, so it can be written without a transition.
        entry = Trajectory(state.observation, state.action, step.reward)
        trajectory = jax.tree.map(
            lambda rows, row: set_at(rows, state.length, row), state.trajectory, entry
        )
        length = jnp.where(step.first, 0, jnp.minimum(state.length + step.moved, self.capacity - 1))

        def add_reward(count: Index, carry: tuple[Array, Scalar]) -> tuple[Array, Scalar]:
            (returns, g), t = carry, length - 1 - count
            g = pick(returns, t) + task.gamma * g
            return set_at(returns, t, g), g

        start = trajectory.returns, jnp.float32(0)
        count = jnp.where(step.last & (task.gamma < 1), length, 0)
        returns, _ = lax.fori_loop(0, count, add_reward, start)
        return trajectory._replace(returns=returns), length

    def busy(self, state: ReinforceState) -> Flag:
        return state.due_count > 0

    def function(self, state: ReinforceState, task: RunContext) -> Parameters:
        return state.actor.w

    def get_first_update(self) -> FirstUpdate:
        return FirstUpdate("set max_episode_steps below the budget", episode=1)

    def get_step_sizes(self) -> dict[str, Number]:
        baseline = {} if self.baseline_alpha is None else {"baseline_alpha": self.baseline_alpha}
        return super().get_step_sizes() | baseline

    def bind(self, setup: Setup) -> Self:
        if setup.max_episode_length > MAX_EPISODE_LENGTH:
            raise InputError(f"{self.name} needs max_episode_steps ≤ {MAX_EPISODE_LENGTH:,}")
        return super().bind(setup).to_runtime(capacity=setup.max_episode_length + 1)
