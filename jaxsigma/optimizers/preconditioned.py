"""Optax's optimizers, with their numbers as settings. Only a sweep that uses one imports optax."""

from typing import Annotated, Any, ClassVar

from annotated_types import Interval

from jaxsigma.optimizers.base import TransformingOptimizer
from jaxsigma.types import Positive

AveragingRate = Annotated[float, Interval(ge=0, le=0.999999)]
#: Added under Adam's square root, whose derivative at 0 would make a run's gradient NaN.
ROOT_OFFSET = 1e-36


class Adagrad(TransformingOptimizer, name="adagrad"):
    """Divides each entry of the update by √(the sum of its squares + `epsilon`)."""

    epsilon: Positive = 1e-8

    default_step_size: ClassVar[float | None] = 0.1

    def create_transformation(self) -> Any:
        import optax

        return optax.adagrad(1.0, initial_accumulator_value=0.0, eps=self.epsilon)


class RMSProp(TransformingOptimizer, name="rmsprop"):
    """Divides each entry by √(its mean square + `epsilon`), or by its deviation if `centered`."""

    decay: AveragingRate = 0.99
    momentum: AveragingRate = 0.0
    epsilon: Positive = 1e-8
    centered: bool = False

    default_step_size: ClassVar[float | None] = 0.001

    def create_transformation(self) -> Any:
        import optax

        return optax.rmsprop(
            1.0, self.decay, self.epsilon, centered=self.centered, momentum=self.momentum
        )


class Adam(TransformingOptimizer, name="adam"):
    """Adam (Kingma & Ba 2015). `beta1` and `beta2` are the decay rates of its two moments."""

    beta1: AveragingRate = 0.9
    beta2: AveragingRate = 0.999
    epsilon: Positive = 1e-8

    default_step_size: ClassVar[float | None] = 0.001

    def create_transformation(self) -> Any:
        import optax

        return optax.adam(1.0, self.beta1, self.beta2, self.epsilon, eps_root=ROOT_OFFSET)
