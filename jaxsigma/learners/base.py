"""What every learner provides."""

import abc
from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxsigma.components.base import Component
from jaxsigma.components.capabilities import is_declared
from jaxsigma.components.runtime import is_number
from jaxsigma.envs import Environment, get_state_count
from jaxsigma.errors import InputError
from jaxsigma.features.base import Features, get_squared_norm
from jaxsigma.features.raw import RawObservation
from jaxsigma.networks import Network
from jaxsigma.normalization import Normalizer
from jaxsigma.policies import Policy, is_fixed
from jaxsigma.random import Noise
from jaxsigma.step import Clock, Decision, RunContext, Step
from jaxsigma.types import (
    MAX_STEPS,
    DecayRate,
    Flag,
    Index,
    Integer,
    Number,
    Numbers,
    PerAction,
    Scalar,
    StepSize,
    Unit,
)
from jaxsigma.value_functions.base import Encoded, Parameters, Weights


class Setup(NamedTuple):
    """The task that a learner or a metric is bound to."""

    env: Environment
    features: Features
    gamma: Number
    #: The most steps that an episode of training can take.
    max_episode_length: int
    #: The limit on the steps of an episode in which nothing is learned.
    evaluation_limit: int


class FirstUpdate(NamedTuple):
    """A learner's first update follows this many steps, or else this many episodes."""

    #: How to make it earlier.
    advice: str
    step: Integer = MAX_STEPS + 1
    episode: int = MAX_STEPS + 1

    def is_reached(self, clock: Clock) -> Flag:
        return (clock.step >= self.step) | (clock.episode >= self.episode)


class Learner[State](Component):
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
    #: Whether its weights are its whole state between episodes, so that they can restore an agent.
    has_only_weights: ClassVar[bool] = False
    #: Whether `get_followed_policy` gives every action. Declare it like `adds_only_features`.
    follows_policy: ClassVar[bool] = False
    #: Whether it evaluates a given policy, and so is scored by its error.
    predicts: ClassVar[bool] = False
    #: Whether it maximizes the reward per step even across episodes, and so is scored by that.
    is_differential: ClassVar[bool] = False
    #: Whether it buffers `max_episode_steps` steps, so that a longer logged episode is refused.
    stores_episodes: ClassVar[bool] = False

    @abc.abstractmethod
    def init(self, task: RunContext, step: Step) -> State:
        """Return the state before the first step. `step` has no transition, and gives shapes."""

    @abc.abstractmethod
    def step(self, state: State, task: RunContext, step: Step) -> tuple[State, Decision]:
        """Learn from a time step. Return the new state, with unchanged shapes, and the decision."""

    @abc.abstractmethod
    def function(self, state: State, task: RunContext) -> Parameters:
        """Return the current parameters of the value function, as `task.basis` stores them."""

    def busy(self, state: State) -> Flag | bool:
        """Return whether updates are still due after an episode's end. The task waits for them."""
        return False

    def get_first_update(self) -> FirstUpdate | None:
        """Return when updates start, unless at once. A run that ends earlier gets no score."""
        return None

    def get_trace(self, state: State) -> Parameters | None:
        """Return the eligibility trace, if there is one."""
        return None

    def get_preferences(self, state: State, task: RunContext, x: Encoded) -> PerAction:
        """Return the numbers, of shape [actions], whose largest marks the greedy action at `x`."""
        return task.basis.read(self.function(state, task), x)

    def get_evaluated_policy(self) -> Policy | None:
        """Return the fixed policy whose values are learned, or None for the optimal ones."""
        return None

    def get_followed_policy(self) -> Policy | None:
        """Return the policy that acts, if it is fixed."""
        return None

    def get_values(self, state: State, task: RunContext) -> Float[Array, "states outputs"]:
        """Return the values of all the states of a finite task."""
        get_state_count(task.env, "a table of values")
        return task.basis.read_all(self.function(state, task))

    def get_weights(self, state: State, task: RunContext) -> Weights:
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
        """Whether the class, and any code that a subclass adds, `adds_only_features`."""
        return is_declared(self, "adds_only_features") and self.is_linear_sgd()

    def sample_constants(self, noise: Noise) -> Self:
        """Return the learner of the run that starts with `noise`, with its network's constants."""
        return self.to_runtime(network=self.network and self.network.sample_constants(noise))

    def has_valid_actions(self, env: Environment) -> bool:
        """Whether its actions need no check, since `bind` has checked the table that gives them."""
        follows_policy = env.is_finite and is_declared(self, "follows_policy")
        return follows_policy and is_fixed(self.get_followed_policy())

    def is_linear_sgd(self) -> bool:
        return self.network is None

    def get_step_sizes(self) -> dict[str, Number]:
        return {}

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
        network = self.network
        if network is not None and isinstance(setup.features, RawObservation):
            network = network.bind_to_observation(env.observation_type, full[0])
        elif network is not None:
            network = network.bind(*reversed(full))
        return self.to_runtime(network=network, **policies)

    def generalize(self, env: Environment) -> Self:
        """Return this bound learner without names that would give it a program of its own."""
        return self.to_runtime(label=None, features=None)


class Incremental[State](Learner[State]):
    """A learner with a step size, which is `alpha`·`alpha_decay`ᵏ after k units of `alpha_per`.

    An unset step size is its default divided by the features' xᵀx (Sutton & Barto, section 9.6).
    """

    alpha: StepSize = None
    alpha_decay: DecayRate = 1.0
    alpha_per: Unit = "episode"

    #: The step sizes, each with its default for features whose xᵀx is 1.
    default_step_sizes: ClassVar[dict[str, float]] = {"alpha": 0.1}

    def list_unused_settings(self) -> dict[str, str]:
        return {"alpha_per": "alpha_decay is 1"} if is_number(self.alpha_decay, 1) else {}

    def get_step_sizes(self) -> dict[str, Number]:
        return {name: getattr(self, name) for name in self.default_step_sizes}

    def choose_step_size(self, name: str, setup: Setup) -> float:
        """Return the value of an unset step size."""
        return self.default_step_sizes[name] / get_squared_norm(setup.features, setup.env.bind())

    def bind(self, setup: Setup) -> Self:
        unset = [name for name, value in self.get_step_sizes().items() if value is None]
        learner = super().bind(setup)
        return learner.to_runtime(**{name: self.choose_step_size(name, setup) for name in unset})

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


def needs_trace(lambda_: Number) -> bool:
    """Whether a trace must be kept: unless λ is known to be 0."""
    return not is_number(lambda_, 0)
