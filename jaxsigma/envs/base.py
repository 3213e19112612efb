"""The interface of an environment."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from jaxsigma.components.base import Component
from jaxsigma.errors import InputError
from jaxsigma.random import Noise
from jaxsigma.types import Flag, Index, Observation, Scalar, Tree

#: A bound of at least this magnitude is treated as infinite. gymnax uses float32's largest number.
UNBOUNDED = 1e38

#: The lower and upper bound of each dimension.
type Bounds = tuple[tuple[float, ...], tuple[float, ...]]


class Outcome(NamedTuple):
    """The result of `Environment.step`.

    Attributes:
        state: The next state.
        reward: The reward of the transition.
        terminal: Whether the next state is terminal. Reaching a time limit is not a termination.
    """

    state: Tree
    reward: Scalar | float
    terminal: Flag | bool


class Environment(Component):
    """A task's dynamics, as pure JAX functions of one run's state.

    A subclass sets `actions`, `low` and `high`, and defines `reset` and `step`. The simulation
    resets episodes and applies the time limit. For a finite MDP, subclass `FiniteTask` instead.

    Attributes:
        actions: The number of actions.
        low: The lower bound of each dimension of the observation, which may be infinite.
        high: The upper bound of each dimension.
        gamma: The discount of an experiment that sets none.
        default_features: The features of an experiment that sets none: a name, or a dict of
            settings as in an experiment file.
        is_finite: Whether observations are state indices, and `bind` returns a `TabularMDP`.
    """

    actions: ClassVar[int]
    low: ClassVar[tuple[float, ...]]
    high: ClassVar[tuple[float, ...]]
    gamma: ClassVar[float] = 1.0
    default_features: ClassVar[Any] = "tile_coding"
    is_finite: ClassVar[bool] = False

    @abc.abstractmethod
    def reset(self, noise: Noise) -> Tree:
        """Sample the first state of an episode.

        Args:
            noise: The source of all random numbers.

        Returns:
            The state: any pytree of arrays.
        """

    @abc.abstractmethod
    def step(self, state: Tree, action: Index, noise: Noise) -> Outcome:
        """Sample one transition.

        Args:
            state: The current state.
            action: An integer in `range(actions)`.
            noise: The source of all random numbers.

        Returns:
            The next state, with the shapes of `state`, the reward and the terminal flag.
        """

    def observe(self, state: Tree) -> Observation:
        """Return the observation [dimensions] of `state`: by default, the state itself."""
        return state

    def allowed(self, observation: Observation) -> Bool[Array, " actions"] | None:
        """Return the mask [actions] of available actions, or None if all always are."""
        return None

    @property
    def dimensions(self) -> int:
        """The length of the vector that `position` returns."""
        return len(self.low)

    def position(self, observation: Observation) -> Float[Array, " dimensions"]:
        """Scale an observation to the unit cube, on which features are defined.

        Args:
            observation: A result of `observe`.

        Returns:
            A vector [dimensions]. Values outside `get_feature_bounds` are clipped.
        """
        low, high = np.array(self.get_feature_bounds(), np.float32)
        return jnp.clip((observation - low) / (high - low), 0, 1)

    def get_feature_bounds(self) -> Bounds:
        """Return the box that `position` maps to the unit cube: by default, `low` and `high`."""
        return self.low, self.high

    def get_time_limit(self) -> int | None:
        """Return the task's own limit on an episode's steps: the default `max_episode_steps`."""
        return None

    def bind(self) -> Environment:
        """Return the runtime form of this task.

        Raises:
            InputError: Unless `low` is below `high` in every dimension.
        """
        low, high = np.asarray(self.low), np.asarray(self.high)
        if low.shape != high.shape or not np.all(low < high):
            raise InputError(
                f"{self.name} needs bounds with low < high, not {self.low} to {self.high}"
            )
        return self


def require_bounds(env: Environment, needed_by: str) -> None:
    """Check that `env.position` can scale observations to the unit cube.

    Args:
        env: The task.
        needed_by: The name of the component that calls `position`, for the error message.

    Raises:
        InputError: If a dimension of the task's observations is unbounded.
    """
    env = env.bind()
    if type(env).position is not Environment.position:
        return
    for index, (low, high) in enumerate(zip(*env.get_feature_bounds(), strict=True)):
        if max(-low, high) >= UNBOUNDED:
            raise InputError(
                f"{needed_by} needs finite bounds, but observation[{index}] of {env.name} ranges"
                f" from {low:g} to {high:g}: give the task finite bounds, or use a"
                " network without features"
            )
