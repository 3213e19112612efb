"""Metrics that compare a run with the exact answers of a finite task."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from jaxsigma import exact
from jaxsigma.components.fields import derived
from jaxsigma.components.runtime import cache_by_identity
from jaxsigma.envs import TabularMDP, get_tables
from jaxsigma.errors import InputError
from jaxsigma.features.base import Features
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.metrics.base import Metric, MetricContext, Timing, Weighting
from jaxsigma.metrics.monte_carlo import create_sampled_error
from jaxsigma.numerics import find_best, matmul, orthonormalize_rows
from jaxsigma.random import Noise
from jaxsigma.step import RunContext
from jaxsigma.types import Numbers, Scalar, Size

MAX_DENSE_STATES = 2000

type EncodedPolicy = tuple[tuple[int, ...], bytes]


def _encode_policy(policy: Any) -> EncodedPolicy | None:
    """A fixed policy in a form that can key a cache."""
    return None if policy is None else (policy.table.shape, policy.table.tobytes())


def _decode_policy(env: TabularMDP, policy: EncodedPolicy) -> np.ndarray:
    return exact.policy_table(env, np.frombuffer(policy[1]).reshape(policy[0]))


@cache_by_identity
def _compute_true_values(
    env: TabularMDP,
    gamma: float,
    outputs: int,
    target: EncodedPolicy | None,
    behavior: EncodedPolicy | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The true values and their weights in the error, as [states, outputs]."""
    if behavior is None:
        weight = exact.reachable(env)[:, None] * (env.uniform_policy() > 0)
        weight = weight if outputs > 1 else weight.any(1, keepdims=True)
    else:
        mu = _decode_policy(env, behavior)
        weight = exact.state_distribution(env, mu)[:, None] * (mu if outputs > 1 else 1)
    policy = exact.optimal_policy(env, gamma) if target is None else _decode_policy(env, target)
    values = exact.policy_values(env, policy, gamma)
    true_values = exact.action_values(env, values, gamma) if outputs > 1 else values[:, None]
    if not np.isfinite(true_values[weight > 0]).all():
        raise InputError("the true values are infinite, as the policy never ends: set gamma < 1")
    return np.where(weight > 0, true_values, 0), weight / weight.sum()


