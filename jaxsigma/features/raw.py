"""The input of a network that is given no features."""

from jaxsigma.envs import Environment
from jaxsigma.features.base import Features


class RawObservation(Features):
    """A continuous task's observation, unscaled, so that it may be unbounded."""

    def bind(self, env: Environment) -> Features:
        return self

    def size(self, env: Environment) -> int:
        return env.dimensions

    def measure_squared_norm(self, env: Environment) -> float:
        return env.dimensions
