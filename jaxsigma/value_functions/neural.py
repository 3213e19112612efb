"""A network as a run's approximator."""

from typing import Annotated

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree
from jaxtyping import Float

from jaxsigma.envs import Environment
from jaxsigma.envs.observations import flatten_observation
from jaxsigma.networks import Network
from jaxsigma.numerics import create_one_hot, pick
from jaxsigma.types import STATIC, Integer, Observation, PerAction, Scalar, Size
from jaxsigma.value_functions.base import Amount, Approximator, Encoded, Parameters, Weights
from jaxsigma.value_functions.bases import Basis


class NeuralApproximator(Approximator):
    """A network of the features in `inputs`, or of the observation if that is None."""

    network: Network
    inputs: Basis | None
    #: The length of the network's input.
    size: Size
    state_count: Annotated[int | None, STATIC]
    #: If given, the network's input is (x − offset)·scale.
    offset: Float[Array, " features"] | None = None
    scale: Float[Array, " features"] | None = None

    def encode(self, env: Environment, observation: Observation) -> Encoded:
        if self.inputs is None:
            return flatten_observation(observation)
        return self.inputs.encode(env, observation)

    def get_vector(self, x: Encoded) -> Float[Array, " features"]:
        """Return the network's input before normalization."""
        return x if self.inputs is None else self.inputs.get_vector(x)

    def read(self, w: Parameters, x: Encoded) -> PerAction:
        vector = self.get_vector(x)
        if self.offset is not None and self.scale is not None:
            vector = (vector - self.offset) * self.scale
        with jax.default_matmul_precision("highest"):  # on a GPU, the default is TF32
            return self.network.apply(w, vector)

    def read_one(self, w: Parameters, x: Encoded, output: Integer = 0) -> Scalar:
        return pick(self.read(w, x), output)

    def read_all(self, w: Parameters) -> Float[Array, "states outputs"]:
        assert self.inputs is not None
        encode = self.inputs.encode_point
        return jax.vmap(lambda state: self.read(w, encode(state)))(jnp.arange(self.state_count))

    def add_gradient(
        self, total: Parameters, w: Parameters, x: Encoded, amount: Amount, output: Integer | None
    ) -> Parameters:
        values, pull_back = jax.vjp(lambda w: self.read(w, x), w)
        amounts = amount if output is None else amount * create_one_hot(output, len(values))
        return jax.tree.map(jnp.add, total, *pull_back(jnp.asarray(amounts, values.dtype)))

    def get_weights(self, w: Parameters) -> Weights:
        """Return a lone weight matrix as it is, and otherwise all parameters in one row."""
        first, *others = jax.tree.leaves(w)
        return first if first.ndim == 2 and not others else ravel_pytree(w)[0][None]
