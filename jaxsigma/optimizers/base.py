"""What an optimizer provides."""

import abc
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxsigma.components.base import Component
from jaxsigma.components.description import CustomCode, describe_code
from jaxsigma.errors import InputError
from jaxsigma.numerics import add_scaled
from jaxsigma.types import STATIC, Scalar, Tree

if TYPE_CHECKING:
    import optax

#: Far below any optimizer's epsilon, yet its square does not underflow in float32.
MIN_DIFFERENTIATED_ENTRY = 1e-12


class TDSignal(NamedTuple):
    """The parts of an online update, whose direction is `error`·`trace`."""

    error: Scalar
    trace: Tree
    #: ∇Q at the updated state.
    gradient: Tree


class Optimizer(Component):
    """A rule for changing parameters. Its step size is the learner's `alpha`.

    Define `apply_direction`, or else `apply_td_update` and set `needs_td_error`. A learner's
    `optimizer` also takes any optax transformation.
    """

    #: The default `alpha`, or None for that of SGD.
    default_step_size: ClassVar[float | None] = None
    #: Whether it needs the error apart from the trace, which only online TD updates have.
    needs_td_error: ClassVar[bool] = False
    needs_linearity: ClassVar[bool] = False

    @classmethod
    def convert_shorthand(cls, value: object) -> Any:
        is_optax = not isinstance(value, dict) and all(
            hasattr(value, n) for n in ("init", "update")
        )
        return OptaxOptimizer(code=CustomCode(value, describe_code(value))) if is_optax else value

    def create_state(self, parameters: Tree) -> Tree:
        """Return the optimizer's state before the first update."""
        return None

    def apply_direction(
        self, state: Tree, parameters: Tree, direction: Tree, step_size: Scalar
    ) -> tuple[Tree, Tree]:
        """Return the parameters and the state after a step. `direction` is minus a gradient."""
        raise NotImplementedError(f"{self.name} defines no apply_direction")

    def apply_td_update(
        self, state: Tree, parameters: Tree, signal: TDSignal, step_size: Scalar
    ) -> tuple[Tree, Tree]:
        """Return the parameters and the state after an online update."""
        direction = jax.tree.map(lambda trace: signal.error * trace, signal.trace)
        return self.apply_direction(state, parameters, direction, step_size)


class SGD(Optimizer, name="sgd"):
    """w ← w + α·δ·e."""

    def apply_direction(
        self, state: Tree, parameters: Tree, direction: Tree, step_size: Scalar
    ) -> tuple[Tree, Tree]:
        return add_scaled(parameters, step_size, direction), state


class TransformingOptimizer(Optimizer):
    """An optax transformation, whose updates are multiplied by the step size."""

    @abc.abstractmethod
    def create_transformation(self) -> optax.GradientTransformation:
        """Return the transformation. Its numbers may be tracers."""

    def create_state(self, parameters: Tree) -> Tree:
        return self.create_transformation().init(parameters)

    def apply_direction(
        self, state: Tree, parameters: Tree, direction: Tree, step_size: Scalar
    ) -> tuple[Tree, Tree]:
        gradient = jax.tree.map(jnp.negative, direction)
        updates, state = self.create_transformation().update(gradient, state, parameters)
        return add_scaled(parameters, step_size, updates), state


class OptaxOptimizer(TransformingOptimizer):
    """A user's optax transformation, with its own learning rate. `alpha` multiplies that."""

    code: Annotated[Any, STATIC]

    default_step_size: ClassVar[float | None] = 1.0

    def create_transformation(self) -> optax.GradientTransformation:
        return self.code.functions

    def create_state(self, parameters: Tree) -> Tree:
        init, update = self.code.functions.init, self.code.functions.update
        try:
            program = jax.make_jaxpr(lambda w: update(w, init(w), w))(parameters)
        except Exception as error:  # optax raises several classes
            raise InputError(
                "optimizer must run as update(gradients, state, params) on the plain parameters."
                " TD learning has no loss to pass as value or value_fn, and no LookaheadParams:"
                f" {type(error).__name__}: {error}"
            ) from error
        if any(isinstance(constant, jax.core.Tracer) for constant in program.consts):
            raise InputError(
                "a traced number cannot be inside an optax transformation: use alpha, which"
                " multiplies its learning rate, or a built-in optimizer's settings"
            )
        return init(parameters)

    def apply_direction(
        self, state: Tree, parameters: Tree, direction: Tree, step_size: Scalar
    ) -> tuple[Tree, Tree]:
        # Adam's √v has an infinite slope at 0, so derivatives are taken next to entries of 0.
        offset = MIN_DIFFERENTIATED_ENTRY
        nearby = jax.tree.map(lambda d: d + jnp.where(abs(d) < offset, 2 * offset, 0), direction)
        return _replace_derivative(
            jax.lax.stop_gradient(super().apply_direction(state, parameters, direction, step_size)),
            super().apply_direction(state, parameters, nearby, step_size),
        )


@jax.custom_jvp
def _replace_derivative(value: Tree, other: Tree) -> Tree:
    """Return `value` with the derivative of `other`, which is computed only if differentiated."""
    return value


_replace_derivative.defjvp(lambda primals, tangents: (primals[0], tangents[1]))
