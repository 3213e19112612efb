"""The multilayer perceptron."""

import itertools
import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from jaxsigma.components.validation import Converter, validate_type
from jaxsigma.errors import InputError
from jaxsigma.networks.base import Network
from jaxsigma.random import Noise
from jaxsigma.types import ARRAY, STATIC, PerAction, Size

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": jax.nn.relu,
    "leaky_relu": jax.nn.leaky_relu,
    "tanh": jnp.tanh,
    "elu": jax.nn.elu,
}
MAX_LAYER_COUNT = 64
#: The share of each unit's input weights that sparse initialization sets to 0.
SPARSITY = 0.9


def _convert_sizes(value: object) -> tuple[int, ...]:
    items = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if any(isinstance(item, list | tuple) for item in items):
        raise InputError("lists the layers of one network: to sweep, write { values = [...] }")
    if len(items) > MAX_LAYER_COUNT:
        raise InputError(f"has {len(items):,} layers; the limit is {MAX_LAYER_COUNT}")
    return tuple(validate_type(Size, item) for item in items)


LayerSizes = Annotated[Any, ARRAY, STATIC, Converter(_convert_sizes, "a list of layer widths")]


class Layer(NamedTuple):
    #: [inputs, units], or [units, inputs] in the output layer, so that the rows are long.
    weights: Float[Array, "_ _"]
    bias: Float[Array, " units"] | None


class MLP(Network, name="mlp"):
    """Hidden layers of `hidden_sizes` units, and a linear output layer.

    Each hidden layer is linear, then LayerNorm without gain or bias if `layer_norm`, then the
    `activation`. With n inputs to a unit, `init` draws its weights and bias from U(±1/√n) or from
    N(0, 1/n). "sparse" is uniform with 90% of each unit's weights, and its bias, at 0; one weight
    always remains (Elsayed et al. 2024).
    """

    hidden_sizes: LayerSizes = (64, 64)
    activation: Literal["relu", "leaky_relu", "tanh", "elu"] = "relu"
    layer_norm: bool = False
    bias: bool = True
    init: Literal["uniform", "normal", "sparse", "zeros"] = "uniform"

    @property
    def is_linear(self) -> bool:
        return not self.hidden_sizes

    def validate(self) -> None:
        if self.init == "zeros" and self.hidden_sizes:
            raise InputError('init = "zeros" needs hidden_sizes = []: hidden units would not learn')

    def list_unused_settings(self) -> dict[str, str]:
        keys = () if self.hidden_sizes else ("activation", "layer_norm")
        return dict.fromkeys(keys, "hidden_sizes is empty")

    def create_parameters(self, noise: Noise, input_size: int, output_size: int) -> list[Layer]:
        sizes = itertools.pairwise((input_size, *self.hidden_sizes, output_size))
        *hidden, last = (
            self._create_layer(noise.fold_in(i), *pair) for i, pair in enumerate(sizes)
        )
        return [*(layer._replace(weights=layer.weights.T) for layer in hidden), last]

    def apply(self, parameters: list[Layer], x: Float[Array, " features"]) -> PerAction:
        *hidden, last = parameters
        for weights, bias in hidden:
            x = x @ weights if bias is None else x @ weights + bias
            if self.layer_norm:
                x = jax.nn.standardize(x, variance=x.var(keepdims=True))
            x = ACTIVATIONS[self.activation](x)
        outputs = jnp.einsum("i,oi->o", x, last.weights)
        return outputs if last.bias is None else outputs + last.bias

    def _create_layer(self, noise: Noise, input_count: int, unit_count: int) -> Layer:
        def draw(stream: str, *shape: int) -> Array:
            if self.init == "zeros" or (self.init, stream) == ("sparse", "bias"):
                return jnp.zeros(shape, jnp.float32)
            if self.init == "normal":
                return noise.normal(stream, shape) / math.sqrt(input_count)
            return (2 * noise.uniform(stream, shape) - 1) / math.sqrt(input_count)

        weights = draw("weights", unit_count, input_count)
        if self.init == "sparse":
            kept_count = max(1, input_count - math.ceil(SPARSITY * input_count))
            scores = noise.uniform("sparsity", weights.shape)
            weights = jnp.where(scores >= lax.top_k(scores, kept_count)[0][:, -1:], weights, 0)
        return Layer(weights, draw("bias", unit_count) if self.bias else None)
