"""The interface of an environment."""

import abc
import functools
import math
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from jaxsigma.components.base import Component
from jaxsigma.components.fields import get_fields
from jaxsigma.debugging import evaluate_types, map_rows
from jaxsigma.envs.observations import (
    count_entries,
    flatten_bound,
    flatten_observation,
    format_types,
)
from jaxsigma.errors import InputError
from jaxsigma.random import Noise
from jaxsigma.types import Flag, Index, Observation, Scalar, Tree

#: A bound of at least this magnitude is treated as infinite. gymnax uses float32's largest number.
UNBOUNDED = 1e38

#: The lower and upper bound of each dimension.
type Bounds = tuple[tuple[float, ...], ...]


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

    A subclass sets `actions`, and defines `reset` and `step`. The simulation starts episodes and
    applies the time limit. For a finite MDP with known tables, subclass `FiniteTask` instead.

    Attributes:
        actions: The number of actions.
        low: The observation's lower bound, which features need: a number, a flat list, or a pytree
            like the observation. It may be infinite.
        high: The upper bound.
        gamma: The discount of an experiment that sets none.
        default_features: The features of an experiment that sets none: a name, or a dict of
            settings. By default, `one_hot` if there is a `state_count`, and else `tile_coding`.
        is_finite: Whether `bind` returns a `TabularMDP`.
        is_episodic: Whether episodes are known to end. If not, a budget of steps also records
            `reward`. A subclass that defines any method must declare it again.
        is_continuing: Whether no transition is terminal. Declare it likewise.
    """

    actions: ClassVar[int]
    low: ClassVar[Tree] = -math.inf
    high: ClassVar[Tree] = math.inf
    gamma: ClassVar[float] = 1.0
    default_features: ClassVar[str | dict[str, object] | None] = None
    is_finite: ClassVar[bool] = False
    is_episodic: ClassVar[bool] = False
    is_continuing: ClassVar[bool] = False

    @abc.abstractmethod
    def reset(self, noise: Noise) -> Tree:
        """Sample the first state of a run, as any pytree of arrays."""

    def reset_episode(self, state: Tree, noise: Noise) -> Tree:
        """Sample the first state of a later episode, from the last `state` of the one before.

        The default is `reset(noise)`. Override it to keep part of the state for the whole run.
        """
        return self.reset(noise)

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
        """Return an index, an array or a pytree of arrays: by default, `state` itself."""
        return state

    def allowed(self, observation: Observation) -> Bool[Array, " actions"] | None:
        """Return the mask [actions] of available actions, or None if all always are."""
        return None

    @property
    def state_count(self) -> int | None:
        """If a subclass sets this, every observation is an index below it."""
        return self.bind().states if self.is_finite else None  # type: ignore[attr-defined]

    @property
    def has_persistent_state(self) -> bool:
        """Whether state can outlast an episode."""
        return type(self).reset_episode is not Environment.reset_episode

    @functools.cached_property
    def observation_type(self) -> Tree:
        """The shape and dtype of each array of an observation."""
        return evaluate_types(lambda: self.observe(self.reset(Noise.of(0))))

    @property
    def dimensions(self) -> int:
        """The length of the vector that `position` returns."""
        if type(self).position is Environment.position:
            return count_entries(self.observation_type)
        return evaluate_types(lambda: self.position(self.observe(self.reset(Noise.of(0))))).size

    def position(self, observation: Observation) -> Float[Array, " dimensions"]:
        """Flatten an observation and scale it to the unit cube, on which features are defined.

        Values outside `get_feature_bounds` are clipped.
        """
        low, high = np.array(self.get_feature_bounds(), np.float32)
        extent = np.where(high > low, high - low, 1)
        return jnp.clip((flatten_observation(observation) - low) / extent, 0, 1)

    def get_feature_bounds(self) -> Bounds:
        """Return the box that `position` maps to the unit cube: by default, `low` and `high`."""
        if self.state_count is not None:
            return (0.0,), (self.state_count - 1.0,)
        return tuple(flatten_bound(b, self.observation_type) for b in (self.low, self.high))

    def get_time_limit(self) -> int | None:
        """Return the task's own limit on an episode's steps: the default `max_episode_steps`."""
        return None

    def bind(self) -> Environment:
        """Return the runtime form of this task.

        Raises:
            InputError: If its observations do not fit its `state_count` or its bounds.
        """
        for field in get_fields(type(self)):
            if field.name in ("actions", "state_count") and not field.is_static:
                raise InputError(f"{self.name}.{field.name} sets shapes: annotate it as js.Size")
        types = self.observation_type
        found = f"its observation is {format_types(types)}"
        if self.state_count is not None:
            if getattr(types, "shape", None) != () or types.dtype.kind not in "iu":
                raise InputError(
                    f"{self.name} has a state_count, so it must observe one integer, but {found}"
                )
            return self
        try:
            low, high = (flatten_bound(bound, types) for bound in (self.low, self.high))
        except TypeError, ValueError:
            raise InputError(
                f"low and high of {self.name} do not fit: {found}. Give each as one number, or"
                " in that structure"
            ) from None
        if not np.all(np.less_equal(low, high)):
            raise InputError(f"{self.name} needs low ≤ high, not {self.low} to {self.high}")
        return self


def get_allowed(env: Environment, observation: Observation) -> Bool[Array, " actions"] | None:
    """Return `env.allowed`, but all actions in a state with none, so that its backup is finite."""
    allowed = env.allowed(observation)
    if allowed is None or env.is_finite:
        return allowed
    if (allowed := jnp.asarray(allowed, bool)).shape != (env.actions,):
        raise InputError(
            f"{env.name}.allowed must have shape [{env.actions}], not {list(allowed.shape)}"
        )
    return allowed | ~allowed.any()


def get_state_count(env: Environment, needed_by: str) -> int:
    """Return `env.state_count`, or raise `InputError` that names `needed_by` if it has none."""
    if env.state_count is None:
        raise InputError(
            f"{needed_by} needs a finite task, but {env.name} has continuous states: if it observes"
            " an index, set its state_count"
        )
    return env.state_count


def tabulate_positions(env: Environment) -> Float[Array, "states dimensions"]:
    """Return the position of each state of a bound task that has a `state_count`."""
    if env.is_finite:
        return jnp.asarray(env.positions)  # type: ignore[attr-defined]
    return map_rows(env.position, jnp.arange(env.state_count))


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
                f" from {low:g} to {high:g}: give the task a finite low and high, or a"
                " state_count if it observes an index, or use a network without features"
            )
