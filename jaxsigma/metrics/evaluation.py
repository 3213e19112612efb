"""Episodes without learning, and the metric that runs them during training."""

import functools
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import lax

from jaxsigma.envs import Environment
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.metrics.base import Metric, MetricContext, Timing, Weighting
from jaxsigma.policies import compute_epsilon_greedy
from jaxsigma.random import Noise
from jaxsigma.step import Clock, RunContext, Step, create_idle_step
from jaxsigma.stepper import Stepper
from jaxsigma.types import Duration, Flag, Index, Integer, Observation, Scalar, Tree

#: Folded into the noise, to separate these episodes from a learner's own uses of `fold_in`.
EVALUATION_INDEX = 0x7E57_0000

#: Returns the action for a step, and the probability that it was chosen with.
type ActionSampler = Callable[[Step], tuple[Index, Scalar]]


class Transition(NamedTuple):
    """One step of an episode. `probability` is that of `action`."""

    observation: Observation
    action: Index
    probability: Scalar
    reward: Scalar
    next_observation: Observation
    terminal: Flag
    truncated: Flag


def start_evaluation(env: Environment, env_state: Tree, noise: Noise, episode: Index) -> Stepper:
    """Start an episode after `env_state`, with numbers independent of all draws from `noise`."""
    stepper = Stepper.create(env, noise.fold_in(EVALUATION_INDEX).fold_in(episode))
    return stepper._replace(env_state=env_state).start_episode(env)


def follow_policy(
    env: Environment, sample_action: ActionSampler, clock: Clock, limit: Integer, stepper: Stepper
) -> tuple[Stepper, Transition]:
    """Take one step. Once the episode is done, the transition is invalid."""
    step = create_idle_step(env, env.observe(stepper.env_state), stepper.noise.advance(), clock)
    action, probability = sample_action(step)
    stepper, time_step = stepper.advance(env, action, limit)
    return stepper, Transition(
        observation=step.observation,
        action=action,
        probability=probability,
        reward=time_step.reward,
        next_observation=env.observe(stepper.env_state),
        terminal=time_step.terminal,
        truncated=time_step.truncated,
    )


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
            10,000 if it has none.
    """

    episodes: Duration = 5
    max_steps: Duration | None = None

    timing: ClassVar[Timing] = "point"
    higher_is_better: ClassVar[bool | None] = True

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        if not has_greedy_policy(learner, setup.env.bind()):
            return None
        return self.to_runtime(max_steps=self.max_steps or setup.evaluation_limit)

    def measure(self, context: MetricContext) -> Scalar:
        task, step, limit = context.task, context.step, jnp.int32(self.max_steps)
        sample_action = functools.partial(
            sample_greedy_action, context.learner, context.state, task
        )

        def take_step(stepper: Stepper) -> Stepper:
            return follow_policy(task.env, sample_action, step.clock, limit, stepper)[0]

        def add_return(episode: Index, total: Scalar) -> Scalar:
            start = start_evaluation(task.env, context.env_state, step.noise, episode)
            end = lax.while_loop(lambda stepper: ~stepper.is_episode_done, take_step, start)
            return total + end.episode.rewards.value

        return lax.fori_loop(0, self.episodes, add_return, jnp.float32(0)) / self.episodes
