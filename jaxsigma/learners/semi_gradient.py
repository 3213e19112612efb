"""The settings of learners that work with any differentiable function and any optimizer."""

from typing import ClassVar, Self

import jax
import jax.numpy as jnp

from jaxsigma.errors import InputError
from jaxsigma.learners.base import Incremental, Setup
from jaxsigma.normalization import Normalizer
from jaxsigma.numerics import compute_norm
from jaxsigma.optimizers import SGD, Optimizer
from jaxsigma.random import Noise
from jaxsigma.step import RunContext
from jaxsigma.types import Scalar
from jaxsigma.value_functions.base import Parameters, TDUpdate, ValueFunction
from jaxsigma.value_functions.factory import create_value_function

#: SGD's default `alpha` for a nonlinear network.
NETWORK_STEP_SIZE = 0.01


class SemiGradient[State](Incremental[State]):
    """A learner that takes a `network` and an `optimizer`.

    Attributes:
        optimizer: The optimizer, or an optax transformation. `alpha` is its step size.
        normalize_observations: Standardize a network's input by its running mean and deviation.
        normalize_rewards: Divide rewards by the running deviation of their discounted sum.
    """

    optimizer: Optimizer = SGD()
    normalize_observations: bool = False
    normalize_rewards: bool = False

    linearity_reason: ClassVar[str | None] = None
    #: Whether each update is one TD error times one trace.
    has_td_updates: ClassVar[bool] = True

    def create_parameters(self, task: RunContext, noise: Noise) -> Parameters:
        """Return the initial weights, or draw a network's initial parameters from `noise`."""
        if self.network is None:
            return self.first_function(task)
        return self.network.create_parameters(noise, task.basis.size, self.count_outputs(task.env))

    def create_value_function(
        self, task: RunContext, parameters: Parameters, has_trace: bool = False
    ) -> ValueFunction:
        """Return the function to learn, with an eligibility trace if `has_trace`."""
        allows_laziness = self.allows_compact_storage()
        return create_value_function(
            task.basis, parameters, self.optimizer, has_trace, allows_laziness
        )

    def measure_loss(
        self, task: RunContext, q: ValueFunction, update: TDUpdate
    ) -> dict[str, Scalar] | None:
        """With a network, return `Decision.info`: the `loss` δ²/2, and its `gradient_norm`."""
        if self.network is None:
            return None
        zeros = jax.tree.map(jnp.zeros_like, q.w)
        gradient = task.basis.add_gradient(zeros, q.w, update.x, update.error, update.output)
        info = {"loss": update.error**2 / 2, "gradient_norm": compute_norm(gradient)}
        return {name: jnp.where(update.applies, value, jnp.nan) for name, value in info.items()}

    def create_normalizer(self, task: RunContext) -> Normalizer:
        return Normalizer.create(task, self.normalize_observations, self.normalize_rewards)

    def is_linear_sgd(self) -> bool:
        return super().is_linear_sgd() and type(self.optimizer) is SGD

    def choose_step_size(self, name: str, setup: Setup) -> float:
        is_nonlinear = self.network is not None and not self.network.is_linear
        if not (alpha := self.optimizer.default_step_size or is_nonlinear * NETWORK_STEP_SIZE):
            return super().choose_step_size(name, setup)
        return alpha * (self.default_step_sizes[name] / self.default_step_sizes["alpha"])

    def validate(self) -> None:
        super().validate()
        name = self.optimizer.name
        if self.optimizer.needs_linearity and self.network is not None:
            raise InputError(f"optimizer = {name} is for linear functions, and takes no network")
        if self.optimizer.needs_td_error and not self.has_td_updates:
            raise InputError(
                f"optimizer = {name} needs updates that are one TD error times one trace, which"
                f" those of {self.name} are not"
            )
        if self.normalize_observations and self.network is None:
            raise InputError("normalize_observations needs a network")
        if self.normalize_rewards and self.predicts:
            raise InputError("normalize_rewards would change the values that are to be predicted")

    def bind(self, setup: Setup) -> Self:
        return super().bind(setup).to_runtime(optimizer=self.optimizer.to_runtime())
