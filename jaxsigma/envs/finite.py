"""Finite tasks: their base class, and the task that holds its tables as settings."""

import abc
import functools
from typing import Annotated, ClassVar, Self

import numpy as np
from annotated_types import Interval
from jax import Array
from jaxtyping import Float

from jaxsigma.envs.base import Environment, Outcome
from jaxsigma.envs.tables import TabularMDP
from jaxsigma.envs.tabulation import tabulate
from jaxsigma.random import Noise
from jaxsigma.types import Index, Numbers

PolicyTable = Float[np.ndarray, "states actions"]


class FiniteTask(Environment):
    """A finite MDP with settings. A subclass defines `build`, which runs on the host.

    Attributes:
        is_counterexample: Whether its behavior policy deliberately does not cover its target.
    """

    default_features = "one_hot"
    is_finite: ClassVar[bool] = True
    is_counterexample: ClassVar[bool] = False
    unused_methods: ClassVar[dict[str, str]] = dict.fromkeys(
        ("reset", "step", "observe", "allowed", "position"),
        "a finite task is simulated from the tables that `build` returns",
    )

    @abc.abstractmethod
    def build(self) -> TabularMDP:
        """Return the task's tables, from `tabulate`."""

    @functools.cached_property
    def tables(self) -> TabularMDP:
        """The cached result of `build`."""
        return self.build()

    def bind(self) -> TabularMDP:
        return self.tables

    def reset(self, noise: Noise) -> Index:
        return self.tables.reset(noise)

    def step(self, state: Index, action: Index, noise: Noise) -> Outcome:
        return self.tables.step(state, action, noise)

    def target_policy(self) -> PolicyTable:
        """Return the default target policy [states, actions] of prediction learners."""
        return self.tables.uniform_policy()

    def behavior_policy(self) -> PolicyTable:
        """Return the default behavior policy [states, actions] of prediction learners."""
        return self.target_policy()

    @staticmethod
    def native_features(noise: Noise) -> Float[Array, "states features"] | None:
        """Return the task's own feature matrix [states, features] for one run, if it has one."""
        return None


class TabulatedTask(FiniteTask, name="tabulated"):
    """A finite task from the arguments of `tabulate`, with an optional `time_limit` in steps.

    The first four arrays broadcast to [states, actions, outcomes].
    """

    successor: Numbers
    probability: Numbers = 1.0
    reward: Numbers = 0.0
    terminal: Numbers = 0.0
    start: Numbers = 0.0
    coordinates: Numbers = None
    reward_sd: Numbers = None
    available: Numbers = None
    time_limit: Annotated[int, Interval(ge=1, le=10**9)] | None = None

    @classmethod
    def from_tables(cls, tables: TabularMDP, time_limit: int | None = None) -> Self:
        """Return the task whose settings are the arrays of `tables`."""
        return cls(
            successor=tables.successor,
            probability=tables.probability,
            reward=tables.reward,
            terminal=tables.terminal,
            start=tables.start,
            coordinates=tables.positions,
            reward_sd=tables.reward_sd,
            available=tables.available,
            time_limit=time_limit,
        )

    def build(self) -> TabularMDP:
        return tabulate(
            successor=self.successor,
            probability=self.probability,
            reward=self.reward,
            terminal=self.terminal,
            start=self.start,
            coordinates=self.coordinates,
            reward_sd=self.reward_sd,
            available=self.available,
        )

    def get_time_limit(self) -> int | None:
        return self.time_limit
