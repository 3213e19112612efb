"""The one-parameter function on which on-policy TD diverges."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxsigma.networks.base import Network
from jaxsigma.random import Noise
from jaxsigma.types import PerAction, Scalar

COSINE_COEFFICIENTS = (100.0, -30.0, -70.0)
SINE_COEFFICIENTS = (23.094, -98.15, 75.056)
GROWTH_RATE, FREQUENCY = 0.05, 0.866


class SpiralNetwork(Network, name="spiral"):
    """V(θ) = e^(0.05θ)·(a·cos 0.866θ − b·sin 0.866θ) for the `spiral` task, from θ = 0."""

    def create_parameters(self, noise: Noise, input_size: int, output_size: int) -> Scalar:
        return jnp.float32(0)

    def apply(self, parameters: Scalar, x: Float[Array, " features"]) -> PerAction:
        a, b = jnp.array(COSINE_COEFFICIENTS), jnp.array(SINE_COEFFICIENTS)
        angle = FREQUENCY * parameters
        values = jnp.exp(GROWTH_RATE * parameters) * (a * jnp.cos(angle) - b * jnp.sin(angle))
        return jnp.dot(values, x)[None]
