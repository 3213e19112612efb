"""What a network provides."""

import abc
import math
from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxsigma.components.base import Component
from jaxsigma.components.description import CustomCode, describe_code
from jaxsigma.errors import InputError
from jaxsigma.networks.adapters import adapt_module
from jaxsigma.random import Noise
from jaxsigma.types import MAX_RUN_BYTES, STATIC, PerAction, Tree


class Network(Component):
    """A differentiable function of one feature vector. Define `create_parameters` and `apply`.

    A learner's `network` also takes an `(init, apply)` pair, a Flax or Equinox module, or a
    function from a JAX key to such a module.
    """

    @classmethod
    def convert_shorthand(cls, value: Any) -> Any:
        if isinstance(value, Component) or (adapted := adapt_module(value)) is None:
            return value
        return CustomNetwork(code=CustomCode(adapted, describe_code(value)))

    @abc.abstractmethod
    def create_parameters(self, noise: Noise, input_size: int, output_size: int) -> Tree:
        """Draw one run's initial parameters, as a pytree of float32 arrays."""

    @abc.abstractmethod
    def apply(self, parameters: Tree, x: Float[Array, " features"]) -> PerAction:
        """Return the outputs for one input vector."""

    @property
    def is_linear(self) -> bool:
        """Whether the outputs are linear in the parameters."""
        return False

    def bind(self, input_size: int, output_size: int) -> Self:
        """Return the runtime form. Raise `InputError` if the sizes do not fit the task."""
        network, x = self.to_runtime(), jax.ShapeDtypeStruct((input_size,), jnp.float32)
        parameters = jax.eval_shape(
            lambda: network.create_parameters(Noise.of(0), input_size, output_size)
        )
        count = sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(parameters))
        if not 0 < 4 * count <= MAX_RUN_BYTES:
            raise InputError(
                f"network has {count:,} parameters; it needs 1 to {MAX_RUN_BYTES // 4:,}"
            )
        try:
            shape = jax.eval_shape(lambda w, x: network.apply(w, x), parameters, x).shape
        except TypeError as error:
            raise InputError(f"network cannot take an input of shape {x.shape}: {error}") from error
        if shape != (output_size,):
            raise InputError(f"network's output has shape {shape}, but must have {(output_size,)}")
        return network


class CustomNetwork(Network):
    """A network from another library."""

    code: Annotated[Any, STATIC]

    def create_parameters(self, noise: Noise, input_size: int, output_size: int) -> Tree:
        return self.code.functions.init(
            noise.jax_key("network"), jnp.zeros(input_size, jnp.float32)
        )

    def apply(self, parameters: Tree, x: Float[Array, " features"]) -> PerAction:
        return jnp.atleast_1d(self.code.functions.apply(parameters, x))
