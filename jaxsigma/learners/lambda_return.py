"""The off-line λ-return algorithm, for prediction and control, and other compound returns."""

import abc
import math
from typing import ClassVar, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from jaxsigma.components.fields import derived
from jaxsigma.envs import Environment
from jaxsigma.envs.tabulation import check_distributions
from jaxsigma.errors import InputError
from jaxsigma.learners.base import FirstUpdate, Incremental, Setup
from jaxsigma.learners.prediction import Prediction, WeightedVisit
from jaxsigma.numerics import create_rows, pick, select_rows, set_at
from jaxsigma.policies import EpsilonGreedy, Policy, is_fixed
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Index, Integer, Numbers, Observation, Probability, Scalar, Size
from jaxsigma.value_functions.base import Parameters

MAX_EPISODE_LENGTH = 10_000_000
#: n-step returns whose total weight is below this cannot change a float32, and are skipped.
MIN_WEIGHT = 2.0**-30


class Episode(NamedTuple):
    """Entry t describes the transition to Sₜ. Off-policy, reward and discount carry a factor ρ."""

    observation: Observation
    output: Int[Array, " capacity"]
    reward: Float[Array, " capacity"]
    discount: Float[Array, " capacity"]


class LambdaReturnState(NamedTuple):
    w: Parameters
    episode: Episode
    length: Index
    previous: WeightedVisit


