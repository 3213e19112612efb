"""Value functions that apply each SGD update at once, with or without a trace."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsigma.numerics import add_scaled
from jaxsigma.optimizers import Optimizer
from jaxsigma.types import Integer, PerAction, Scalar, Tree
from jaxsigma.value_functions.base import Approximator, Encoded, Parameters, TDUpdate
from jaxsigma.value_functions.bases import Basis


class ExplicitFunction(NamedTuple):
    """The parameters w, any trace e, and any optimizer with its state, stored as they are."""

    w: Parameters
    e: Parameters | None = None
    optimizer: Optimizer | None = None
    optimizer_state: Tree = None

    def predict(self, basis: Approximator, x: Encoded) -> PerAction:
        return basis.read(self.w, x)

    def predict_one(self, basis: Approximator, x: Encoded, output: Integer = 0) -> Scalar:
        return basis.read_one(self.w, x, output)


class OneStepValueFunction(ExplicitFunction):
    """w ← w + α·δ·∇Q."""

    def update(self, basis: Approximator, update: TDUpdate) -> OneStepValueFunction:
        amount = jnp.where(update.applies, update.step_size * update.error * update.weight, 0)
        return OneStepValueFunction(
            basis.add_gradient(self.w, self.w, update.x, amount, update.output)
        )


class EagerTrace(ExplicitFunction):
    """e ← c·e + ∇Q and w ← w + α·δ·e, over all parameters at every step."""

    def update(self, basis: Approximator, update: TDUpdate) -> EagerTrace:
        e = accumulate_trace(basis, self.w, self.e, update)
        return EagerTrace(add_scaled(self.w, update.step_size * update.error, e), e)

    def read_trace(self, basis: Basis, x: Encoded, output: Integer) -> Scalar:
        """Return eᵀx."""
        return basis.read_one(self.e, x, output)

    def add(self, basis: Basis, x: Encoded, amount: Scalar, output: Integer) -> EagerTrace:
        """Return w + amount·x, with the same trace."""
        return self._replace(w=basis.add(self.w, x, amount, output))


def accumulate_trace(
    basis: Approximator, w: Parameters, e: Parameters, update: TDUpdate
) -> Parameters:
    """Return the trace `e` after `update`."""
    decayed = jax.tree.map(lambda leaf: update.decay * leaf, e)
    if update.trace == "replacing":
        assert isinstance(basis, Basis)
        return basis.set_active(decayed, update.x, 1.0, update.output)
    return basis.add_gradient(decayed, w, update.x, update.weight, update.output)
