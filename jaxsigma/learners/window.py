"""What n-step methods share: the window of updates whose returns are incomplete."""

import abc
from typing import Annotated, Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from annotated_types import Interval
from jax import Array
from jaxtyping import Float, Int

from jaxsigma.components.fields import derived
from jaxsigma.learners.base import FirstUpdate, Setup
from jaxsigma.learners.semi_gradient import SemiGradient
from jaxsigma.numerics import create_rows, select_rows
from jaxsigma.schedules import ScheduleState
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.targets import ReturnTerm
from jaxsigma.types import Flag, Index, Integer, Number, Observation, Scalar, Size
from jaxsigma.value_functions.base import Parameters, TDUpdate, ValueFunction

#: A window has one of these sizes, so that most changes of n reuse the compiled program.
CAPACITIES = (4, 8, 64, 256, 1024)


#: A new update's initial importance ratio, and the factor on the older ones'; None if on-policy.
type Ratios = tuple[Number, Number] | None

WindowLength = Annotated[int, Interval(ge=1, le=CAPACITIES[-1])]


def choose_capacity(n: Integer | None) -> int:
    """Return the smallest capacity that holds `n` entries, or the largest if `n` is traced."""
    return min(c for c in CAPACITIES if c >= n) if isinstance(n, int) else CAPACITIES[-1]


class Window(NamedTuple):
    """A ring buffer of the last n state-action pairs, each with its return so far."""

    observation: Observation
    action: Int[Array, " capacity"]
    returns: Float[Array, " capacity"]
    #: The weight that the next TD error has in each return.
    weight: Float[Array, " capacity"]
    ratio: Float[Array, " capacity"] | None
    added_count: Index
    removed_count: Index


class NStepState(NamedTuple):
    q: ValueFunction
    window: Window
    #: The previous time step: its observation, its action, and its term of the return.
    observation: Observation
    action: Index
    term: ReturnTerm
    is_episode_done: Flag
    schedule: ScheduleState | None


class NStep(SemiGradient[NStepState]):
    """w ← w + α·ratio·(G − Q(Sₜ, Aₜ))·∇Q, made n steps later with the weights of that time.

    An episode's last n − 1 updates are made, one by one, before the next episode starts.
    """

    n: WindowLength = 4
    capacity: Size = derived(CAPACITIES[-1])

    has_only_weights = True

    @abc.abstractmethod
    def compute_term(
        self, state: NStepState, task: RunContext, step: Step
    ) -> tuple[ReturnTerm, Decision, ScheduleState | None]:
        """Draw the next action, and return this transition's term of every incomplete return."""

    def get_ratios(self, previous: ReturnTerm, current: ReturnTerm) -> Ratios:
        """Return the importance ratios of this transition."""
        return None

    def init(self, task: RunContext, step: Step) -> NStepState:
        zero, one, ones = jnp.int32(0), jnp.float32(1), jnp.ones(self.capacity)
        observations = create_rows(step.observation, self.capacity)
        term, actions = ReturnTerm(one, one, one, one), jnp.zeros(self.capacity, jnp.int32)
        ratio = ones if self.get_ratios(term, term) else None
        window = Window(observations, actions, ones, ones, ratio, zero, zero)
        q = self.create_value_function(task, self.create_parameters(task, step.noise))
        return NStepState(q, window, step.observation, zero, term, jnp.bool_(False), None)

    def step(self, state: NStepState, task: RunContext, step: Step) -> tuple[NStepState, Decision]:
        term, decision, schedule = self.compute_term(state, task, step)
        term = ReturnTerm(*map(jnp.float32, term))
        delta = step.error(term.target, state.term.bootstrap)
        window = self._extend_window(state, step, term, delta)

        is_done = step.last | (state.is_episode_done & ~step.first)
        is_due = window.added_count - window.removed_count >= jnp.where(is_done, 1, self.n)
        oldest = window.removed_count & (self.capacity - 1)
        x = task.encode(select_rows(window.observation, oldest))
        output = 0 if self.predicts else window.action[oldest]
        ratio = 1.0 if window.ratio is None else window.ratio[oldest]
        error = window.returns[oldest] - state.q.predict_one(task.basis, x, output)
        error, alpha = jnp.where(is_due, error, 0), self.step_size(step)
        update = TDUpdate(x, output, error, alpha, is_due, weight=ratio)
        info, q = self.measure_loss(task, state.q, update), state.q.update(task.basis, update)
        window = window._replace(removed_count=window.removed_count + is_due)
        state = NStepState(q, window, step.observation, decision.action, term, is_done, schedule)
        return state, decision._replace(td_error=delta, info=info)

    def _extend_window(
        self, state: NStepState, step: Step, term: ReturnTerm, delta: Scalar
    ) -> Window:
        """Add δ to every return, and start the return of the previous state and action."""
        old, continuation = state.window, step.discount * term.continuation
        ratio: Any = old.ratio
        first_ratio = None
        if ratios := self.get_ratios(state.term, term):
            ratio, first_ratio = ratio * jnp.where(step.moved, ratios[1], 1), ratios[0]
        returns = old.returns + old.weight * delta
        columns = (old.observation, old.action, returns, old.weight * continuation, ratio)
        newest = (state.observation, state.action, term.target, continuation, first_ratio)
        # Without a transition, this writes to an unused entry.
        index = old.added_count & (self.capacity - 1)
        columns = jax.tree.map(lambda column, value: column.at[index].set(value), columns, newest)
        return Window._make([*columns, old.added_count + step.moved, old.removed_count])

    def busy(self, state: NStepState) -> Flag:
        return state.is_episode_done & (state.window.added_count > state.window.removed_count)

    def get_first_update(self) -> FirstUpdate:
        return FirstUpdate("lower n", step=self.n, episode=1)

    def function(self, state: NStepState, task: RunContext) -> Parameters:
        return state.q.w

    def bind(self, setup: Setup) -> Self:
        return super().bind(setup).to_runtime(capacity=choose_capacity(self.n))
