"""The chain of Tsitsiklis & Van Roy's counterexample for nonlinear TD."""

from typing import ClassVar

import numpy as np

from jaxsigma.envs.finite import FiniteTask
from jaxsigma.envs.tables import TabularMDP
from jaxsigma.envs.tabulation import tabulate


class Spiral(FiniteTask, name="spiral"):
    """Three states in a ring, with no rewards. Each step stays, or moves from i to i − 1.

    On-policy `td` with `network = "spiral"` diverges here (Tsitsiklis & Van Roy 1997).
    """

    gamma: ClassVar[float] = 0.9

    def build(self) -> TabularMDP:
        successor = (np.arange(3)[:, None, None] - np.arange(2)) % 3
        return tabulate(successor=successor, probability=0.5, start=np.full(3, 1 / 3))
