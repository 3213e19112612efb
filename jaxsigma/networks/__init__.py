"""Networks: nonlinear functions from a feature vector to values."""

from jaxsigma.networks.base import CustomNetwork, Network
from jaxsigma.networks.mlp import MLP
from jaxsigma.networks.spiral import SpiralNetwork

__all__ = ["MLP", "CustomNetwork", "Network", "SpiralNetwork"]
