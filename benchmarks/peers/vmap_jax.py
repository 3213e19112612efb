"""purejaxrl-style learners on CartPole: `vmap` over runs, `lax.scan` over steps, and optax.

On a CPU each core has its own process, with an equal share of the runs. The first call with each
set of arguments compiles.
"""

import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

from benchmarks.peers import neural_settings as settings
from benchmarks.peers.process_pool import distribute_runs

TIME_LIMIT = 500


def dqn(
    runs, steps, learning_starts=settings.LEARNING_STARTS, anneal_steps=settings.DQN_ANNEAL_STEPS
):
    """Return the mean return [runs] of DQN, with ε annealed over `anneal_steps` steps."""
    if steps % settings.UPDATE_PERIOD:
        raise ValueError(f"steps must be a multiple of {settings.UPDATE_PERIOD}, not {steps}")
    return _train_runs(_train_dqn, (steps, learning_starts, anneal_steps), runs)


def train_dqn_batch(seeds, *arguments):
    """Like `dqn`, as one batch in this process."""
    return _train_seeds(_train_dqn, arguments, seeds)


def streaming_q(runs, steps, anneal_steps=settings.STREAMING_ANNEAL_STEPS):
    """Return the mean return [runs] of streaming Q(λ), with ε annealed over `anneal_steps`."""
    return _train_runs(_train_streaming_q, (steps, anneal_steps), runs)


def _train_runs(train, arguments, run_count):
    train_seeds = functools.partial(_train_seeds, train, arguments)
    if jax.default_backend() == "cpu":
        return distribute_runs(train_seeds, run_count)
    return train_seeds(np.arange(run_count))


def _train_seeds(train, arguments, seeds):
    return np.asarray(_compile(train, arguments)(seeds), float)


@functools.cache
def _compile(train, arguments):
    return jax.jit(jax.vmap(lambda seed: train(jax.random.key(seed), *arguments)))


class EnvState(NamedTuple):
    """CartPole's state. `score` sums the squared lengths of the episodes that have ended."""

    observation: jax.Array
    length: jax.Array
    score: jax.Array

    def compute_mean_return(self, steps):
        return (self.score + self.length**2) / steps


def _reset_env(key, score=0.0):
    observation = jax.random.uniform(key, (4,), minval=-0.05, maxval=0.05)
    return EnvState(observation, jnp.float32(0), jnp.float32(score))


def _step_env(env, action, key):
    """Return the state after any reset, the observation before it, and the discount."""
    _, velocity, angle, angular_velocity = env.observation
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    thrust = (20.0 * action - 10 + 0.05 * angular_velocity**2 * sin) / 1.1
    angular_acceleration = (9.8 * sin - thrust * cos) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
    acceleration = thrust - 0.05 * angular_acceleration * cos / 1.1
    derivative = jnp.stack([velocity, acceleration, angular_velocity, angular_acceleration])
    observation, length = env.observation + 0.02 * derivative, env.length + 1
    terminated = (abs(observation[0]) > 2.4) | (abs(observation[2]) > np.radians(12))
    env = jax.tree.map(
        functools.partial(jnp.where, terminated | (length == TIME_LIMIT)),
        _reset_env(key, env.score + length**2),
        EnvState(observation, length, env.score),
    )
    return env, observation, settings.GAMMA * ~terminated


def _initialize_network(key, layer_sizes, sample_weights):
    shapes = list(itertools.pairwise(layer_sizes))
    keys = jax.random.split(key, len(shapes))
    return [(sample_weights(k, s), jnp.zeros(s[1])) for k, s in zip(keys, shapes, strict=True)]


def _apply_network(activation, params, x):
    for weights, bias in params[:-1]:
        x = activation(x @ weights + bias)
    return x @ params[-1][0] + params[-1][1]


def _choose_action(key, values, step, final_epsilon, anneal_steps):
    explore_key, action_key = jax.random.split(key)
    epsilon = optax.linear_schedule(1.0, final_epsilon, anneal_steps)(step)
    random_action = jax.random.randint(action_key, (), 0, len(values))
    return jnp.where(jax.random.bernoulli(explore_key, epsilon), random_action, values.argmax())


