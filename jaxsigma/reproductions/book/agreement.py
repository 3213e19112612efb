"""Comparing a published value with the same quantity in jaxsigma's results."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxsigma import stats
from jaxsigma.results import Results

#: Returns the results of a file in `experiments/book`, given its name.
ResultsLoader = Callable[[str], Results]
#: Returns a quantity for each run, or one number.
Measurement = Callable[[ResultsLoader], ArrayLike]


class PublishedValue(NamedTuple):
    """A number from a publication, and how to measure it."""

    figure: str
    quantity: str
    value: float
    #: None if the publication only states that the quantity is positive.
    tolerance: float | None
    measure: Measurement

    def check_agreement(self, load_results: ResultsLoader) -> Agreement:
        """Measure the quantity, and compare its mean with `value`."""
        measured = stats.compute_t_interval(np.atleast_1d(self.measure(load_results)))
        if self.tolerance is None:
            return Agreement(self, measured, bool(measured.low > 0))
        return Agreement(self, measured, bool(abs(measured.mean - self.value) <= self.tolerance))


class Agreement(NamedTuple):
    """The outcome of comparing one published value."""

    published: PublishedValue
    measured: stats.Interval
    is_reproduced: bool


def format_agreement_table(agreements: list[Agreement]) -> str:
    """Return the text of `published.md`."""
    lines = [
        "# Comparison with published values",
        "",
        "“Measured” is jaxsigma's mean over runs, with its 95% Student-t interval if there are",
        "several. A value is reproduced if that mean is within the tolerance after ±, or, for",
        "“above 0”, if the whole interval is. For a value read from a plot, the tolerance allows",
        "for that and for its sampling error. Rows marked † are not from a publication, but from",
        "an independent float64 implementation, within three standard errors of the difference.",
        "",
        "| Figure | Quantity | Published | Measured | Reproduced |",
        "|---|---|---|---|---|",
    ]
    for (figure, quantity, value, tolerance, _), (mean, low, high), is_reproduced in agreements:
        estimate = "" if np.isnan(value) else f", about {value:g}"
        published = f"above 0{estimate}" if tolerance is None else f"{value:g} ± {tolerance:g}"
        measured = f"{mean:.5g}" if np.isnan(low) else f"{mean:.4g} [{low:.4g}, {high:.4g}]"
        outcome = "yes" if is_reproduced else "**no**"
        lines.append(f"| {figure} | {quantity} | {published} | {measured} | {outcome} |")
    return "\n".join(lines) + "\n"
