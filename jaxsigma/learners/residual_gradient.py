"""The residual-gradient algorithms, which differentiate the target as well as the estimate."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp

from jaxsigma import targets
from jaxsigma.errors import InputError
from jaxsigma.learners.base import Incremental, Setup
from jaxsigma.learners.prediction import Prediction, WeightedVisit
from jaxsigma.numerics import sample_index
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Scalar
from jaxsigma.value_functions.base import Encoded, Parameters


class Successor(NamedTuple):
    """A next state's features, and its discount: γ, or 0 if it is terminal."""

    x: Encoded
    discount: Scalar


class ResidualState(NamedTuple):
    w: Parameters
    previous: WeightedVisit
    #: A successor of `previous` that is independent of the real one, if the learner samples one.
    successor: Successor | None


class NaiveResidualGradient(
    Prediction[ResidualState], Incremental[ResidualState], name="naive_residual_gradient"
):
    """Gradient descent on the mean squared TD error (section 11.5): w ← w + αρδ·(x − γx′).

    Unless transitions are deterministic, its limit is not the true values, even with a table.
    """

    adds_only_features = follows_policy = has_only_weights = True
    list_unused_settings = Incremental.list_unused_settings
    linearity_reason: ClassVar[str | None] = "its update adds feature vectors"

    def init(self, task: RunContext, step: Step) -> ResidualState:
        previous = WeightedVisit.create_placeholder(task, step)
        return ResidualState(self.first_function(task), previous, self.sample_successor(task, step))

    def step(
        self, state: ResidualState, task: RunContext, step: Step
    ) -> tuple[ResidualState, Decision]:
        w, (x, _, rho), successor = state
        basis, visit = task.basis, self.sample_visit(task, step)
        target = targets.compute_td_target(step.reward, step.discount, basis.read_one(w, visit.x))
        delta = step.error(target, basis.read_one(w, x))
        next_x, discount = successor or Successor(visit.x, step.discount)
        amount = self.step_size(step) * rho * delta
        w = basis.add(basis.add(w, x, amount), next_x, -discount * amount)
        state = ResidualState(w, visit, self.sample_successor(task, step))
        return state, Decision(visit.action, delta)

    def sample_successor(self, task: RunContext, step: Step) -> Successor | None:
        """Sample the x′ of the current state's update, or return None to use the real one."""
        return None

    def function(self, state: ResidualState, task: RunContext) -> Parameters:
        return state.w


class ResidualGradient(NaiveResidualGradient, name="residual_gradient"):
    """Gradient descent on the Bellman error (Baird 1995): w ← w + αρδ·(x − γx″).

    δ is that of the real transition. x″ is a second, independent successor of the same state,
    sampled from the target policy and the model of a finite task.
    """

    adds_only_features = follows_policy = True
    list_unused_settings = Incremental.list_unused_settings

    def sample_successor(self, task: RunContext, step: Step) -> Successor:
        assert self.target is not None
        noise = step.noise.fold_in(0)  # the task's own streams would repeat the real transition
        pi = self.target.probabilities(jnp.zeros(task.env.actions), step)
        outcome = task.env.step(step.observation, sample_index(pi, noise.uniform("action")), noise)
        return Successor(task.encode(outcome.state), jnp.where(outcome.terminal, 0.0, task.gamma))

    def bind(self, setup: Setup) -> Self:
        if not setup.env.is_finite:
            raise InputError(
                f"{self.name} samples a second successor from a finite task's model, which"
                f" {setup.env.name} lacks: use naive_residual_gradient, which is equivalent if the"
                " task and the target policy are deterministic"
            )
        return super().bind(setup)
