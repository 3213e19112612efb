"""A value function whose updates pass through an optimizer."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxsigma.optimizers import TDSignal
from jaxsigma.types import Tree
from jaxsigma.value_functions.base import Amount, Approximator, Parameters, TDUpdate
from jaxsigma.value_functions.eager import ExplicitFunction, accumulate_trace


class OptimizerValueFunction(ExplicitFunction):
    """e ← c·e + ∇Q, and then the optimizer's step along δ·e."""

    def update(self, basis: Approximator, update: TDUpdate) -> OptimizerValueFunction:
        optimizer = self.optimizer
        assert optimizer is not None

        def compute_gradient(amount: Amount) -> Parameters:
            zeros = jax.tree.map(jnp.zeros_like, self.w)
            return basis.add_gradient(zeros, self.w, update.x, amount, update.output)

        def apply_update() -> tuple[Parameters, Parameters | None, Tree]:
            if self.e is None:
                e = compute_gradient(update.weight)
            else:
                e = accumulate_trace(basis, self.w, self.e, update)
            gradient = e if update.output is None else compute_gradient(1.0)
            w, state = optimizer.apply_td_update(
                self.optimizer_state,
                self.w,
                TDSignal(update.error, e, gradient),
                jnp.asarray(update.step_size),
            )
            return w, None if self.e is None else e, state

        # An error of 0 would still move the parameters by momentum, and decay the moments.
        unchanged = self.w, self.e, self.optimizer_state
        w, e, state = lax.cond(update.applies, apply_update, lambda: unchanged)
        return OptimizerValueFunction(w, e, optimizer, state)