class OfflineReturn(Incremental[LambdaReturnState]):
    """Stores an episode, and at its end updates each step in order toward a compound return."""

    lambda_: Probability = 0.0
    compound: Numbers = None
    capacity: Size = derived(1)

    has_only_weights = stores_episodes = True
    linearity_reason: ClassVar[str | None] = "its replay of an episode adds feature vectors"

    def validate(self) -> None:
        super().validate()
        if self.compound is not None:
            if np.ndim(self.compound) != 1 or self.lambda_ != 0:
                raise InputError("compound is a list of weights, and replaces lambda")
            check_distributions(np.asarray(self.compound), "the compound weights", ())

    def bind(self, setup: Setup) -> Self:
        if setup.max_episode_length > MAX_EPISODE_LENGTH:
            raise InputError(f"{self.name} needs max_episode_steps ≤ {MAX_EPISODE_LENGTH:,}")
        return super().bind(setup).to_runtime(capacity=setup.max_episode_length + 1)

    def init(self, task: RunContext, step: Step) -> LambdaReturnState:
        integers, floats = jnp.zeros(self.capacity, jnp.int32), jnp.zeros(self.capacity)
        episode, previous = (
            Episode(create_rows(step.observation, self.capacity), integers, floats, floats),
            WeightedVisit.create_placeholder(task, step),
        )
        return LambdaReturnState(self.first_function(task), episode, jnp.int32(0), previous)

    def step(
        self, state: LambdaReturnState, task: RunContext, step: Step
    ) -> tuple[LambdaReturnState, Decision]:
        before, (visit, probability) = state.previous, self.sample_next(state.w, task, step)
        if self.learns_state_values():
            outputs = jnp.int32(0), jnp.int32(0)
            reward, discount = before.rho * step.reward, before.rho * step.discount
        else:
            outputs = before.action, visit.action
            reward, discount = step.reward, visit.rho * step.discount
        length = jnp.where(step.first, 0, jnp.minimum(state.length + 1, self.capacity - 1))
        entry = Episode(step.observation, outputs[1], reward, discount)
        episode = jax.tree.map(lambda rows, row: set_at(rows, length, row), state.episode, entry)

        target = step.reward + step.discount * task.basis.read_one(state.w, visit.x, outputs[1])
        delta = step.error(target, task.basis.read_one(state.w, before.x, outputs[0]))
        w = lax.cond(
            step.last,
            lambda: self._replay(state.w, episode, length, task, self.step_size(step)),
            lambda: state.w,
        )
        decision = Decision(visit.action, delta, probability=probability)
        return LambdaReturnState(w, episode, length, visit), decision

    @abc.abstractmethod
    def sample_next(
        self, w: Parameters, task: RunContext, step: Step
    ) -> tuple[WeightedVisit, Scalar | None]:
        """Draw the next action. Also return its probability, if that depends on the weights."""

    def learns_state_values(self) -> bool:
        return False

    def get_return_weight(self, n: Index, previous_weight: Scalar) -> Scalar:
        """The weight of the n-step return, given that of the one before."""
        if self.compound is not None:
            return jnp.asarray(self.compound)[n - 1]
        return jnp.where(n == 1, 1 - self.lambda_, self.lambda_ * previous_weight)

    def get_horizon(self) -> Integer:
        """The last n whose return has any weight, short of the episode's end."""
        if self.compound is not None:
            return len(self.compound)
        horizon = math.log(MIN_WEIGHT) / jnp.log(jnp.clip(self.lambda_, 1e-30, 1 - 1e-7))
        return jnp.where(self.lambda_ == 1, 0, jnp.ceil(horizon)).astype(jnp.int32)

    def get_first_update(self) -> FirstUpdate:
        return FirstUpdate("set max_episode_steps below the budget", episode=1)

    def function(self, state: LambdaReturnState, task: RunContext) -> Parameters:
        return state.w

    def _replay(
        self, w: Parameters, episode: Episode, length: Index, task: RunContext, alpha: Scalar
    ) -> Parameters:
        """Make an episode's updates. With M the Monte Carlo return, Gₜ:ₜ₊ₙ = Mₜ + γⁿ·(v − M)ₜ₊ₙ."""
        rewards, discounts = _sum_to_end(episode, length)

        def update(t: Index, w: Parameters) -> Parameters:
            def get_value(t: Index) -> Scalar:
                x = task.encode(jax.tree.map(lambda rows: pick(rows, t), episode.observation))
                return task.basis.read_one(w, x, pick(episode.output, t))

            def get_return(t: Index) -> Scalar:
                return pick(rewards, t) + pick(discounts, t) * end_value

            def add_return(n: Index, carry: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
                target, discount, weight = carry
                discount, weight = (
                    discount * pick(episode.discount, t + n),
                    self.get_return_weight(n, weight),
                )
                correction = get_value(t + n) - get_return(t + n)
                return target + weight * discount * correction, discount, weight

            end_value, one = get_value(length), jnp.float32(1)
            last = jnp.minimum(self.get_horizon(), length - t - 1)
            target, *_ = lax.fori_loop(1, last + 1, add_return, (get_return(t), one, one))
            x, output = task.encode(select_rows(episode.observation, t)), episode.output[t]
            return task.basis.add(w, x, alpha * (target - get_value(t)), output)

        return lax.fori_loop(0, length, update, w)


# The order of the bases is that of the settings in labels: alpha, the policies, then lambda.
class LambdaReturn(
    OfflineReturn,
    Prediction[LambdaReturnState],
    Incremental[LambdaReturnState],
    name="lambda_return",
):
    """The off-line λ-return algorithm (section 12.1); at λ = 1, gradient Monte Carlo.

    When an episode ends it is replayed in order, w ← w + α·(G − v(Sₜ))·∇v, with each G computed
    from the weights as they change. G averages the n-step returns with weights (1 − λ)·λⁿ⁻¹, or
    with `compound`[n − 1] if that is given. `values_of` = "actions" learns action values.
    """

    values_of: Literal["states", "actions"] = "states"

    adds_only_features = True
    list_unused_settings = OfflineReturn.list_unused_settings
    control_alternative: ClassVar[str] = "lambda_return_control"

    def sample_next(
        self, w: Parameters, task: RunContext, step: Step
    ) -> tuple[WeightedVisit, Scalar | None]:
        return self.sample_visit(task, step), None

    def learns_state_values(self) -> bool:
        return self.values_of == "states"

    def count_outputs(self, env: Environment) -> int:
        return 1 if self.learns_state_values() else env.actions


class LambdaReturnControl(OfflineReturn, name="lambda_return_control"):
    """The off-line λ-return algorithm for action values: the forward view of Sarsa(λ).

    `behavior` acts on weights that are fixed during an episode. At its end, each step in order
    makes w ← w + α·(G − q(Sₜ, Aₜ))·∇q, with G as in `LambdaReturn` (section 12.7).
    """

    behavior: Policy = EpsilonGreedy()

    adds_only_features = True
    list_unused_settings = OfflineReturn.list_unused_settings

    def sample_next(
        self, w: Parameters, task: RunContext, step: Step
    ) -> tuple[WeightedVisit, Scalar | None]:
        x = task.encode(step.observation)
        probabilities = self.behavior.probabilities(task.basis.read(w, x), step)
        action, probability = step.sample_action(probabilities)
        return WeightedVisit(x, action, jnp.float32(1)), probability

    def get_evaluated_policy(self) -> Policy | None:
        return self.behavior if is_fixed(self.behavior) else None

    get_followed_policy = get_evaluated_policy


def _sum_to_end(episode: Episode, length: Index) -> tuple[Float[Array, " capacity"], ...]:
    """From each entry up to `length`: the return to the episode's end, and the end's discount."""

    def add_step(count: Index, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        rewards, discounts, reward, discount = carry
        t, gamma = length - count, episode.discount[length - count]
        rewards, discounts = rewards.at[t].set(reward), discounts.at[t].set(discount)
        return rewards, discounts, episode.reward[t] + gamma * reward, gamma * discount

    unset = lax.empty(episode.reward.shape, jnp.float32)
    return lax.fori_loop(0, length + 1, add_step, (unset, unset, jnp.float32(0), jnp.float32(1)))[
        :2
    ]
