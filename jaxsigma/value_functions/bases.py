"""How a linear function is stored: sparsely, densely, or by its values.

Its parameters are one array, so scaling it or adding a multiple of another is plain arithmetic.
"""

import abc
from typing import Any

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxsigma.envs import Environment
from jaxsigma.numerics import add_at, matmul, pick, set_at
from jaxsigma.types import Integer, Number, Numbers, Observation, PerAction, Scalar, Size
from jaxsigma.value_functions.base import Amount, Approximator, Encoded, Parameters, Weights

#: With more dense features than this, a finite task's state stands for its row of Φ.
MAX_COPIED_FEATURES = 16
_NO_WEIGHTS = "Gram form has no weights: set `needs_weights = True` on the learner or the metric"


class Basis(Approximator):
    """A linear function wᵀx of one run's features. A learner has it as `task.basis`.

    Attributes:
        size: The number of features.
    """

    size: Size

    def encode(self, env: Environment, observation: Observation) -> Encoded:
        return self.encode_point(observation if env.state_count else env.position(observation))

    def encode_point(self, point: Array) -> Encoded:
        """Return the features of a finite task's state, or of a position in the unit cube."""
        return point

    def add_gradient(
        self, total: Parameters, w: Parameters, x: Encoded, amount: Amount, output: Integer | None
    ) -> Parameters:
        if output is None:
            return self.add_each(total, x, jnp.asarray(amount))
        return self.add(total, x, amount, output)

    @abc.abstractmethod
    def add(self, w: Parameters, x: Encoded, amount: Amount, output: Integer = 0) -> Parameters:
        """Return w + `amount`·x, for one output."""

    @abc.abstractmethod
    def add_each(self, w: Parameters, x: Encoded, amounts: PerAction) -> Parameters:
        """Return w + `amounts`[a]·x, for every output a."""

    def create_constant(self, output_count: int, weight: Number = 0.0) -> Parameters:
        """Return the function whose weights all equal `weight`."""
        return self.convert_weights(jnp.full((output_count, self.size), weight, jnp.float32))

    # Gram form has none of the methods below.

    def convert_weights(self, weights: Weights) -> Parameters:
        """Return the function with these weights, of shape [outputs, features]."""
        raise NotImplementedError(_NO_WEIGHTS)

    def get_weights(self, w: Parameters) -> Weights:
        raise NotImplementedError(_NO_WEIGHTS)

    def get_vector(self, x: Encoded) -> Float[Array, " features"]:
        """Return the feature vector that `x` encodes."""
        raise NotImplementedError(_NO_WEIGHTS)

    def set_active(
        self, w: Parameters, x: Encoded, value: Number, output: Integer = 0
    ) -> Parameters:
        """Set the weights of the active binary features to `value`, for one output."""
        raise NotImplementedError(_NO_WEIGHTS)


class Sparse(Basis):
    """Binary features of which a few are active. `x` lists them; w is [features, outputs]."""

    #: A finite task's active features, as [states, active]; None if x is the state itself.
    active: Numbers = None
    #: The features of a continuous task.
    features: Any = None

    def encode_point(self, point: Array) -> Encoded:
        if self.features is not None:
            return jnp.asarray(self.features.active(point))
        return jnp.asarray(point)[None] if self.active is None else pick(self.active, point)

    def get_vector(self, x: Encoded) -> Float[Array, " features"]:
        return set_at(jnp.zeros(self.size, jnp.float32), x, 1.0)

    def convert_weights(self, weights: Weights) -> Parameters:
        return weights.T

    def get_weights(self, w: Parameters) -> Weights:
        return w.T

    def read(self, w: Parameters, x: Encoded) -> PerAction:
        return pick(w, x).sum(0)

    def read_one(self, w: Parameters, x: Encoded, output: Integer = 0) -> Scalar:
        return pick(w, x, output).sum()

    def read_all(self, w: Parameters) -> Float[Array, "states outputs"]:
        return w if self.active is None else pick(w, self.active).sum(1)

    def add(self, w: Parameters, x: Encoded, amount: Amount, output: Integer = 0) -> Parameters:
        return add_at(w, (x, output), amount)

    def add_each(self, w: Parameters, x: Encoded, amounts: PerAction) -> Parameters:
        return add_at(w, x, amounts)

    def set_active(
        self, w: Parameters, x: Encoded, value: Number, output: Integer = 0
    ) -> Parameters:
        return set_at(w, (x, output), value)


class Dense(Basis):
    """Any features. `x` is their vector, or a finite task's state; w is [outputs, features]."""

    #: A finite task's Φ.
    matrix: Numbers = None
    #: The features of a continuous task.
    features: Any = None

    def encode_point(self, point: Array) -> Encoded:
        if self.features is not None:
            return self.features.vector(point)
        return point if self.size > MAX_COPIED_FEATURES else pick(self.matrix, point)

    def get_vector(self, x: Encoded) -> Float[Array, " features"]:
        return x if jnp.ndim(x) else pick(self.matrix, x)

    def convert_weights(self, weights: Weights) -> Parameters:
        return weights

    def get_weights(self, w: Parameters) -> Weights:
        return w

    def read(self, w: Parameters, x: Encoded) -> PerAction:
        return jnp.sum(w * self.get_vector(x)[None], 1)

    def read_one(self, w: Parameters, x: Encoded, output: Integer = 0) -> Scalar:
        return jnp.sum(pick(w, output) * self.get_vector(x))

    def read_all(self, w: Parameters) -> Float[Array, "states outputs"]:
        return matmul(self.matrix, w.T)

    def add(self, w: Parameters, x: Encoded, amount: Amount, output: Integer = 0) -> Parameters:
        return add_at(w, output, amount * self.get_vector(x))

    def add_each(self, w: Parameters, x: Encoded, amounts: PerAction) -> Parameters:
        return w + jnp.outer(amounts, self.get_vector(x))

    def set_active(
        self, w: Parameters, x: Encoded, value: Number, output: Integer = 0
    ) -> Parameters:
        return set_at(w, output, jnp.where(self.get_vector(x) == 0, pick(w, output), value))


class Gram(Basis):
    """A finite task's function, stored as its values Φw, in rows [outputs, states].

    Adding a state's features to w adds a row of ΦΦᵀ to the values. That is the same algorithm, at
    a cost proportional to the number of states instead of features.
    """

    kernel: Numbers
    #: The values that weights of 1 give.
    sums: Numbers

    @classmethod
    def from_matrix(cls, matrix: Float[Array, "states features"]) -> Gram:
        return cls(size=matrix.shape[1], kernel=matmul(matrix, matrix.T), sums=matrix.sum(1))

    def create_constant(self, output_count: int, weight: Number = 0.0) -> Parameters:
        return jnp.broadcast_to(weight * self.sums, (output_count, len(self.sums)))

    def read(self, w: Parameters, x: Encoded) -> PerAction:
        return pick(w, slice(None), x)

    def read_one(self, w: Parameters, x: Encoded, output: Integer = 0) -> Scalar:
        return pick(w, output, x)

    def read_all(self, w: Parameters) -> Float[Array, "states outputs"]:
        return w.T

    def add(self, w: Parameters, x: Encoded, amount: Amount, output: Integer = 0) -> Parameters:
        return add_at(w, output, amount * pick(self.kernel, x))

    def add_each(self, w: Parameters, x: Encoded, amounts: PerAction) -> Parameters:
        return w + jnp.outer(amounts, pick(self.kernel, x))
