"""Gradient TD: TDC, GTD2 and TDRC."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
from jax import lax

from jaxsigma import targets
from jaxsigma.components.fields import derived, list_setting_names
from jaxsigma.learners.base import Incremental, Setup, needs_trace
from jaxsigma.learners.prediction import Prediction, WeightedVisit
from jaxsigma.learners.semi_gradient import SemiGradient
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import NonNegative, Number, Probability, Scalar, StepSize, Tree
from jaxsigma.value_functions.base import Parameters


class GradientTDState(NamedTuple):
    w: Parameters
    h: Parameters
    z: Parameters | None
    previous: WeightedVisit
    decay: Scalar
    #: The optimizer's states, for w and for h.
    optimizer_states: tuple[Tree, Tree]


_SHARED_SETTINGS = (*list_setting_names(Incremental), "optimizer", "target", "behavior", "lambda_")


class TDC(Prediction[GradientTDState], SemiGradient[GradientTDState], name="tdc"):
    """TD with gradient correction, or GTD(λ) (section 11.7). With z ← ρ·(γλz + x):

    w ← w + α·(δz − γ(1 − λ)(zᵀh)·x′)
    h ← h + β·(δz − (hᵀx)·x)
    """

    lambda_: Probability = 0.0
    beta: StepSize = None
    has_trace: bool = derived(False)

    preset_settings = (*_SHARED_SETTINGS, "beta")
    adds_only_features = follows_policy = True
    list_unused_settings = SemiGradient.list_unused_settings
    default_step_sizes: ClassVar[dict[str, float]] = {"alpha": 0.1, "beta": 0.05}
    linearity_reason: ClassVar[str | None] = "its gradient correction assumes that ∇V is constant"
    has_td_updates: ClassVar[bool] = False
    follows_td_error: ClassVar[bool] = True

    def init(self, task: RunContext, step: Step) -> GradientTDState:
        w, zeros = self.first_function(task), task.basis.create_constant(1)
        z, previous = (
            zeros if self.has_trace else None,
            WeightedVisit.create_placeholder(task, step),
        )
        optimizer_states = self.optimizer.create_state(w), self.optimizer.create_state(zeros)
        return GradientTDState(w, zeros, z, previous, jnp.float32(0), optimizer_states)

    def step(
        self, state: GradientTDState, task: RunContext, step: Step
    ) -> tuple[GradientTDState, Decision]:
        w, h, z, (x, _, rho), decay, (w_state, h_state) = state
        basis, visit = task.basis, self.sample_visit(task, step)
        target = targets.compute_td_target(step.reward, step.discount, basis.read_one(w, visit.x))
        delta, h_x = step.error(target, basis.read_one(w, x)), basis.read_one(h, x)

        # Without a trace z is ρx, and adding a multiple of it changes only x's features.
        z = None if z is None else basis.add(rho * decay * z, x, rho)
        z_h = rho * h_x if z is None else jnp.sum(z * h)

        def add_z(total: Parameters, amount: Scalar) -> Parameters:
            return basis.add(total, x, amount * rho) if z is None else total + amount * z

        def add_w_update(total: Parameters, alpha: Number) -> Parameters:
            if self.follows_td_error:
                total = add_z(total, alpha * delta)
            else:
                total = basis.add(total, x, alpha * h_x)
            return basis.add(total, visit.x, -alpha * step.discount * (1 - self.lambda_) * z_h)

        def add_h_update(total: Parameters, beta: Number) -> Parameters:
            total = add_z(self.add_regularization(total, h, beta), beta * delta)
            return basis.add(total, x, -beta * h_x)

        factor = self.get_step_size_decay(step) * step.moved
        w, w_state = self._optimize(w, w_state, add_w_update, factor * self.alpha, step)
        new_h, h_state = self._optimize(h, h_state, add_h_update, factor * self.get_beta(), step)
        decay = targets.compute_trace_decay(step.first, task.gamma, self.lambda_)
        state = GradientTDState(w, new_h, z, visit, decay, (w_state, h_state))
        return state, Decision(visit.action, delta)

    def _optimize(
        self,
        w: Parameters,
        state: Tree,
        add_update: Callable[[Parameters, Number], Parameters],
        size: Scalar,
        step: Step,
    ) -> tuple[Parameters, Tree]:
        """Apply an update. SGD adds it directly, so that a sparse update stays sparse."""
        if self.is_linear_sgd():
            return add_update(w, size), state
        direction = add_update(jnp.zeros_like(w), 1.0)
        return lax.cond(
            step.moved,
            lambda: self.optimizer.apply_direction(state, w, direction, size),
            lambda: (w, state),
        )

    def get_beta(self) -> Number:
        return self.beta

    def add_regularization(self, total: Parameters, h: Parameters, beta: Number) -> Parameters:
        return total

    def function(self, state: GradientTDState, task: RunContext) -> Parameters:
        return state.w

    def get_trace(self, state: GradientTDState) -> Parameters | None:
        return state.z

    @property
    def needs_weights(self) -> bool:  # type: ignore[override]
        return self.has_trace

    def bind(self, setup: Setup) -> Self:
        return super().bind(setup).to_runtime(has_trace=needs_trace(self.lambda_))


class GTD2(TDC, name="gtd2"):
    """GTD2 (section 11.7): `tdc` with (hᵀx)·x in place of δz in the update of w."""

    follows_td_error: ClassVar[bool] = False


class TDRC(TDC, name="tdrc"):
    """TDC with one step size, and an L2 penalty `regularization` on h (Ghiassian et al. 2020)."""

    regularization: NonNegative = 1.0

    preset_settings = (*_SHARED_SETTINGS, "regularization")
    adds_only_features = follows_policy = True
    list_unused_settings = TDC.list_unused_settings
    default_step_sizes = Incremental.default_step_sizes

    def get_beta(self) -> Number:
        return self.alpha

    def add_regularization(self, total: Parameters, h: Parameters, beta: Number) -> Parameters:
        return total - beta * self.regularization * h
