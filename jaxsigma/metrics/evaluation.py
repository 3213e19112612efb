"""Episodes without learning, and the metric that runs them during training."""

import functools
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsigma.envs import Environment
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.metrics.base import Metric, MetricContext, Timing, Weighting
from jaxsigma.policies import compute_epsilon_greedy
from jaxsigma.random import Noise
from jaxsigma.step import Clock, RunContext, Step, create_idle_step
from jaxsigma.types import Duration, Flag, Index, Observation, Scalar, Tree

#: The default limit on an evaluation episode, since a greedy policy may never end one.
DEFAULT_EVALUATION_STEPS = 1000
#: Folded into the noise, to separate these episodes from a learner's own uses of `fold_in`.
EVALUATION_INDEX = 0x7E57_0000

#: Returns the action for a step, and the probability that it was chosen with.
type ActionSampler = Callable[[Step], tuple[Index, Scalar]]


class Transition(NamedTuple):
    """One step of a rollout. `probability` is that of `action`."""

    observation: Observation
    action: Index
    probability: Scalar
    reward: Scalar
    next_observation: Observation
    terminal: Flag
    truncated: Flag


class Rollout(NamedTuple):
    """The state of one episode in which nothing is learned."""

    env_state: Tree
    noise: Noise
    length: Index
    is_done: Flag

    @classmethod
    def start(cls, env: Environment, noise: Noise, episode: Index) -> Rollout:
        """Start an episode whose random numbers are independent of all draws from `noise`."""
        noise = noise.fold_in(EVALUATION_INDEX).fold_in(episode)
        return cls(env.reset(noise), noise, jnp.int32(0), jnp.bool_(False))

    def advance(
        self, env: Environment, sample_action: ActionSampler, clock: Clock, max_steps: Index
    ) -> tuple[Rollout, Transition]:
        """Take one step. Once `is_done` is true it stays true, and transitions are invalid."""
        noise, observation = self.noise.advance(), env.observe(self.env_state)
        action, probability = sample_action(create_idle_step(env, observation, noise, clock))
        outcome = env.step(self.env_state, action, noise)
        env_state = jax.tree.map(jnp.full_like, self.env_state, outcome.state)
        length, terminal = self.length + 1, jnp.asarray(outcome.terminal, bool)
        truncated = ~terminal & (length >= max_steps)
        arrival = jnp.float32(outcome.reward), env.observe(env_state), terminal, truncated
        rollout = Rollout(env_state, noise, length, self.is_done | terminal | truncated)
        return rollout, Transition(observation, action, probability, *arrival)


def has_greedy_policy(learner: Learner, env: Environment) -> bool:
    """Return whether `learner` has a value for each action."""
    return learner.count_outputs(env) == env.actions


def sample_greedy_action(
    learner: Learner, state: Tree, task: RunContext, step: Step
) -> tuple[Index, Scalar]:
    """Draw one of the available actions that `learner` ranks first, and return its probability."""
    preferences = learner.get_preferences(state, task, task.encode(step.observation))
    return step.sample_action(compute_epsilon_greedy(preferences, step, 0.0))


class EvaluationReturn(Metric, name="evaluation_return"):
    """The mean undiscounted return of greedy episodes, at each point of the curves.

    The episodes learn nothing and have their own random numbers, so training is unchanged. A
    learner of state values has no greedy policy, and does not record this metric.

    Attributes:
        episodes: The number of episodes at each point.
        max_steps: The limit on an episode's length. The default is the experiment's time limit, or
            1,000 if that is larger.
    """

    episodes: Duration = 5
    max_steps: Duration | None = None

    timing: ClassVar[Timing] = "point"
    higher_is_better: ClassVar[bool | None] = True

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        if not has_greedy_policy(learner, setup.env.bind()):
            return None
        default = min(setup.max_episode_length, DEFAULT_EVALUATION_STEPS)
        return self.to_runtime(max_steps=self.max_steps or default)

    def measure(self, now: MetricContext) -> Scalar:
        env, max_steps = now.task.env, jnp.int32(self.max_steps)
        sample_action = functools.partial(sample_greedy_action, now.learner, now.state, now.task)

        def add_reward(carry: tuple[Rollout, Scalar]) -> tuple[Rollout, Scalar]:
            rollout, transition = carry[0].advance(env, sample_action, now.step.clock, max_steps)
            return rollout, carry[1] + transition.reward

        def add_return(episode: Index, total: Scalar) -> Scalar:
            start = Rollout.start(env, now.step.noise, episode), jnp.float32(0)
            return total + lax.while_loop(lambda carry: ~carry[0].is_done, add_reward, start)[1]

        return lax.fori_loop(0, self.episodes, add_return, jnp.float32(0)) / self.episodes
