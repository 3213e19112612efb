"""The value error on a continuous task, against Monte Carlo values at sampled states."""

import functools
import math
import operator
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from jaxsigma.backends.fingerprint import hash_contents
from jaxsigma.backends.interpreter import trace_function
from jaxsigma.components.runtime import convert_leaves
from jaxsigma.envs import Environment
from jaxsigma.errors import InputError
from jaxsigma.metrics.base import Metric, MetricContext, Timing
from jaxsigma.metrics.evaluation import Transition, follow_policy
from jaxsigma.numerics import select_rows
from jaxsigma.policies import Policy
from jaxsigma.random import Noise
from jaxsigma.step import Clock, Step, create_idle_step
from jaxsigma.stepper import Stepper
from jaxsigma.types import MAX_STEPS, Integer, Numbers, PerAction, Scalar, Tree

STATE_COUNT, ROLLOUT_COUNT = 256, 256
#: Each state is taken at a uniformly random time in a run of the behavior of this many steps.
SAMPLING_STEPS = 10_000
#: A rollout stops once later rewards have less than this weight.
MIN_DISCOUNT = 1e-5
MAX_ROLLOUT_STEPS = 20_000
#: The states and their values are the same in every experiment.
SEED = 0x5EED


class SampledError(Metric):
    """√VE over states that the behavior visits, at each point of the curves."""

    observations: Numbers
    values: Numbers

    timing: ClassVar[Timing] = "point"
    higher_is_better: ClassVar[bool | None] = False
    is_runtime_only: ClassVar[bool] = True

    def measure(self, context: MetricContext) -> Scalar:
        w = context.learner.function(context.state, context.task)
        predictions = jax.vmap(lambda s: context.task.basis.read_one(w, context.task.encode(s)))
        return jnp.sqrt(jnp.mean((predictions(self.observations) - self.values) ** 2))


class Rollout(NamedTuple):
    stepper: Stepper
    total: Scalar
    #: The weight of the next reward, which is 0 once the episode has terminated.
    discount: Scalar


def create_sampled_error(
    env: Environment, target: Policy, behavior: Policy, gamma: float, max_episode_length: int
) -> SampledError:
    """Sample states under `behavior`, and estimate their values under `target`."""
    leaves, structure = jax.tree.flatten(convert_leaves((env, target, behavior)))
    arrays = tuple((leaf.tobytes(), leaf.dtype, leaf.shape) for leaf in leaves)
    # A user's code can change while its settings stay equal.
    code = _fingerprint_step(structure, leaves)
    observations, values = _estimate_values(structure, arrays, gamma, max_episode_length, code)
    return SampledError(observations=observations, values=values)


def _fingerprint_step(structure: object, leaves: list[Any]) -> str:
    def take_steps(leaves: list[Array]) -> Tree:
        env, *policies = jax.tree.unflatten(structure, leaves)
        stepper = Stepper.create(env, Noise.of(0))
        return [_take_step(env, policy, 1, stepper) for policy in policies]

    return hash_contents([trace_function(take_steps, leaves)[0]])


@functools.lru_cache(maxsize=16)
def _estimate_values(
    structure: object, arrays: tuple[Any, ...], gamma: float, max_episode_length: int, _code: str
) -> tuple[Tree, Float[np.ndarray, " states"]]:
    def estimate(index: Array, leaves: list[Array]) -> Tree:
        env, target, behavior = jax.tree.unflatten(structure, leaves)
        noise = Noise.of(SEED, index)
        stepper = _sample_state(env, behavior, max_episode_length, noise)
        roll_out = functools.partial(_roll_out, env, target, gamma, stepper.clear_episode(True))
        # If one rollout from each state shows that episodes are too long, the rest are skipped.
        is_too_long = roll_out(noise, MAX_ROLLOUT_STEPS).discount >= MIN_DISCOUNT
        max_steps = jnp.where(lax.pmax(is_too_long, "states"), 0, MAX_ROLLOUT_STEPS)
        rollouts = jax.vmap(lambda k: roll_out(noise.fold_in(k), max_steps))(
            jnp.arange(ROLLOUT_COUNT)
        )
        step = create_idle_step(env, env.observe(stepper.env_state), noise, _get_start_clock())
        pi, mu = (_get_probabilities(env, policy, step) for policy in (target, behavior))
        return (
            step.observation,
            rollouts.total.mean(),
            rollouts.discount.max(),
            (pi > 0) & (mu == 0),
        )

    leaves = [np.frombuffer(data, dtype).reshape(shape) for data, dtype, shape in arrays]
    program = (
        jax.jit(jax.vmap(estimate, (0, None), axis_name="states"))
        .lower(np.arange(STATE_COUNT), leaves)
        .compile()
    )
    observations, values, discounts, is_uncovered = jax.device_get(
        program(np.arange(STATE_COUNT), leaves)
    )
    for state, action in np.argwhere(is_uncovered)[:1]:
        raise InputError(
            f"behavior never takes action {action} at observation"
            f" {jax.tree.map(operator.methodcaller('tolist'), select_rows(observations, state))},"
            " but target can, so its values cannot be learned: give it a probability above 0"
        )
    if discounts.max() >= MIN_DISCOUNT:
        raise InputError(
            f"the true values cannot be estimated, since an episode of target took more than"
            f" {MAX_ROLLOUT_STEPS:,} steps: set gamma to at most"
            f" {math.floor(1e4 * MIN_DISCOUNT ** (1 / MAX_ROLLOUT_STEPS)) / 1e4}"
        )
    return observations, values


def _get_start_clock() -> Clock:
    return Clock(jnp.int32(0), jnp.int32(0))


def _get_probabilities(env: Environment, policy: Policy, step: Step) -> PerAction:
    return policy.probabilities(jnp.zeros(env.actions), step)


def _take_step(
    env: Environment, policy: Policy, time_limit: Integer, stepper: Stepper
) -> tuple[Stepper, Transition]:
    def sample_action(step: Step) -> tuple[Array, Scalar]:
        return step.sample_action(_get_probabilities(env, policy, step))

    return follow_policy(env, sample_action, _get_start_clock(), time_limit, stepper)


def _sample_state(env: Environment, policy: Policy, time_limit: int, noise: Noise) -> Stepper:
    def advance(_: Array, stepper: Stepper) -> Stepper:
        stepper = _take_step(env, policy, time_limit, stepper)[0]
        return stepper.start_episode(env, stepper.is_episode_done)

    count = (noise.uniform("time") * SAMPLING_STEPS).astype(jnp.int32)
    return lax.fori_loop(0, count, advance, Stepper.create(env, noise).start_episode(env))


def _roll_out(
    env: Environment, policy: Policy, gamma: float, start: Stepper, noise: Noise, max_steps: Integer
) -> Rollout:
    def advance(rollout: Rollout) -> Rollout:
        stepper, transition = _take_step(env, policy, MAX_STEPS, rollout.stepper)
        discount = jnp.where(transition.terminal, 0, gamma * rollout.discount)
        return Rollout(stepper, rollout.total + rollout.discount * transition.reward, discount)

    def is_running(rollout: Rollout) -> Array:
        return (rollout.discount >= MIN_DISCOUNT) & (rollout.stepper.episode.length < max_steps)

    first = Rollout(start._replace(noise=noise), jnp.float32(0), jnp.float32(1))
    return lax.while_loop(is_running, advance, first)
