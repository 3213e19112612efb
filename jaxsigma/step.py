"""What a learner receives at each step, and what it returns."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Shaped

from jaxsigma.envs import Environment
from jaxsigma.envs.base import get_allowed
from jaxsigma.numerics import pick, sample_index
from jaxsigma.random import Noise
from jaxsigma.types import Flag, Index, Observation, PerAction, Scalar, Unit
from jaxsigma.value_functions.base import Encoded


class RunContext(NamedTuple):
    """What is fixed during one run. A learner receives it as `task`.

    Attributes:
        env: The environment.
        basis: The run's `Basis`, or its `Approximator` if the learner has a network.
        gamma: The discount.
    """

    env: Environment
    basis: Any
    gamma: Scalar

    def encode(self, observation: Observation) -> Encoded:
        """Return the features x of an observation, in the form that `basis` takes."""
        return self.basis.encode(self.env, observation)


class Clock(NamedTuple):
    """The numbers of episodes ended and of steps taken, before this step."""

    episode: Index
    step: Index

    def get_elapsed(self, unit: Unit) -> Index:
        return self.episode if unit == "episode" else self.step


class Step(NamedTuple):
    """One time step: an episode's first state, or a transition to the next state.

    Attributes:
        observation: What the task's `observe` returns, such as a finite task's state index.
        reward: The transition's reward, or 0 if there was none.
        discount: γ, or 0 at a terminal state. A time limit is not terminal.
        first: Whether this is an episode's first state.
        moved: Whether a transition led here. While the learner is `busy`, neither this nor `first`
            holds, and the observation does not change.
        last: Whether the episode ends here, at a terminal state or at the time limit.
        allowed: A mask of shape [actions], or None if every state has every action.
        clock: The episodes and steps so far.
        noise: The random numbers of this step.
        forced_action: The next action, when transitions come from a log.
        forced_probability: The probability that the log's policy gave `forced_action`.
    """

    observation: Observation
    reward: Scalar
    discount: Scalar
    first: Flag
    moved: Flag
    last: Flag
    allowed: Bool[Array, " actions"] | None
    clock: Clock
    noise: Noise
    forced_action: Index | None = None
    forced_probability: Scalar | None = None

    def error(self, target: Scalar, value: Scalar) -> Scalar:
        """Return `target` − `value`, or 0 if there was no transition to learn from."""
        return jnp.where(self.moved, target - value, 0.0)

    def choose(self, probabilities: PerAction) -> Index:
        """Draw the next action from `probabilities`, of shape [actions]."""
        if self.forced_action is not None:
            return self.forced_action
        return sample_index(probabilities, self.noise.uniform("action"))

    def sample_action(self, probabilities: PerAction) -> tuple[Index, Scalar]:
        """Like `choose`, and also return the action's probability, for importance ratios."""
        action = self.choose(probabilities)
        if self.forced_probability is not None:
            return action, self.forced_probability
        return action, pick(probabilities, action)


def create_idle_step(
    env: Environment, observation: Observation, noise: Noise, clock: Clock
) -> Step:
    """Create a step with no transition."""
    zero, false = jnp.float32(0), jnp.bool_(False)
    observation = jax.tree.map(jnp.asarray, observation)
    allowed = get_allowed(env, observation)
    return Step(observation, zero, zero, false, false, false, allowed, clock, noise)


class Decision(NamedTuple):
    """The next action, and the quantities of this step's update that metrics can record.

    A learner returns scalars. `Agent.learn_transitions` returns a row for each transition.

    Attributes:
        action: The action to take next: an integer, which `step.allowed` must allow.
        td_error: δ. A run whose δ is not finite, or exceeds 10¹⁵, stops as diverged.
        sigma: The σ of the backup.
        sampled: The action b whose value the backup sampled.
        probability: The probability that `action` was drawn with.
        info: The learner's own scalars, by name. `record = ["info.NAME"]` averages one over the
            transitions at which it is not NaN.
    """

    action: Shaped[Array, "*rows"]
    td_error: Shaped[Array, "*rows"] | None = None
    sigma: Shaped[Array, "*rows"] | None = None
    sampled: Shaped[Array, "*rows"] | None = None
    probability: Shaped[Array, "*rows"] | None = None
    info: dict[str, Shaped[Array, "*rows"]] | None = None
