"""Estimates that average their targets: equally, or with a constant step size."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp

from jaxsigma.errors import InputError
from jaxsigma.features import SparseFeatures
from jaxsigma.learners.base import Incremental, Setup
from jaxsigma.step import RunContext, Step
from jaxsigma.types import Integer, Number, Scalar
from jaxsigma.value_functions.base import Encoded, Parameters


class Estimate(NamedTuple):
    w: Parameters
    #: The total weight of the targets that each entry of `w` has been updated toward, if needed.
    counts: Parameters | None


class Averaging[State](Incremental[State]):
    """A learner whose values are sample averages, unless `alpha` is set.

    The step size of a sample average is 1/N, where N sums the counts of the active features. That
    is exact with `one_hot` or `aggregation`, and approximate with overlapping tiles.
    """

    default_step_sizes: ClassVar[dict[str, float]] = {}
    linearity_reason: ClassVar[str | None] = "it averages its targets for each feature"

    def get_step_sizes(self) -> dict[str, Number]:
        return {} if self.alpha is None else {"alpha": self.alpha}

    def list_unused_settings(self) -> dict[str, str]:
        if self.alpha is None:
            return dict.fromkeys(("alpha_decay", "alpha_per"), "alpha is not set")
        return super().list_unused_settings()

    def bind(self, setup: Setup) -> Self:
        if self.alpha is None and not isinstance(setup.features, SparseFeatures):
            raise InputError(
                f"the sample averages of {self.name} need sparse features such as one_hot or"
                f" tile_coding, not {setup.features.name}: set alpha for a constant step size"
            )
        return super().bind(setup)

    def create_estimate(self, task: RunContext, needs_counts: bool = False) -> Estimate:
        """Return the initial weights, with counts if `needs_counts` or `alpha` is not set."""
        w = self.first_function(task)
        return Estimate(w, jnp.zeros_like(w) if needs_counts or self.alpha is None else None)

    def update_estimate(
        self,
        estimate: Estimate,
        task: RunContext,
        step: Step,
        x: Encoded,
        output: Integer,
        error: Scalar,
        weight: Number,
    ) -> Estimate:
        """N ← N + weight;  w ← w + weight·error·x/N, or with α in place of 1/N."""
        w, counts = estimate
        if counts is not None:
            counts = task.basis.add(counts, x, weight, output)
        if self.alpha is None:
            count = task.basis.read_one(counts, x, output)
            step_size = weight / jnp.where(count > 0, count, 1)
        else:
            step_size = weight * self.step_size(step)
        return Estimate(task.basis.add(w, x, step_size * error, output), counts)
