"""The interface between learners and the storage of their value functions.

An `Approximator` is fixed for a run, and maps parameters and a state to values: a linear basis or
a network. A `ValueFunction` is part of a learner's state, and holds the parameters with any
eligibility trace and optimizer state.
"""

import abc
from typing import Any, Literal, NamedTuple, Protocol, Self

from jax import Array
from jaxtyping import Float

from jaxsigma.components.runtime import Pytree
from jaxsigma.envs import Environment
from jaxsigma.types import Flag, Integer, Number, Observation, PerAction, Scalar, Tree

#: A function's parameters, in a layout that only its approximator knows.
type Parameters = Tree
#: A state's features, in the form that its approximator takes them.
type Encoded = Tree
type Weights = Float[Array, "outputs features"]

#: A number, or else one for each output or each active feature.
type Amount = float | Float[Array, "*entries"]

TraceKind = Literal["accumulating", "replacing"]


class Approximator(Pytree):
    """A differentiable function Q(w, x) with one output for each action, or a single output."""

    @abc.abstractmethod
    def encode(self, env: Environment, observation: Observation) -> Encoded:
        """Return the features x of an observation."""

    @abc.abstractmethod
    def read(self, w: Parameters, x: Encoded) -> PerAction:
        """Return Q(w, x) for every output."""

    @abc.abstractmethod
    def read_one(self, w: Parameters, x: Encoded, output: Integer = 0) -> Scalar:
        """Return Q(w, x) for one output."""

    @abc.abstractmethod
    def read_all(self, w: Parameters) -> Float[Array, "states outputs"]:
        """Return the values of all the states of a finite task."""

    @abc.abstractmethod
    def add_gradient(
        self, total: Parameters, w: Parameters, x: Encoded, amount: Amount, output: Integer | None
    ) -> Parameters:
        """Return `total` + `amount`·∇Q(w, x) of `output`.

        If `output` is None, `amount` has an entry for each output, and their terms are summed.
        """

    @abc.abstractmethod
    def get_weights(self, w: Parameters) -> Weights:
        """Return the parameters as a matrix."""


class TDUpdate(NamedTuple):
    """One update of `output` at `x`, which changes the parameters only if `applies`.

    e ← decay·e + weight·∇Q(w, x)
    w ← w + step_size·error·e

    With a trace, `error` must be 0 unless `applies`. Without one, `decay` is taken as 0, and
    `output` may be None, with a `weight` for each output.
    """

    x: Encoded
    output: Any
    error: Scalar
    step_size: Number
    applies: Flag
    decay: Number = 0.0
    weight: Amount = 1.0
    trace: TraceKind = "accumulating"


class ValueFunction(Protocol):
    """A function that is being learned. `create_value_function` chooses the implementation."""

    @property
    def w(self) -> Parameters:
        """The parameters."""

    @property
    def e(self) -> Parameters | None:
        """The eligibility trace, if there is one."""

    def predict(self, basis: Any, x: Encoded) -> PerAction:
        """Return the value of every output at `x`."""

    def predict_one(self, basis: Any, x: Encoded, output: Integer = 0) -> Scalar:
        """Return the value of one output at `x`."""

    def update(self, basis: Any, update: TDUpdate) -> Self:
        """Return the function, and its trace, after `update`."""
