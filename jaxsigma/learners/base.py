"""What every learner provides."""

import abc
from typing import Any, ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxsigma.components.base import Component
from jaxsigma.components.runtime import is_number
from jaxsigma.components.user_code import list_user_methods
from jaxsigma.envs import Environment, get_tables
from jaxsigma.errors import InputError
from jaxsigma.features.base import Features, get_squared_norm
from jaxsigma.networks import Network
from jaxsigma.normalization import Normalizer
from jaxsigma.policies import Policy
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import DecayRate, Index, Numbers, PerAction, Scalar, StepSize, Tree, Unit
from jaxsigma.value_functions.base import Encoded, Parameters, Weights


class Setup(NamedTuple):
    """The task that a learner or a metric is bound to."""

    env: Environment
    features: Features
    gamma: Any
    #: The most steps that an episode can take.
    max_episode_length: Any


class Learner(Component):
    """A learning rule for one run. Define `init`, `step` and `function`.

    Attributes:
        label: The learner's name in results.
        features: Features that replace the experiment's, for this learner alone.
        initial_weights: A number, or an array of shape [features] or [outputs, features].
        network: A network in place of the linear function, if the learner supports one.
    """

    label: str | None = None
    features: Features | None = None
    initial_weights: Numbers = 0.0
    network: Network | None = None

    #: Whether its functions must be stored as weights, which rules out Gram form.
    needs_weights: ClassVar[bool] = False
    #: Whether every update adds multiples of feature vectors to its functions, or scales them. That
    #: allows Gram form and lazy traces. A subclass that defines any method must declare it again.
    adds_only_features: ClassVar[bool] = False
    #: Why it refuses a network, or None if it takes one.
    linearity_reason: ClassVar[str | None] = "it does not subclass SemiGradient"
    #: The step sizes, each with its default for features whose xᵀx is 1.
    default_step_sizes: ClassVar[dict[str, float]] = {}
    #: Whether it evaluates a given policy, and so is scored by its error.
    predicts: ClassVar[bool] = False

    @abc.abstractmethod
    def init(self, task: RunContext, step: Step) -> Tree:
        """Return the state before the first step. `step` has no transition, and gives shapes."""

    @abc.abstractmethod
    def step(self, state: Any, task: RunContext, step: Step) -> tuple[Tree, Decision]:
        """Learn from an arrival. Return the new state, with unchanged shapes, and the decision."""

    @abc.abstractmethod
    def function(self, state: Any, task: RunContext) -> Parameters:
        """Return the current parameters of the value function, as `task.basis` stores them."""

    def busy(self, state: Any) -> Any:
        """Return whether updates are still due after an episode's end. The task waits for them."""
        return False

    def get_trace(self, state: Any) -> Parameters | None:
        """Return the eligibility trace, if there is one."""
        return None

    def get_preferences(self, state: Any, task: RunContext, x: Encoded) -> PerAction:
        """Return the numbers, of shape [actions], whose largest marks the greedy action at `x`."""
        return task.basis.read(self.function(state, task), x)

    def get_evaluated_policy(self) -> Policy | None:
        """Return the fixed policy whose values are learned, or None for the optimal ones."""
        return None

    def get_followed_policy(self) -> Policy | None:
        """Return the policy that acts, if it is fixed."""
        return None

    def get_values(self, state: Any, task: RunContext) -> Float[Array, "states outputs"]:
        """Return the values of all the states of a finite task."""
        get_tables(task.env, "a table of values")
        return task.basis.read_all(self.function(state, task))

    def get_weights(self, state: Any, task: RunContext) -> Weights:
        """Return the weights, of shape [outputs, features], or a network's as [1, parameters]."""
        return task.basis.get_weights(self.function(state, task))

    def count_outputs(self, env: Environment) -> int:
        """Return how many values a state has: one for each action, or one."""
        return env.actions

    def first_function(self, task: RunContext) -> Parameters:
        """Return the linear function that `initial_weights` describes."""
        if np.ndim(self.initial_weights) == 0:
            return task.basis.create_constant(self.count_outputs(task.env), self.initial_weights)
        return task.basis.convert_weights(self.get_initial_weights(task))

    def get_initial_weights(self, task: RunContext) -> Weights:
        shape = (self.count_outputs(task.env), task.basis.size)
        return jnp.broadcast_to(jnp.asarray(self.initial_weights, jnp.float32), shape)

    def create_normalizer(self, task: RunContext) -> Normalizer:
        return Normalizer()

    def allows_compact_storage(self) -> bool:
        """Whether the class, and any code that a user's subclass adds, `adds_only_features`."""
        declaring = next(base for base in type(self).__mro__ if "adds_only_features" in vars(base))
        is_declared = self.adds_only_features and not list_user_methods(type(self), declaring)
        return is_declared and self.is_linear_sgd()

    def is_linear_sgd(self) -> bool:
        return self.network is None

    def get_step_sizes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.default_step_sizes}

    def choose_step_size(self, name: str, setup: Setup) -> float:
        """Return the value of an unset step size (Sutton & Barto, section 9.6)."""
        return self.default_step_sizes[name] / get_squared_norm(setup.features, setup.env.bind())

    def validate(self) -> None:
        if self.network is None:
            return
        if self.linearity_reason:
            raise InputError(f"{self.name} cannot use a network, because {self.linearity_reason}")
        if np.any(self.initial_weights):
            raise InputError("initial_weights is for a linear function: a network has its own init")

    def bind(self, setup: Setup) -> Self:
        """Return the runtime form of this learner. Raise `InputError` if it does not fit."""
        env = setup.env.bind()
        full = (self.count_outputs(env), setup.features.size(env))
        if (shape := np.shape(self.initial_weights)) not in ((), full[1:], full):
            raise InputError(
                f"initial_weights must be a number, {list(full[1:])} or {list(full)},"
                f" not {list(shape)}"
            )
        policies = {k: v.bind(setup.env) for k, v in vars(self).items() if isinstance(v, Policy)}
        unset = [name for name in self.default_step_sizes if getattr(self, name) is None]
        step_sizes = {name: self.choose_step_size(name, setup) for name in unset}
        network = self.network and self.network.bind(*reversed(full))
        return self.to_runtime(label=None, features=None, network=network, **policies, **step_sizes)


class Incremental(Learner):
    """A learner with a step size, which is `alpha`·`alpha_decay`ᵏ after k units of `alpha_per`.

    An unset step size is its default divided by the features' xᵀx (Sutton & Barto, section 9.6).
    """

    alpha: StepSize = None
    alpha_decay: DecayRate = 1.0
    alpha_per: Unit = "episode"

    default_step_sizes: ClassVar[dict[str, float]] = {"alpha": 0.1}

    def list_unused_settings(self) -> dict[str, str]:
        return {"alpha_per": "alpha_decay is 1"} if is_number(self.alpha_decay, 1) else {}

    def get_step_size_decay(self, step: Step) -> Scalar:
        """Return the factor on every step size at this step."""
        return self.alpha_decay ** step.clock.get_elapsed(self.alpha_per)

    def step_size(self, step: Step) -> Scalar:
        """Return α at this step."""
        return self.alpha * self.get_step_size_decay(step)


class Visit(NamedTuple):
    """A state's features, and the action chosen there."""

    x: Encoded
    action: Index

    @classmethod
    def blank(cls, task: RunContext, step: Step) -> Visit:
        """Return a placeholder with the right shapes, for a learner's initial state."""
        return cls(task.encode(step.observation), jnp.int32(0))


def needs_trace(lambda_: Any) -> bool:
    """Whether a trace must be kept: unless λ is known to be 0."""
    return not is_number(lambda_, 0)
