"""The settings of learners that work with any differentiable function and any optimizer."""

from typing import ClassVar, Self

from jaxsigma.errors import InputError
from jaxsigma.learners.base import Incremental, Setup
from jaxsigma.normalization import Normalizer
from jaxsigma.optimizers import SGD, Optimizer
from jaxsigma.random import Noise
from jaxsigma.step import RunContext
from jaxsigma.value_functions.base import Parameters, ValueFunction
from jaxsigma.value_functions.factory import create_value_function

#: SGD's default `alpha` for a nonlinear network.
NETWORK_STEP_SIZE = 0.01


class Optimizing(Incremental):
    """A learner whose updates pass through an `optimizer`."""

    optimizer: Optimizer = SGD()

    #: Whether each update is one TD error times one trace.
    has_td_updates: ClassVar[bool] = True

    @property
    def is_nonlinear(self) -> bool:
        return self.network is not None and not self.network.is_linear

    def is_linear_sgd(self) -> bool:
        return super().is_linear_sgd() and type(self.optimizer) is SGD

    def choose_step_size(self, name: str, setup: Setup) -> float:
        alpha = self.optimizer.default_step_size or self.is_nonlinear * NETWORK_STEP_SIZE
        if not alpha:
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

    def bind(self, setup: Setup) -> Self:
        return super().bind(setup).to_runtime(optimizer=self.optimizer.to_runtime())


class SemiGradient(Optimizing):
    """A learner that uses its function only through the `ValueFunction` interface.

    Attributes:
        optimizer: The optimizer, or an optax transformation. `alpha` is its step size.
        normalize_observations: Standardize a network's input by its running mean and deviation.
        normalize_rewards: Divide rewards by the running deviation of their discounted sum.
    """

    normalize_observations: bool = False
    normalize_rewards: bool = False

    linearity_reason: ClassVar[str | None] = None

    def validate(self) -> None:
        super().validate()
        if self.normalize_observations and self.network is None:
            raise InputError("normalize_observations needs a network")
        if self.normalize_rewards and self.predicts:
            raise InputError("normalize_rewards would change the values that are to be predicted")

    def create_normalizer(self, task: RunContext) -> Normalizer:
        return Normalizer.create(task, self.normalize_observations, self.normalize_rewards)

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