def _train_dqn(key, steps, learning_starts, anneal_steps):
    predict = functools.partial(_apply_network, jax.nn.relu)
    optimizer, size = optax.adam(settings.LEARNING_RATE), settings.BUFFER_SIZE

    def collect_step(params, carry, step):
        env, key = carry
        key, action_key, reset_key = jax.random.split(key, 3)
        values = predict(params, env.observation)
        action = _choose_action(action_key, values, step, settings.DQN_FINAL_EPSILON, anneal_steps)
        next_env, next_observation, discount = _step_env(env, action, reset_key)
        return (next_env, key), (env.observation, action, discount, next_observation)

    def compute_loss(params, target_params, x, action, discount, next_x):
        target = 1 + discount * predict(target_params, next_x).max(1)
        value = jnp.take_along_axis(predict(params, x), action[:, None], 1)[:, 0]
        return jnp.mean((value - target) ** 2)

    def run_period(carry, first_step):
        params, target_params, optimizer_state, buffer, env, key = carry
        key, sample_key = jax.random.split(key)
        step_indices = first_step + jnp.arange(settings.UPDATE_PERIOD)
        (env, key), rows = lax.scan(
            functools.partial(collect_step, params), (env, key), step_indices
        )
        buffer = jax.tree.map(
            lambda column, new: lax.dynamic_update_slice_in_dim(column, new, first_step % size, 0),
            buffer,
            rows,
        )
        step_count = first_step + settings.UPDATE_PERIOD
        stored_count = jnp.minimum(step_count, size)
        indices = jax.random.randint(sample_key, (settings.BATCH_SIZE,), 0, stored_count)
        batch = [column[indices] for column in buffer]

        def update():
            gradients = jax.grad(compute_loss)(params, target_params, *batch)
            updates, next_state = optimizer.update(gradients, optimizer_state)
            return optax.apply_updates(params, updates), next_state

        # `step_count` is the same for all runs, so these stay real branches under `vmap`.
        params, optimizer_state = lax.cond(
            step_count >= learning_starts, update, lambda: (params, optimizer_state)
        )
        is_due = step_count % settings.TARGET_UPDATE_PERIOD == 0
        target_params = lax.cond(is_due, lambda: params, lambda: target_params)
        return (params, target_params, optimizer_state, buffer, env, key), None

    key, network_key, reset_key = jax.random.split(key, 3)
    initializer = jax.nn.initializers.lecun_normal()
    params = _initialize_network(network_key, settings.DQN_LAYER_SIZES, initializer)
    buffer = jnp.zeros((size, 4)), jnp.zeros(size, int), jnp.zeros(size), jnp.zeros((size, 4))
    carry = params, params, optimizer.init(params), buffer, _reset_env(reset_key), key
    carry, _ = lax.scan(run_period, carry, jnp.arange(0, steps, settings.UPDATE_PERIOD))
    return carry[-2].compute_mean_return(steps)


class RunningMoments(NamedTuple):
    """Welford's algorithm. The standard deviation is 1 until there are two samples."""

    count: jax.Array
    mean: jax.Array
    squared_deviations: jax.Array

    def update(self, value, weight=1.0):
        count, deviation = self.count + weight, weight * (value - self.mean)
        mean = self.mean + deviation / count
        return RunningMoments(count, mean, self.squared_deviations + deviation * (value - mean))

    @property
    def sd(self):
        variance = self.squared_deviations / (self.count - 1)
        return jnp.where(self.count > 1, jnp.sqrt(variance + 1e-8), 1)

    def standardize(self, value):
        return (value - self.mean) / self.sd


def _sample_sparse_weights(key, shape):
    weight_key, mask_key = jax.random.split(key)
    weights = jax.random.uniform(weight_key, shape, minval=-1) / np.sqrt(shape[0])
    ranks = jax.random.uniform(mask_key, shape).argsort(0)
    return weights * (ranks < settings.count_nonzero_inputs(shape[0]))


def _train_streaming_q(key, steps, anneal_steps):
    predict = functools.partial(_apply_network, lambda x: jax.nn.leaky_relu(jax.nn.standardize(x)))

    def take_step(carry, step):
        params, traces, env, moments, reward_moments, reward_trace, key = carry
        key, action_key, reset_key = jax.random.split(key, 3)
        is_first = env.length == 0
        moments = moments.update(env.observation, weight=is_first)
        x = moments.standardize(env.observation)
        values, pull_back = jax.vjp(lambda params: predict(params, x), params)
        action = _choose_action(
            action_key, values, step, settings.STREAMING_FINAL_EPSILON, anneal_steps
        )
        env, observation, discount = _step_env(env, action, reset_key)
        moments = moments.update(observation)
        reward_trace = settings.GAMMA * ~is_first * reward_trace + 1
        reward_moments = reward_moments.update(reward_trace)

        next_value = predict(params, moments.standardize(observation)).max()
        delta = 1 / reward_moments.sd + discount * next_value - values[action]
        decay = settings.GAMMA * settings.LAMBDA * ((action == values.argmax()) & ~is_first)
        (gradients,) = pull_back(jax.nn.one_hot(action, 2))
        traces = optax.tree.add_scale(gradients, decay, traces)
        norm = optax.tree.norm(traces, ord=1)
        bound = jnp.maximum(1, settings.ALPHA * settings.KAPPA * jnp.maximum(abs(delta), 1) * norm)
        params = optax.tree.add_scale(params, settings.ALPHA * delta / bound, traces)
        return (params, traces, env, moments, reward_moments, reward_trace, key), None

    key, network_key, reset_key = jax.random.split(key, 3)
    params = _initialize_network(
        network_key, settings.STREAMING_LAYER_SIZES, _sample_sparse_weights
    )
    moments = [RunningMoments(0.0, jnp.zeros(shape), jnp.zeros(shape)) for shape in (4, ())]
    carry = params, optax.tree.zeros_like(params), _reset_env(reset_key), *moments, 0.0, key
    carry, _ = lax.scan(take_step, carry, jnp.arange(steps))
    return carry[2].compute_mean_return(steps)
