"""The value error on a continuous task, against Monte Carlo values at sampled states."""

import functools
import math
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
from jaxsigma.numerics import select
from jaxsigma.policies import Policy
from jaxsigma.random import Noise
from jaxsigma.step import Clock, Step, create_idle_step
from jaxsigma.types import Numbers, PerAction, Scalar, Tree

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

    def measure(self, now: MetricContext) -> Scalar:
        w = now.learner.function(now.state, now.task)
        predictions = jax.vmap(lambda s: now.task.basis.read_one(w, now.task.encode(s)))
        return jnp.sqrt(jnp.mean((predictions(self.observations) - self.values) ** 2))


class Rollout(NamedTuple):
    state: Tree
    noise: Noise
    total: Scalar
    #: The weight of the next reward, which is 0 once the episode has ended.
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


def _fingerprint_step(structure: Any, leaves: list[Any]) -> str:
    def take_steps(leaves: list[Array]) -> Any:
        env, *policies = jax.tree.unflatten(structure, leaves)
        state = env.reset(Noise.of(0))
        return [_take_step(env, policy, state, Noise.of(0)) for policy in policies]

    return hash_contents([trace_function(take_steps, leaves)[0]])


@functools.lru_cache(maxsize=16)
def _estimate_values(
    structure: Any, arrays: tuple[Any, ...], gamma: float, max_episode_length: int, _code: str
) -> tuple[Float[np.ndarray, "states dimensions"], Float[np.ndarray, " states"]]:
    def estimate(index: Array, leaves: list[Array]) -> Any:
        env, target, behavior = jax.tree.unflatten(structure, leaves)
        noise = Noise.of(SEED, index)
        state = _sample_state(env, behavior, max_episode_length, noise)
        roll_out = functools.partial(_roll_out, env, target, gamma, state)
        # If one rollout from each state shows that episodes are too long, the rest are skipped.
        is_too_long = roll_out(noise, MAX_ROLLOUT_STEPS).discount >= MIN_DISCOUNT
        max_steps = jnp.where(lax.pmax(is_too_long, "states"), 0, MAX_ROLLOUT_STEPS)
        rollouts = jax.vmap(lambda k: roll_out(noise.fold_in(k), max_steps))(
            jnp.arange(ROLLOUT_COUNT)
        )
        step = _create_step(env, state, noise)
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
            f"behavior never takes action {action} at observation {observations[state].tolist()},"
            " but target can, so its values cannot be learned: give it a probability above 0"
        )
    if discounts.max() >= MIN_DISCOUNT:
        raise InputError(
            f"the true values cannot be estimated, since an episode of target took more than"
            f" {MAX_ROLLOUT_STEPS:,} steps: set gamma to at most"
            f" {math.floor(1e4 * MIN_DISCOUNT ** (1 / MAX_ROLLOUT_STEPS)) / 1e4}"
        )
    return observations, values


def _create_step(env: Environment, state: Tree, noise: Noise) -> Step:
    return create_idle_step(env, env.observe(state), noise, Clock(jnp.int32(0), jnp.int32(0)))


def _get_probabilities(env: Environment, policy: Policy, step: Step) -> PerAction:
    return policy.probabilities(jnp.zeros(env.actions), step)


def _take_step(env: Environment, policy: Policy, state: Tree, noise: Noise) -> Any:
    step = _create_step(env, state, noise)
    outcome = env.step(state, step.choose(_get_probabilities(env, policy, step)), noise)
    return outcome._replace(state=jax.tree.map(jnp.full_like, state, outcome.state))


def _sample_state(env: Environment, policy: Policy, max_episode_length: int, noise: Noise) -> Tree:
    def advance(_: Array, carry: tuple[Tree, Array, Noise]) -> tuple[Tree, Array, Noise]:
        state, length, noise = carry
        outcome, noise = _take_step(env, policy, state, noise.advance()), noise.advance()
        has_ended = outcome.terminal | (length + 1 >= max_episode_length)
        restarted = env.reset(noise), jnp.int32(0)
        state, length = select(has_ended, restarted, (outcome.state, length + 1))
        return state, length, noise

    count = (noise.uniform("time") * SAMPLING_STEPS).astype(jnp.int32)
    return lax.fori_loop(0, count, advance, (env.reset(noise), jnp.int32(0), noise))[0]


def _roll_out(
    env: Environment, policy: Policy, gamma: float, state: Tree, noise: Noise, max_steps: Any
) -> Rollout:
    last_time = noise.time + jnp.uint32(max_steps)

    def advance(rollout: Rollout) -> Rollout:
        noise = rollout.noise.advance()
        state, reward, terminal = _take_step(env, policy, rollout.state, noise)
        discount = jnp.where(terminal, 0, gamma * rollout.discount)
        return Rollout(state, noise, rollout.total + rollout.discount * reward, discount)

    def is_running(rollout: Rollout) -> Array:
        return (rollout.discount >= MIN_DISCOUNT) & (rollout.noise.time < last_time)

    return lax.while_loop(
        is_running, advance, Rollout(state, noise, jnp.float32(0), jnp.float32(1))
    )
