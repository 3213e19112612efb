"""The interfaces of dense and sparse features."""

import abc
from collections.abc import Callable
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxsigma.components.base import Component
from jaxsigma.components.capabilities import is_declared
from jaxsigma.components.runtime import cache_by_identity
from jaxsigma.debugging import evaluate_types, is_jit_disabled, map_rows
from jaxsigma.envs import Environment
from jaxsigma.envs.base import tabulate_positions
from jaxsigma.errors import InputError
from jaxsigma.random import Noise
from jaxsigma.types import Index

#: A point of the unit cube, from `Environment.position`.
type Position = Float[Array, " dimensions"]

MAX_FEATURES = 10_000_000
MAX_MATRIX_ENTRIES = 250_000_000
NORM_SAMPLE_COUNT = 16


class Features(Component):
    """A map from observations to feature vectors. A subclass defines `size` and `vector`.

    Attributes:
        is_random: Whether each run has its own features, from `sample_parameters`.
    """

    is_random: ClassVar[bool] = False

    @abc.abstractmethod
    def size(self, env: Environment) -> int:
        """Return the number of features for the task `env`."""

    def vector(self, position: Position) -> Float[Array, " features"]:
        """Compute the features of one observation.

        Args:
            position: The observation scaled to the unit cube, [dimensions].

        Returns:
            The feature vector, [features].
        """
        raise NotImplementedError(f"{self.name} does not define `vector`")

    @property
    def is_binary(self) -> bool:
        """Whether every feature is 0 or 1, as replacing traces require."""
        return False

    def sample_parameters(self, env: Environment, noise: Noise) -> Self:
        """Return the features of the run that starts with `noise`."""
        return self

    def matrix(self, env: Environment, noise: Noise) -> Float[Array, "states features"]:
        """Return a finite task's Φ [states, features], in the run that starts with `noise`."""
        return map_rows(self.sample_parameters(env, noise).vector, tabulate_positions(env))

    def bind(self, env: Environment) -> Features:
        """Return the runtime form of these features for the task `env`.

        Raises:
            InputError: If they do not suit the task, or are too many.
        """
        task = env.bind()
        if (size := self.size(task)) > MAX_FEATURES:
            raise InputError(f"{self.name} makes {size:,} features; the limit is {MAX_FEATURES:,}")
        if task.state_count is not None:
            entry_count = task.state_count * self._count_entries_per_state(task)
            if entry_count > MAX_MATRIX_ENTRIES:
                raise InputError(
                    f"states × features = {entry_count:,}; the limit is {MAX_MATRIX_ENTRIES:,}"
                )
        return self

    def measure_squared_norm(self, env: Environment) -> float:
        """Return the largest xᵀx over a finite task's states, or over a sample of the unit cube."""

        def compute() -> Array:
            noise = Noise.of(0)
            if env.state_count is not None:
                rows = self.matrix(env.bind(), noise)
            else:
                inside = np.random.default_rng(0).random((NORM_SAMPLE_COUNT, env.dimensions))
                points = np.vstack([inside, np.zeros_like(inside[0]), np.ones_like(inside[0])])
                rows = map_rows(self.sample_parameters(env, noise).vector, jnp.float32(points))
            return jnp.sum(rows * rows, 1).max()

        # Rounding hides the last bits, which can differ between devices.
        return float(f"{evaluate_eagerly(compute):.2g}")

    def _count_entries_per_state(self, env: Environment) -> int:
        return self.size(env)


class SparseFeatures(Features):
    """Binary features, of which a fixed number are 1. A subclass defines `size` and `active`."""

    #: Whether `active` needs no check. A subclass that defines any method must declare it again.
    has_valid_indices: ClassVar[bool] = False

    def active(self, position: Position) -> Int[Array, " active"] | list[Index]:
        """Find the features that are 1 for one observation.

        Args:
            position: The observation scaled to the unit cube, [dimensions].

        Returns:
            Their indices, [active]. They must be distinct, and below `size`.
        """
        raise NotImplementedError(f"{self.name} does not define `active`")

    @property
    def is_binary(self) -> bool:
        return True

    def bind(self, env: Environment) -> Features:
        features, task = super().bind(env), env.bind()
        if is_declared(self, "has_valid_indices"):
            return features
        size, points = (
            self.size(task),
            np.random.default_rng(0).random((1024, task.dimensions), np.float32),
        )
        if task.state_count is not None:
            points = evaluate_eagerly(lambda: tabulate_positions(task))
            points = points[(points < 1).all(1)]  # there, an index of `size` is clamped as intended
        if len(points) and not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(self)):
            indices = np.sort(
                evaluate_eagerly(lambda: map_rows(lambda p: jnp.asarray(self.active(p)), points))
            )
            is_valid = (
                (indices[:, 0] >= 0) & (indices[:, -1] < size) & (np.diff(indices) > 0).all(1)
            )
            for index in np.flatnonzero(~is_valid)[:1]:
                raise InputError(
                    f"{self.name}.active must return distinct indices from 0 to {size - 1}, but"
                    f" at position {points[index]} it returns {indices[index]}"
                )
        return features

    def tabulate_active(self, env: Environment) -> Int[Array, "states active"]:
        """Return the indices of the active features in each state of a finite task."""
        return map_rows(lambda point: jnp.asarray(self.active(point)), tabulate_positions(env))

    def matrix(self, env: Environment, noise: Noise) -> Float[Array, "states features"]:
        return jax.nn.one_hot(self.tabulate_active(env), self.size(env)).sum(1)

    def measure_squared_norm(self, env: Environment) -> float:
        return float(
            evaluate_types(lambda: jnp.asarray(self.active(jnp.zeros(env.dimensions)))).size
        )

    def _count_entries_per_state(self, env: Environment) -> int:
        return 1


@cache_by_identity
def get_squared_norm(features: Features, env: Environment) -> float:
    """Return the cached `measure_squared_norm`, or 1 if the features are all 0."""
    return features.measure_squared_norm(env) or 1.0


def evaluate_eagerly(function: Callable[[], Array]) -> np.ndarray:
    """Compile and run `function`, which gives concrete values even while JAX is tracing."""
    return np.asarray(function() if is_jit_disabled() else jax.jit(function).lower().compile()())
