"""What a network provides."""

import abc
import contextlib
from itertools import zip_longest
from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxsigma.components.base import Component
from jaxsigma.components.description import CustomCode, describe_code
from jaxsigma.components.fields import derived
from jaxsigma.debugging import evaluate_types
from jaxsigma.envs.observations import count_entries, unflatten_observation
from jaxsigma.errors import InputError
from jaxsigma.networks.adapters import Parts, is_network, split_network
from jaxsigma.random import Noise
from jaxsigma.types import MAX_RUN_BYTES, STATIC, PerAction, Tree


class Network(Component):
    """A differentiable function of one feature vector. Define `create_parameters` and `apply`.

    A learner's `network` also takes an `(init, apply)` pair, a Flax or Equinox module, or a
    function from a JAX key to such a module.
    """

    @classmethod
    def convert_shorthand(cls, value: object) -> Any:
        if isinstance(value, Component) or not is_network(value):
            return value
        return CustomNetwork(code=CustomCode(value, describe_code(value)))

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

    def sample_constants(self, noise: Noise) -> Self:
        """Return the network of the run that starts with `noise`, with its untrained arrays."""
        return self

    def bind(self, input_size: int, output_size: int) -> Self:
        """Return the runtime form. Raise `InputError` if the sizes do not fit the task."""
        network = self.to_runtime()

        def initialize_and_apply() -> tuple[Tree, Array]:
            parameters = network.create_parameters(Noise.of(0), input_size, output_size)
            return parameters, network.apply(parameters, jnp.zeros(input_size, jnp.float32))

        try:
            parameters, outputs = evaluate_types(initialize_and_apply)
        except Exception as error:  # each library has its own exception classes
            raise InputError(
                f"network cannot take its input, one unbatched observation of shape"
                f" ({input_size},) with no other argument, key or mutable state:"
                f" {type(error).__name__}: {error}"
            ) from error
        count = sum(leaf.size for leaf in jax.tree.leaves(parameters))
        if not 0 < 4 * count <= MAX_RUN_BYTES:
            raise InputError(
                f"network has {count:,} parameters; it needs 1 to {MAX_RUN_BYTES // 4:,}"
            )
        if outputs.shape != (output_size,):
            raise InputError(
                f"network's output has shape {outputs.shape}, but must have {(output_size,)}"
                " for one unbatched observation"
            )
        return network

    def bind_to_observation(self, types: Tree, output_size: int) -> Self:
        """Like `bind`, for an input that is the flattened observation with these shapes."""
        return self.bind(count_entries(types), output_size)


class CustomNetwork(Network):
    """A network from another library."""

    code: Annotated[Any, STATIC]
    input_size: Annotated[int, STATIC] = derived(0)
    #: The pytree structure and the arrays' types, if it takes an observation that is no vector.
    input_layout: Annotated[Any, STATIC] = derived()
    #: The data of the run's key, and the untrained arrays that the network draws from that key.
    sampled: Tree = derived(None)

    def bind(self, input_size: int, output_size: int) -> Self:
        return super().bind(input_size, output_size).to_runtime(input_size=input_size)

    def bind_to_observation(self, types: Tree, output_size: int) -> Self:
        """A convolution needs the observation's own shape, and a dense layer a vector."""
        leaves, structure = jax.tree.flatten(types)
        if len(getattr(types, "shape", (0, 0))) > 1:
            with contextlib.suppress(InputError):
                network = self.to_runtime(input_layout=(structure, tuple(leaves)))
                return network.bind(count_entries(types), output_size)
        return super().bind_to_observation(types, output_size)

    def create_parameters(self, noise: Noise, input_size: int, output_size: int) -> Tree:
        parameters = self._split(noise.jax_key("network"), input_size).parameters
        if any(map(jnp.iscomplexobj, jax.tree.leaves(parameters))):
            raise InputError("its parameters are complex, and only real ones can be trained")
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), parameters)

    def sample_constants(self, noise: Noise) -> Self:
        key = noise.jax_key("network")
        constants = jax.tree.leaves(self._split(key, self.input_size).constants)
        # A run's state holds no typed keys, so `apply` derives those again.
        arrays = [None if _is_key(leaf) else jnp.asarray(leaf) for leaf in constants]
        return self.to_runtime(sampled=(jax.random.key_data(key), arrays))

    def apply(self, parameters: Tree, x: Float[Array, " features"]) -> PerAction:
        key_data, arrays = self.sampled or (jnp.zeros(2, jnp.uint32), [])
        # The compiler removes this initialization, except for arrays that a closure holds.
        parts = self._split(jax.random.wrap_key_data(key_data, impl="threefry2x32"), len(x))
        leaves, structure = jax.tree.flatten(parts.constants)
        constants = [leaf if a is None else a for leaf, a in zip_longest(leaves, arrays)]
        outputs = parts.apply(
            parameters, jax.tree.unflatten(structure, constants), self._restore_layout(x)
        )
        return jnp.atleast_1d(outputs).astype(jnp.promote_types(outputs.dtype, jnp.float32))

    def _split(self, key: Array, input_size: int) -> Parts:
        return split_network(
            self.code.functions, key, self._restore_layout(jnp.zeros(input_size, jnp.float32))
        )

    def _restore_layout(self, x: Float[Array, " features"]) -> Tree:
        return (
            x
            if self.input_layout is None
            else unflatten_observation(x, jax.tree.unflatten(*self.input_layout))
        )


def _is_key(leaf: Array) -> bool:
    return jnp.issubdtype(jnp.result_type(leaf), jax.dtypes.prng_key)
