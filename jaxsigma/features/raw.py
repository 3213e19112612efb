"""The input of a network that is given no features."""

from jaxsigma.envs import Environment
from jaxsigma.envs.observations import count_entries
from jaxsigma.features.base import Features


class RawObservation(Features):
    """The flattened observation, unscaled, so that it may be unbounded."""

    def bind(self, env: Environment) -> Features:
        return self

    def size(self, env: Environment) -> int:
        return count_entries(env.observation_type)

    def measure_squared_norm(self, env: Environment) -> float:
        return count_entries(env.observation_type)
