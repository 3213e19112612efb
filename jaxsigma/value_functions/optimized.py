"""A value function whose updates pass through an optimizer."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsigma.optimizers import Optimizer, TDSignal
from jaxsigma.types import Index, PerAction, Scalar, Tree
from jaxsigma.value_functions.base import Approximator, Encoded, Parameters, TDUpdate
from jaxsigma.value_functions.eager import accumulate_trace


class Optimized(NamedTuple):
    """e ← c·e + ∇Q, and then the optimizer's step along δ·e."""

    w: Parameters
    e: Parameters | None
    optimizer: Optimizer
    optimizer_state: Tree

    def predict(self, basis: Approximator, x: Encoded) -> PerAction:
        return basis.read(self.w, x)

    def predict_one(self, basis: Approximator, x: Encoded, output: Index | int = 0) -> Scalar:
        return basis.read_one(self.w, x, output)

    def update(self, basis: Approximator, update: TDUpdate) -> Optimized:
        def compute_gradient(amount: Scalar | float) -> Parameters:
            zeros = jax.tree.map(jnp.zeros_like, self.w)
            return basis.add_gradient(zeros, self.w, update.x, amount, update.output)

        def apply_update() -> tuple[Parameters, Parameters | None, Tree]:
            if self.e is None:
                e = compute_gradient(update.weight)
            else:
                e = accumulate_trace(basis, self.w, self.e, update)
            gradient = e if update.output is None else compute_gradient(1.0)
            w, state = self.optimizer.apply_td_update(
                self.optimizer_state, self.w, TDSignal(update.error, e, gradient), update.step_size
            )
            return w, None if self.e is None else e, state

        # An error of 0 would still move the parameters by momentum, and decay the moments.
        unchanged = self.w, self.e, self.optimizer_state
        w, e, state = lax.cond(update.applies, apply_update, lambda: unchanged)
        return Optimized(w, e, self.optimizer, state)
