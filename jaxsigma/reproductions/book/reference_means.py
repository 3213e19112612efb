"""Published values whose source is a mean over the runs of an independent implementation."""

import math
from typing import NamedTuple

from jaxsigma.reproductions.book.agreement import Measurement, PublishedValue


class Reference(NamedTuple):
    """The number of runs of an independent float64 implementation, and of the experiment here."""

    run_count: int
    own_run_count: int

    def define_value(
        self, figure: str, quantity: str, mean: float, standard_error: float, measure: Measurement
    ) -> PublishedValue:
        """The tolerance is three standard errors of the difference between the two means."""
        tolerance = 3 * standard_error * math.sqrt(1 + self.run_count / self.own_run_count)
        quantity = f"{quantity} †"
        return PublishedValue(figure, quantity, mean, float(f"{tolerance:.2g}"), measure)
