"""Optimizers that adapt the step size from each TD error δ, trace e and feature vector x."""

from typing import Annotated, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from annotated_types import Interval

from jaxsigma.numerics import add_scaled
from jaxsigma.optimizers.base import Optimizer, TDSignal
from jaxsigma.types import FLOAT32_MAX, NonNegative, Positive, Scalar, Tree


class ObGD(Optimizer, name="obgd"):
    """Overshooting-bounded gradient descent (Elsayed et al. 2024).

    w ← w + α·δ·e / max(1, α·κ·max(|δ|, 1)·‖e‖₁)
    """

    kappa: Positive = 2.0

    default_step_size: ClassVar[float | None] = 1.0
    needs_td_error: ClassVar[bool] = True

    def apply_td_update(
        self, state: Tree, parameters: Tree, signal: TDSignal, step_size: Scalar
    ) -> tuple[Tree, Tree]:
        norm = sum(jnp.abs(leaf).sum() for leaf in jax.tree.leaves(signal.trace))
        bound = step_size * self.kappa * jnp.maximum(jnp.abs(signal.error), 1) * norm
        amount = step_size * signal.error / jnp.maximum(bound, 1)
        return add_scaled(parameters, amount, signal.trace), state


class MetaState(NamedTuple):
    """Each has the shape of the weights."""

    #: Each weight's step size, as a multiple of the learner's.
    gain: Tree
    #: A decaying sum of the weight's recent changes.
    h: Tree
    #: Autostep's running maximum of |δ·x·h|.
    normalizer: Tree = None


class IDBD(Optimizer, name="idbd"):
    """A step size for each weight of a linear function, starting at `alpha` (Sutton 1992).

    α ← α·exp(`meta_step_size`·δ·x·h);  w ← w + α·δ·e;  h ← h·max(0, 1 − α·x·e) + α·δ·e
    """

    meta_step_size: NonNegative = 0.01

    needs_td_error: ClassVar[bool] = True
    needs_linearity: ClassVar[bool] = True

    def create_state(self, parameters: Tree) -> MetaState:
        return MetaState(jnp.ones_like(parameters), jnp.zeros_like(parameters))

    def apply_td_update(
        self, state: MetaState, parameters: Tree, signal: TDSignal, step_size: Scalar
    ) -> tuple[Tree, MetaState]:
        state, (delta, e, x) = self.adapt_gains(state, signal, step_size), signal
        alpha = step_size * state.gain
        h = state.h * jnp.maximum(0, 1 - alpha * x * e) + alpha * delta * e
        return parameters + alpha * delta * e, state._replace(h=h)

    def adapt_gains(self, state: MetaState, signal: TDSignal, step_size: Scalar) -> MetaState:
        correlation = signal.error * signal.gradient * state.h
        return state._replace(gain=state.gain * jnp.exp(self.meta_step_size * correlation))


class Autostep(IDBD, name="autostep"):
    """IDBD with δ·x·h normalized over about `tau` steps, and Σ α·x·e ≤ 1 (Mahmood et al. 2012)."""

    tau: Annotated[float, Interval(ge=1, le=FLOAT32_MAX)] = 10_000.0

    def create_state(self, parameters: Tree) -> MetaState:
        return super().create_state(parameters)._replace(normalizer=jnp.zeros_like(parameters))

    def adapt_gains(self, state: MetaState, signal: TDSignal, step_size: Scalar) -> MetaState:
        delta, e, x = signal
        correlation, usage, v = delta * x * state.h, step_size * jnp.abs(x * e), state.normalizer
        v = jnp.maximum(
            abs(correlation), v + state.gain * usage / self.tau * (abs(correlation) - v)
        )
        gain = state.gain * jnp.exp(self.meta_step_size * correlation / jnp.where(v > 0, v, 1))
        return MetaState(gain / jnp.maximum(jnp.sum(gain * usage), 1), state.h, v)
