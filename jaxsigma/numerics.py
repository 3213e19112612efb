"""Arithmetic that learners, features and metrics share."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import ArrayLike, Float

from jaxsigma.types import Flag, Index, Integer, Number, PerAction, Scalar, Tree

#: A row depends on the others once its residual is this small, relative to the longest row.
RANK_TOLERANCE = 3e-7


def dot(weights: PerAction, values: PerAction) -> Scalar:
    """Return Σₐ weights[a]·values[a], for two arrays of shape [actions]."""
    return jnp.sum(weights * values)


def largest(values: PerAction) -> Scalar:
    """Return the maximum of `values`, of shape [actions]."""
    return jnp.max(values)


def find_best(values: Float[Array, "*states actions"]) -> Float[Array, "*states actions"]:
    """1 for the actions that are tied for the largest value, and 0 for the others."""
    # XLA could compute `values` twice and round differently, so that none equals the largest.
    values = lax.optimization_barrier(values)
    return jnp.float32(values == values.max(-1, keepdims=True))


def pick(values: ArrayLike, *index: object) -> Array:
    """Return `values[index]`, such as one action's value. No index may be negative."""
    return jnp.asarray(values).at[index].get(mode="clip", wrap_negative_indices=False)


def add_at(array: Array, index: object, amount: ArrayLike) -> Array:
    """`array.at[index].add(amount)` for indices that are known to be in bounds."""
    return array.at[index].add(amount, mode="clip", wrap_negative_indices=False)


def set_at(array: Array, index: object, value: ArrayLike) -> Array:
    """`array.at[index].set(value)` for indices that are known to be in bounds."""
    return array.at[index].set(value, mode="clip", wrap_negative_indices=False)


def create_one_hot(index: Integer, size: int) -> Float[Array, " size"]:
    return (jnp.arange(size) == index).astype(jnp.float32)


def sample_index(probabilities: PerAction, uniform: Scalar) -> Index:
    """Invert the distribution function at `uniform`. The result never has probability 0."""
    edges = jnp.cumsum(probabilities)
    return jnp.sum(edges[:-1] <= uniform * edges[-1], dtype=jnp.int32)


def softmax(preferences: PerAction, temperature: Number = 1.0) -> PerAction:
    """Return the softmax of `preferences`, of shape [actions], divided by `temperature`."""
    weights = jnp.exp((preferences - jnp.max(preferences)) * jnp.float32(1 / temperature))
    return weights * (1 / jnp.sum(weights))


def cos_turns(turns: Array) -> Array:
    """cos(2π·turns) to 2e-7. An argument in turns needs no costly reduction modulo π."""
    angle = 2 * math.pi * (0.25 - jnp.abs(turns - jnp.floor(turns + 0.5)))
    coefficients = [(-1) ** k / math.factorial(2 * k + 1) for k in range(7)]
    square, series = angle * angle, coefficients.pop()
    for coefficient in reversed(coefficients):
        series = series * square + coefficient
    return angle * series


def matmul(a: Float[Array, "n k"], b: Float[Array, "k m"]) -> Float[Array, "n m"]:
    """a·b in full precision. On a GPU, XLA's default is TF32."""
    return jnp.matmul(a, b, precision="highest")


def orthonormalize_rows(
    rows: Float[Array, "n m"], targets: Float[Array, " n"]
) -> tuple[Float[Array, "rank m"], Float[Array, " rank"]]:
    """Turn the equations `rows`·w = `targets` into equivalent ones with orthonormal rows.

    This is modified Gram–Schmidt with pivoting. Dependent equations become rows of zeros.
    """
    threshold = RANK_TOLERANCE**2 * jnp.max(jnp.sum(rows * rows, 1))

    def extract_row(remaining: tuple[Array, Array], _: None) -> Any:
        rows, targets = remaining
        squared_norms = jnp.sum(rows * rows, 1)
        pivot = jnp.argmax(squared_norms)
        scale = jnp.where(squared_norms[pivot] <= threshold, 0, lax.rsqrt(squared_norms[pivot]))
        row, target = scale * rows[pivot], scale * targets[pivot]
        # Rounding leaves a trace of the pivot's row, which must never be chosen again.
        overlaps = jnp.sum(rows * row, 1)
        rows = (rows - jnp.outer(overlaps, row)).at[pivot].set(0)
        return (rows, targets - overlaps * target), (row, target)

    return lax.scan(extract_row, (rows, targets), length=min(rows.shape))[1]


def add_scaled(tree: Tree, factor: Number, other: Tree) -> Tree:
    """Return `tree` + `factor`·`other`, leaf by leaf."""
    return jax.tree.map(lambda a, b: a + factor * b, tree, other)


def compute_norm(tree: Tree) -> Scalar:
    """Return the Euclidean norm of all the entries of a pytree."""
    return jnp.sqrt(sum(jnp.sum(jnp.square(leaf)) for leaf in jax.tree.leaves(tree)))


def interpolate(start: Any, stop: Any, elapsed: Index, duration: Any) -> Scalar:
    """Return the point `elapsed`/`duration` of the way from `start` to `stop`, at most `stop`."""
    fraction = jnp.minimum(elapsed.astype(jnp.float32) / duration, 1)
    return (1 - fraction) * start + fraction * stop


def select(condition: Flag, if_true: Tree, if_false: Tree) -> Tree:
    """`jnp.where` over pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def create_rows(example: Tree, row_count: int) -> Tree:
    """Return zeros that hold `row_count` pytrees like `example`, along a leading axis."""
    return jax.tree.map(lambda x: jnp.zeros((row_count, *x.shape), x.dtype), example)


def select_rows(tree: Tree, index: object) -> Tree:
    """Index the leading axis of every leaf."""
    return jax.tree.map(lambda rows: rows[index], tree)


class CompensatedSum(NamedTuple):
    """A running sum that keeps its rounding error, so float32 can count past 2²⁴."""

    high: Any
    low: Any

    @classmethod
    def create(cls, shape: tuple[int, ...] = ()) -> CompensatedSum:
        return cls(jnp.zeros(shape, jnp.float32), jnp.zeros(shape, jnp.float32))

    def add_exactly(self, term: Array) -> CompensatedSum:
        high = self.high + term
        kept = high - self.high
        low = self.low + ((self.high - (high - kept)) + (term - kept))
        # Moving `low` into `high` keeps it small, so that it never loses digits itself.
        total = high + low
        return CompensatedSum(total, low - (total - high))

    def add_term(self, term: Array) -> CompensatedSum:
        """One addition, whose rounding is negligible if `normalize` is called often."""
        return CompensatedSum(self.high, self.low + term)

    def normalize(self) -> CompensatedSum:
        return CompensatedSum(self.high, jnp.zeros_like(self.low)).add_exactly(self.low)

    @property
    def value(self) -> Array:
        return self.high + self.low

    def to_float64(self) -> np.ndarray:
        """The sum, on the host."""
        return np.asarray(self.high, np.float64) + np.asarray(self.low, np.float64)


def normalize_sums(tree: Tree) -> Tree:
    """Normalize every `CompensatedSum` in a pytree."""

    def is_sum(node: object) -> bool:
        return isinstance(node, CompensatedSum)

    return jax.tree.map(lambda n: n.normalize() if is_sum(n) else n, tree, is_leaf=is_sum)
