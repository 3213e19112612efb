"""Least-squares TD."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxsigma import targets
from jaxsigma.errors import InputError
from jaxsigma.learners.base import Setup
from jaxsigma.learners.prediction import Prediction, WeightedVisit
from jaxsigma.numerics import CompensatedSum, orthonormalize_rows
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Positive, Probability, Scalar
from jaxsigma.value_functions.base import Parameters

MAX_FEATURES = 2048


class LSTDState(NamedTuple):
    a: CompensatedSum
    b: CompensatedSum
    z: Float[Array, " features"]
    previous: WeightedVisit
    #: γλ, or 0 in an episode's first state.
    decay: Scalar


class LSTD(Prediction[LSTDState], name="lstd"):
    """LSTD(λ) (section 9.8; Boyan 2002). With z ← ρ·(γλz + x):

    A ← A + z·(x − γx′)ᵀ,  b ← b + r·z,  w = (A + εI)⁻¹(b + ε·w₀), where ε is `regularization`
    """

    lambda_: Probability = 0.0
    regularization: Positive = 0.001

    needs_weights: ClassVar[bool] = True
    linearity_reason: ClassVar[str | None] = "it solves a linear system in the features"

    def bind(self, setup: Setup) -> Self:
        if (size := setup.features.size(setup.env.bind())) > MAX_FEATURES:
            raise InputError(f"lstd takes at most {MAX_FEATURES:,} features, not {size:,}")
        return super().bind(setup)

    def init(self, task: RunContext, step: Step) -> LSTDState:
        size, previous = task.basis.size, WeightedVisit.create_placeholder(task, step)
        return LSTDState(
            CompensatedSum.create((size, size)),
            CompensatedSum.create((size,)),
            jnp.zeros(size),
            previous,
            jnp.float32(0),
        )

    def step(self, state: LSTDState, task: RunContext, step: Step) -> tuple[LSTDState, Decision]:
        visit = self.sample_visit(task, step)
        x, x_next = task.basis.get_vector(state.previous.x), task.basis.get_vector(visit.x)
        z = state.previous.rho * step.moved * (state.decay * state.z + x)
        a = state.a.add_exactly(jnp.outer(z, x - step.discount * x_next))
        b = state.b.add_exactly(step.reward * z)
        decay = targets.compute_trace_decay(step.first, task.gamma, self.lambda_)
        return LSTDState(a, b, z, visit, decay), Decision(visit.action)

    def function(self, state: LSTDState, task: RunContext) -> Parameters:
        prior = self.get_initial_weights(task)[0]
        a = state.a.value + self.regularization * jnp.eye(len(prior))
        return task.basis.convert_weights(
            _solve(a, state.b.value + self.regularization * prior)[None]
        )


def _solve(a: Float[Array, "n n"], b: Float[Array, " n"]) -> Float[Array, " n"]:
    """A⁻¹b. If dependent features leave ε below A's rounding error, the shortest solution."""
    rows, targets = orthonormalize_rows(a, b)

    # Correcting along each row in reverse is stable though the rows lose orthogonality (Björck).
    def correct(w: Array, equation: tuple[Array, Scalar]) -> tuple[Array, None]:
        row, target = equation
        return w + (target - jnp.sum(row * w)) * row, None

    return lax.scan(correct, jnp.zeros_like(b), (rows, targets), reverse=True)[0]
