"""Features that are all, or mostly, nonzero."""

import functools
import math
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from annotated_types import Interval
from jax import Array
from jaxtyping import Float

from jaxsigma.components.fields import derived
from jaxsigma.envs import Environment, FiniteTask, get_state_count
from jaxsigma.errors import InputError
from jaxsigma.features.base import Features, Position, evaluate_eagerly
from jaxsigma.numerics import cos_turns
from jaxsigma.random import Noise
from jaxsigma.types import STATIC, Numbers, Positive, Size

type Vector = Float[Array, " features"]
Order = Annotated[int, Interval(ge=0, le=1000), STATIC]


def _list_grid_points(points: int, dimensions: int) -> np.ndarray:
    """Return every vector of integers in `range(points)`, as columns."""
    return np.indices((points,) * dimensions, np.float32).reshape(dimensions, -1)


def _multiply_outer(factors: Float[Array, "dimensions points"]) -> Vector:
    """Return the flattened outer product of the rows, in the order of `_list_grid_points`."""
    return functools.reduce(lambda a, b: jnp.outer(a, b).ravel(), jnp.unstack(factors))


class RandomFourier(Features, name="random_fourier"):
    """Random Fourier features (Rahimi & Recht 2007), sampled for each run.

    For each g in `gammas` there are `count` features √(2/count)·cos(f·x + φ), with f normal of
    variance 2g. As in the paper, x is a finite task's state number; otherwise it is the position.

    Attributes:
        gammas: The inverse squared width g of each Gaussian kernel exp(−g·‖x − y‖²).
        count: The number of features for each kernel.
    """

    gammas: Numbers = (5.0, 2.0, 1.0, 0.5)
    count: Size = 100
    frequency: Numbers = derived()
    phase: Numbers = derived()

    is_random: ClassVar[bool] = True

    def validate(self) -> None:
        if np.ndim(self.gammas) != 1 or not np.all(np.asarray(self.gammas) > 0):
            raise InputError("gammas must be a list of positive numbers")

    def size(self, env: Environment) -> int:
        return len(self.gammas) * self.count

    def measure_squared_norm(self, env: Environment) -> float:
        return float(len(self.gammas))  # its expectation, since the features differ between runs

    def sample_parameters(self, env: Environment, noise: Noise) -> Self:
        shape = (1 if env.state_count else env.dimensions, self.size(env))
        frequency_sd = jnp.repeat(jnp.sqrt(2 * jnp.asarray(self.gammas)), self.count) / (
            2 * math.pi
        )
        return self.to_runtime(
            frequency=frequency_sd * noise.normal("frequency", shape),
            phase=noise.uniform("phase", shape[1:]),
        )

    def vector(self, position: Position) -> Vector:
        turns = sum(map(jnp.multiply, self.frequency, position, strict=True), self.phase)
        return math.sqrt(2 / self.count) * cos_turns(turns)

    def matrix(self, env: Environment, noise: Noise) -> Float[Array, "states features"]:
        state_indices = jnp.arange(get_state_count(env, self.name), dtype=jnp.float32)[:, None]
        return jax.vmap(self.sample_parameters(env, noise).vector)(state_indices)


class Fourier(Features, name="fourier"):
    """The Fourier basis: cos(π·cᵀs) for integer vectors c (Sutton & Barto, section 9.5.2).

    Attributes:
        order: The largest entry of c. There are (order + 1)^dimensions features.
    """

    order: Order = 5

    def size(self, env: Environment) -> int:
        return (self.order + 1) ** env.dimensions

    def vector(self, position: Position) -> Vector:
        frequencies = _list_grid_points(self.order + 1, len(position)) / 2
        return cos_turns(
            functools.reduce(jnp.add, map(jnp.multiply, frequencies, position, strict=True))
        )


class Polynomial(Features, name="polynomial"):
    """Products of powers of the coordinates (Sutton & Barto, section 9.5.1).

    Attributes:
        order: The largest power of each coordinate. There are (order + 1)^dimensions features.
    """

    order: Order = 5

    def size(self, env: Environment) -> int:
        return (self.order + 1) ** env.dimensions

    def vector(self, position: Position) -> Vector:
        # By squaring, since a power with an array of exponents takes a hundred times as long.
        exponents, square = np.arange(self.order + 1), position[:, None]
        powers = jnp.ones((len(position), self.order + 1))
        for bit in range(self.order.bit_length()):
            powers, square = jnp.where(exponents >> bit & 1, powers * square, powers), square**2
        return _multiply_outer(powers)


class RadialBasis(Features, name="rbf"):
    """Gaussian radial basis functions on a regular grid (Sutton & Barto, section 9.5.5).

    Attributes:
        centers: The number of centers across each dimension.
        width: Their standard deviation, in grid spacings.
    """

    centers: Annotated[int, Interval(ge=2, le=100_000), STATIC] = 8
    width: Positive = 0.5

    def size(self, env: Environment) -> int:
        return self.centers**env.dimensions

    def vector(self, position: Position) -> Vector:
        offset = position[:, None] * (self.centers - 1) - _list_grid_points(self.centers, 1)
        return _multiply_outer(jnp.exp(offset**2 / (-2 * self.width**2)))


class Matrix(Features, name="matrix"):
    """Explicit features for a finite task.

    Attributes:
        rows: The matrix Φ, [states, features].
    """

    rows: Numbers
    binary: bool = derived(False)

    unused_methods: ClassVar[dict[str, str]] = {"vector": "override `matrix`"}

    def bind(self, env: Environment) -> Features:
        states, shape = get_state_count(env, self.name), np.shape(self.rows)
        if len(shape) != 2 or shape[0] != states or shape[1] == 0:
            raise InputError(f"rows must be [{states} states, features], not {list(shape)}")
        return self.to_runtime(binary=bool(np.isin(self.rows, (0, 1)).all()))

    def measure_squared_norm(self, env: Environment) -> float:
        return float(np.square(self.rows).sum(1).max())

    @property
    def is_binary(self) -> bool:
        return self.binary

    def size(self, env: Environment) -> int:
        return np.shape(self.rows)[1]

    def matrix(self, env: Environment, noise: Noise) -> Float[Array, "states features"]:
        return jnp.asarray(self.rows, jnp.float32)


class Native(Features, name="native"):
    """The features that a task defines for itself: baird, collision, short_corridor and w_to_2w."""

    sample_matrix: Annotated[Callable[[Noise], Any] | None, STATIC] = derived()
    count: Size = derived(1)

    is_random: ClassVar[bool] = True
    unused_methods: ClassVar[dict[str, str]] = {"vector": "override `matrix`"}

    def bind(self, env: Environment) -> Features:
        sample_matrix: Any = env.native_features if isinstance(env, FiniteTask) else lambda _: None
        example = jax.eval_shape(lambda: sample_matrix(Noise.of(0)))
        if example is None:
            raise InputError(f"{env.name} has no native features")
        return self.to_runtime(sample_matrix=sample_matrix, count=example.shape[1])

    @property
    def is_binary(self) -> bool:
        sample_matrix: Any = self.sample_matrix
        return bool(np.isin(evaluate_eagerly(lambda: sample_matrix(Noise.of(0))), (0, 1)).all())

    def size(self, env: Environment) -> int:
        return self.count

    def matrix(self, env: Environment, noise: Noise) -> Float[Array, "states features"]:
        assert self.sample_matrix is not None
        return self.sample_matrix(noise)
