"""The stepper: the only code that resets a task, steps it, and applies its time limit."""

import operator
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsigma.debugging import has_effects
from jaxsigma.envs import Environment
from jaxsigma.envs.observations import format_types
from jaxsigma.errors import InputError
from jaxsigma.numerics import CompensatedSum, select
from jaxsigma.random import Noise
from jaxsigma.step import Clock, Step, create_idle_step
from jaxsigma.types import Flag, Index, Integer, Number, Observation, Scalar, Tree


class Episode(NamedTuple):
    """The episode so far."""

    rewards: CompensatedSum
    length: Index
    first_action: Index

    @classmethod
    def create(cls) -> Episode:
        return cls(CompensatedSum.create(), jnp.int32(0), jnp.int32(0))


class TimeStep(NamedTuple):
    """What one iteration did. Without `moved`, the reward is 0 and the episode does not end."""

    first: Flag
    moved: Flag
    reward: Scalar
    terminal: Flag
    truncated: Flag

    def create_step(
        self, env: Environment, observation: Observation, gamma: Number, noise: Noise, clock: Clock
    ) -> Step:
        """Return the step that a learner receives."""
        return create_idle_step(env, observation, noise, clock)._replace(
            reward=self.reward,
            discount=jnp.where(self.moved & ~self.terminal, gamma, 0),
            first=self.first,
            moved=self.moved,
            last=self.terminal | self.truncated,
        )


class Stepper(NamedTuple):
    """One environment's state. Its methods are pure, so `vmap` steps several environments."""

    env_state: Tree
    noise: Noise
    episode: Episode
    is_episode_done: Flag

    @classmethod
    def create(cls, env: Environment, noise: Noise) -> Stepper:
        """Return the state before the first episode, which starts in `env_state`."""
        env_state = jax.tree.map(jnp.asarray, env.reset(noise.advance()))
        return cls(env_state, noise, Episode.create(), jnp.bool_(True))

    def advance(
        self, env: Environment, action: Index, time_limit: Integer, applies: Flag | bool = True
    ) -> tuple[Stepper, TimeStep]:
        """Advance the noise, and take `action` if `applies` and the episode is not done."""
        noise, moved = self.noise.advance(), applies & ~self.is_episode_done

        @jax.jit
        def take_action() -> tuple[Tree, Scalar, Flag]:
            state, reward, terminal = env.step(self.env_state, action, noise)
            scalars = jnp.asarray(reward, jnp.float32), jnp.asarray(terminal, bool)
            if any(scalar.ndim for scalar in scalars):
                found = format_types(scalars)
                raise InputError(f"{env.name}.step must return scalar reward and terminal: {found}")
            return _convert_state(env, "step", self.env_state, state), *scalars

        skipped = self.env_state, jnp.float32(0), jnp.bool_(False)
        if has_effects(take_action):
            env_state, reward, terminal = lax.cond(moved, take_action, lambda: skipped)
        else:  # a branch would cost more than the few steps that it saves
            env_state, reward, terminal = select(moved, take_action(), skipped)
        truncated = moved & ~terminal & (self.episode.length + 1 >= time_limit)
        time_step = TimeStep(jnp.bool_(False), moved, reward, terminal, truncated)
        stepper = self._replace(env_state=env_state, noise=noise)
        return stepper.add_time_step(time_step, action), time_step

    def add_time_step(self, time_step: TimeStep, action: Index) -> Stepper:
        """Count the transition that `action` caused, if there was one."""
        rewards, length, first_action = self.episode
        episode = Episode(
            rewards.add_term(time_step.reward),
            length + time_step.moved,
            jnp.where(length == 0, action, first_action),
        )
        is_done = self.is_episode_done | time_step.terminal | time_step.truncated
        return self._replace(episode=episode, is_episode_done=is_done)

    def start_episode(
        self, env: Environment, applies: Flag | bool = True, is_first: Flag | bool = False
    ) -> Stepper:
        """Start an episode if `applies`. A run's first one starts in the state from `create`."""

        def reset() -> Tree:
            state = env.reset_episode(self.env_state, self.noise)
            return _convert_state(env, "reset_episode", self.env_state, state)

        resets = applies & jnp.logical_not(is_first) if env.has_persistent_state else applies
        env_state = lax.cond(resets, reset, lambda: self.env_state)
        return self._replace(env_state=env_state).clear_episode(applies)

    def clear_episode(self, applies: Flag | bool) -> Stepper:
        episode = jax.tree.map(lambda x: jnp.where(applies, jnp.zeros_like(x), x), self.episode)
        is_done = self.is_episode_done & jnp.logical_not(applies)
        return self._replace(episode=episode, is_episode_done=is_done)


def _convert_state(env: Environment, method: str, before: Tree, after: Tree) -> Tree:
    """Return `after` in the dtypes of `before`. Raise `InputError` if that would lose values."""
    after = jax.tree.map(jnp.asarray, after)
    (old, structure), (new, other) = map(jax.tree.flatten, (before, after))
    if operator.ne(structure, other) or not all(map(_fits, old, new, strict=True)):
        raise InputError(
            f"{env.name}.{method} must keep the shapes and dtypes of the state, but it changes"
            f" {format_types(before)} to {format_types(after)}"
        )
    return jax.tree.map(lambda a, b: b if a.dtype == b.dtype else b.astype(a.dtype), before, after)


def _fits(old: jax.Array, new: jax.Array) -> bool:
    if old.shape != new.shape or old.dtype == new.dtype:
        return old.shape == new.shape
    # In JAX's 64-bit mode, int64 is only the default dtype of an index.
    return old.dtype.kind == "f" or jnp.result_type(old.dtype, new) in (old.dtype, jnp.int64)
