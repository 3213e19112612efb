"""What policy-gradient learners share: a softmax policy, its update, and their settings."""

from typing import Any

import jax.numpy as jnp

from jaxsigma.errors import InputError
from jaxsigma.learners.base import Incremental, Setup
from jaxsigma.learners.semi_gradient import NETWORK_STEP_SIZE, SemiGradient
from jaxsigma.numerics import create_one_hot, dot, softmax
from jaxsigma.optimizers import Optimizer
from jaxsigma.policies import Policy, mask_unavailable
from jaxsigma.step import RunContext, Step
from jaxsigma.types import NonNegative, Number, PerAction
from jaxsigma.value_functions.base import Approximator, Parameters, TDUpdate, ValueFunction
from jaxsigma.value_functions.eager import ExplicitFunction, accumulate_trace


def compute_entropy_gradient(pi: PerAction) -> PerAction:
    """Return the gradient of H = −Σ π·ln π with respect to the preferences."""
    log_pi = jnp.log(jnp.maximum(pi, 1e-30))
    return pi * (dot(pi, log_pi) - log_pi)


def update_actor(
    actor: ValueFunction,
    basis: Approximator,
    update: TDUpdate,
    pi: PerAction,
    entropy_bonus: Number | None,
) -> ValueFunction:
    """Apply `update` to the preferences whose softmax at `update.x` is `pi`.

    e ← decay·e + weight·∇ ln π(output), then one step along error·e + weight·`entropy_bonus`·∇H.
    """
    # ∇ ln π(a|s) = Σₓ ([x = a] − π(x|s))·∇ preference(s, x)
    weight, score = update.weight, create_one_hot(update.output, len(pi)) - pi
    update = update._replace(output=None, weight=weight * score)
    if entropy_bonus is None:
        return actor.update(basis, update)
    bonus = weight * entropy_bonus * compute_entropy_gradient(pi)
    combined = update._replace(error=jnp.float32(update.applies))
    if actor.e is None:
        return actor.update(basis, combined._replace(weight=update.error * update.weight + bonus))
    # Later errors must not multiply the bonus, so only a temporary trace holds error·e + bonus.
    assert isinstance(actor, ExplicitFunction)
    e = accumulate_trace(basis, actor.w, actor.e, update)
    temporary: Any = actor._replace(e=e)
    temporary = temporary.update(basis, combined._replace(decay=update.error, weight=bonus))
    return temporary._replace(e=e)


def validate_entropy_bonus(entropy_bonus: Number | None, optimizer: Optimizer) -> None:
    if entropy_bonus is not None and optimizer.needs_td_error:
        raise InputError(
            f"optimizer = {optimizer.name} needs updates that are one TD error times one trace, so"
            " it takes no entropy_bonus"
        )


class PolicyGradient[State](SemiGradient[State]):
    """An on-policy learner whose function is the action preferences θ, and that acts by softmax.

    `alpha`, `initial_weights` and the recorded `weights` and `values` are those of the
    preferences. They estimate no return, so the metric `error` is refused. The greedy policy takes
    the most probable action.

    Attributes:
        entropy_bonus: Each update adds this multiple of the gradient of π's entropy at its state.
        discount_gradient: Whether the update for step t of an episode has the factor γᵗ, as in the
            gradient of the start state's value. Without it, all steps count equally.
    """

    entropy_bonus: NonNegative | None = None
    discount_gradient: bool = True

    def compute_policy(self, preferences: PerAction, step: Step) -> PerAction:
        """Return π, the softmax over the actions that `step` allows."""
        if step.allowed is not None:  # a diverged run must still choose an available action
            preferences = jnp.where(jnp.isfinite(preferences), preferences, 0)
        return softmax(mask_unavailable(preferences, step))

    def create_state_values(self, task: RunContext, step: Step) -> Parameters:
        """Return the parameters of v̂: weights of 0, or a second network whose output 0 is used."""
        if self.network is None:
            return task.basis.create_constant(1)
        return self.create_parameters(task, step.noise.fold_in(1))

    def get_evaluated_policy(self) -> Policy | None:
        raise InputError(
            f"{self.name} learns action preferences, which have no true values to measure an error"
            " against: record evaluation_return or greedy_return instead"
        )

    def choose_step_size(self, name: str, setup: Setup) -> float:
        if self.optimizer.default_step_size:
            return self.optimizer.default_step_size
        if self.network is None or self.network.is_linear:
            return Incremental.choose_step_size(self, name, setup)
        scale = NETWORK_STEP_SIZE / Incremental.default_step_sizes["alpha"]
        return scale * self.default_step_sizes[name]

    def validate(self) -> None:
        super().validate()
        validate_entropy_bonus(self.entropy_bonus, self.optimizer)