class Error(Metric, name="error"):
    """√VE: the root mean squared error against the true values.

    Those are the target policy's if it is fixed, and otherwise the optimal ones. States count as
    often as a fixed behavior visits them, or else evenly. On a continuous task, a prediction
    learner is scored at each point of the curves, against Monte Carlo values at sampled states.
    """

    true_values: Numbers = derived()
    weight: Numbers = derived()

    timing: ClassVar[Timing] = "budget"
    higher_is_better: ClassVar[bool | None] = False

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        if learner.predicts and not setup.env.is_finite:
            return self._bind_to_samples(setup, learner, weighting)
        env = get_tables(setup.env, f"recording {self.name}")
        behavior = learner.get_followed_policy() if weighting == "behavior" else None
        policies = _encode_policy(learner.get_evaluated_policy()), _encode_policy(behavior)
        true_values, weight = _compute_true_values(
            env, float(setup.gamma), learner.count_outputs(env), *policies
        )
        return self.to_runtime(true_values=true_values, weight=weight)

    def _bind_to_samples(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric:
        target, behavior = learner.get_evaluated_policy(), learner.get_followed_policy()
        if weighting != "behavior" or target is None or behavior is None:
            raise InputError(
                f"on a continuous task, recording {self.name} needs a target and a behavior policy,"
                ' and error_weighting = "behavior"'
            )
        if setup.env.has_persistent_state:
            raise InputError(
                f"recording {self.name} needs fixed true values, but {setup.env.name} defines"
                " reset_episode, so it can differ between runs and episodes"
            )
        limit = setup.max_episode_length
        return create_sampled_error(setup.env.bind(), target, behavior, float(setup.gamma), limit)

    def measure(self, context: MetricContext) -> Scalar:
        return jnp.sqrt(jnp.sum(self.weight * (context.values() - self.true_values) ** 2))


class BellmanError(Error, name="bellman_error"):
    """√BE: the root mean squared expected TD error, for prediction learners (section 11.4)."""

    #: The probability of each outcome under the target policy.
    probability: Numbers = derived()

    timing: ClassVar[Timing] = "point"

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        env, target = (
            get_tables(setup.env, f"recording {self.name}"),
            _encode_policy(learner.get_evaluated_policy()),
        )
        if target is None or learner.count_outputs(env) > 1:
            return None
        metric: Any = super().bind(setup, learner, weighting)
        return metric.to_runtime(
            probability=_decode_policy(env, target)[..., None] * env.probability
        )

    def compute_weighted_errors(self, context: MetricContext) -> Float[Array, " states"]:
        env, values = get_tables(context.task.env, self.name), context.values()[:, 0]
        next_values = jnp.where(env.terminal, 0, context.task.gamma * values[env.successor])
        errors = jnp.sum(self.probability * (env.reward + next_values), (1, 2)) - values
        return jnp.sqrt(self.weight[:, 0]) * errors

    def measure(self, context: MetricContext) -> Scalar:
        return jnp.sqrt(jnp.sum(self.compute_weighted_errors(context) ** 2))


class ProjectedBellmanError(BellmanError, name="projected_bellman_error"):
    """√PBE: the part of the Bellman error that the features can express (section 11.4)."""

    def prepare(
        self, task: RunContext, features: Features, noise: Noise
    ) -> Float[Array, "rank states"]:
        """An orthonormal basis for the weighted features."""
        weighted = jnp.sqrt(self.weight) * features.matrix(get_tables(task.env, self.name), noise)
        return orthonormalize_rows(weighted.T, jnp.zeros(weighted.shape[1]))[0]

    def measure(self, context: MetricContext) -> Scalar:
        return jnp.sqrt(
            jnp.sum(jnp.sum(context.prepared * self.compute_weighted_errors(context), 1) ** 2)
        )


class GreedyReturn(Metric, name="greedy_return"):
    """The exact expected return, within the time limit, of the greedy policy."""

    horizon: Size = derived(1)

    timing: ClassVar[Timing] = "point"
    higher_is_better: ClassVar[bool | None] = True

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        env = get_tables(setup.env, f"recording {self.name}")
        if env.states > MAX_DENSE_STATES:
            raise InputError(f"recording {self.name} takes at most {MAX_DENSE_STATES:,} states")
        return (
            self.to_runtime(horizon=setup.evaluation_limit)
            if learner.count_outputs(env) > 1
            else None
        )

    def measure(self, context: MetricContext) -> Scalar:
        env = get_tables(context.task.env, self.name)
        values = jax.vmap(
            lambda s: context.learner.get_preferences(
                context.state, context.task, context.task.encode(s)
            )
        )(jnp.arange(env.states))
        values = values if env.available is None else jnp.where(env.available, values, -jnp.inf)
        is_best = find_best(values)
        probability = (is_best / is_best.sum(1, keepdims=True))[..., None] * env.probability
        is_successor = env.successor[..., None] == jnp.arange(env.states)
        transitions = jnp.sum((probability * ~env.terminal)[..., None] * is_successor, (1, 2))

        # Doubling: the rewards and transitions of 1, 2, 4, … steps give those of any horizon.
        def double(bit: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            total, rewards, transitions = carry
            longer = rewards + jnp.sum(transitions * total, 1)
            return (
                jnp.where((self.horizon >> bit) & 1, longer, total),
                rewards + jnp.sum(transitions * rewards, 1),
                matmul(transitions, transitions),
            )

        start = jnp.zeros(env.states), jnp.sum(probability * env.reward, (1, 2)), transitions
        return jnp.sum(env.start * lax.fori_loop(0, self.horizon.bit_length(), double, start)[0])
