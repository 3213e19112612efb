"""The interaction loop: the only code that connects a learner to an environment."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsigma.backends.differentiation import use_forward_jacobian
from jaxsigma.backends.precision import call_in_float64
from jaxsigma.components.runtime import Pytree, convert_leaves
from jaxsigma.envs import Environment
from jaxsigma.errors import create_unknown_name_error
from jaxsigma.features.base import Features
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.learners.base import Learner
from jaxsigma.metrics.base import MetricContext
from jaxsigma.metrics.recorder import Measurements, Recorder, RecorderState
from jaxsigma.metrics.returns import Episode, Mean, ReturnAccumulator
from jaxsigma.normalization import Normalizer
from jaxsigma.numerics import normalize_sums, select
from jaxsigma.random import Noise
from jaxsigma.step import Clock, Decision, RunContext, Step, create_idle_step
from jaxsigma.types import Flag, Index, Precision, Scalar, Tree
from jaxsigma.value_functions.bases import Basis
from jaxsigma.value_functions.factory import create_approximator, create_basis

#: A TD error larger than this means that the run has diverged.
MAX_TD_ERROR = 1e15
MAX_STEPS = 10**9
#: Iterations between checks for the end of a run.
CHUNK_LENGTH = 128
#: A learner may stay busy for this many iterations in a row, plus one for each step so far.
MAX_BUSY_ITERATIONS = 2**17


class State(NamedTuple):
    """Everything that changes during one run."""

    env: Tree
    learner: Tree
    normalizer: Normalizer
    action: Index
    noise: Noise
    clock: Clock
    episode: Episode
    #: The next iteration starts an episode.
    is_starting: Flag
    #: This episode's last step has been taken.
    is_episode_done: Flag
    truncated: Index
    diverged: Flag
    is_done: Flag
    returns: ReturnAccumulator
    recorder: RecorderState
    #: The step count at the end of the last chunk, and the iterations since it last changed.
    checked_steps: Index
    idle_iterations: Index

    @property
    def is_stalled(self) -> Flag:
        return self.idle_iterations > MAX_BUSY_ITERATIONS + self.clock.step

    def end_chunk(self) -> State:
        """Normalize the sums and detect a stalled run, after every `CHUNK_LENGTH` iterations."""
        episode, returns, recorder = normalize_sums((self.episode, self.returns, self.recorder))
        is_idle = self.clock.step == self.checked_steps
        state = self._replace(
            episode=episode,
            returns=returns,
            recorder=recorder,
            checked_steps=self.clock.step,
            idle_iterations=jnp.where(is_idle, self.idle_iterations + CHUNK_LENGTH, 0),
        )
        return state._replace(
            is_done=self.is_done | state.is_stalled | (self.clock.step > MAX_STEPS)
        )


class Record(NamedTuple):
    """The result of one run, as JAX arrays.

    Attributes:
        episodes: The episodes that ended.
        steps: The steps taken.
        truncated: The episodes that the time limit ended.
        diverged: Whether a TD error was not finite or exceeded 10¹⁵, which stopped the run.
        stalled: Whether the run was stopped because its learner stayed busy.
        means: The sums behind `mean_return`, `final_return`, `mean_reward` and `final_reward`.
        measured: The metrics' `curves`, `scores` and `finals`, each a dictionary by name.
    """

    episodes: Index
    steps: Index
    truncated: Index
    diverged: Flag
    stalled: Flag
    means: dict[str, Mean]
    measured: Measurements

    @property
    def mean_return(self) -> Scalar:
        return self.get_score("mean_return")

    @property
    def final_return(self) -> Scalar:
        return self.get_score("final_return")

    def get_score(self, name: str) -> Scalar:
        """Return a score such as "mean_return" or "final_error", or NaN if the run stopped."""
        if name in self.means:
            total, count = self.means[name]
            score = total.value / jnp.float32(count)
        elif (score := self.measured.scores.get(name)) is None:  # type: ignore[assignment]
            raise create_unknown_name_error("score", name, [*self.means, *self.measured.scores])
        return jnp.where(self.diverged | self.stalled, jnp.nan, score)


class Simulation(Pytree):
    """One variant of an experiment, as a pytree. `run` is pure: `jit` and `vmap` it freely."""

    env: Environment
    features: Features
    learner: Learner
    gamma: float
    max_episode_steps: int
    recorder: Recorder
    precision: Precision = "float32"
    #: No episode can end, so runs have no return.
    is_endless: bool = False

    def run(self, seed: Any = 0, run: Any = 0) -> Record:
        """Simulate one run to the end of its budget.

        `jax.grad` differentiates the record by the learner's numbers, at a cost that is
        proportional to how many of them vary.

        Args:
            seed: An integer, or a JAX random key.
            run: The run's number.
        """
        with use_default_settings():
            return _simulate(self, Noise.of(seed, run))

    def run_to_end(self, task: RunContext, noise: Noise) -> State:
        """Return a run's final state."""

        def take_step(state: State, _: None) -> tuple[State, None]:
            return self.advance(state, task)[0], None

        def advance_chunk(state: State) -> State:
            return lax.scan(take_step, state, length=CHUNK_LENGTH)[0].end_chunk()

        return lax.while_loop(lambda state: ~state.is_done, advance_chunk, self.start(task, noise))

    def convert_to_arrays(self) -> Simulation:
        return jax.tree.map(jnp.asarray, convert_leaves(self))

    @property
    def needs_weights(self) -> bool:
        """Whether anything rules out Gram form."""
        learner, metrics = self.learner, self.recorder.metrics.values()
        return (
            learner.needs_weights
            or not learner.allows_compact_storage()
            or np.ndim(learner.initial_weights) > 0
            or any(metric.needs_weights for metric in metrics)
        )

    def create_context(self, noise: Noise, needs_weights: bool = False) -> RunContext:
        """Create the fixed parts of the run that starts with `noise`."""
        needs_weights = needs_weights or self.needs_weights
        return self.wrap_basis(create_basis(self.env, self.features, noise, needs_weights))

    def wrap_basis(self, basis: Basis | None) -> RunContext:
        approximator = create_approximator(self.env, basis, self.learner.network)
        return RunContext(self.env, approximator, jnp.float32(self.gamma))

    def start(self, task: RunContext, noise: Noise) -> State:
        """Return the state before the first episode."""
        zero, false = jnp.int32(0), jnp.bool_(False)
        env, clock = self.env.reset(noise), Clock(zero, zero)
        step = create_idle_step(self.env, self.env.observe(env), noise, clock)
        learner, episode = self.learner.init(task, step), Episode.create(zero)
        shapes = jax.eval_shape(lambda: self.learner.step(learner, task, step)[1])
        decision = jax.tree.map(lambda shape: jnp.zeros((), shape.dtype), shapes)
        metrics = self.recorder.metrics.items()
        prepared = {name: metric.prepare(task, self.features, noise) for name, metric in metrics}
        now = MetricContext(task, self.learner, learner, step, decision, episode)
        return State(
            *(env, learner, self.learner.create_normalizer(task), zero, noise, clock, episode),
            is_starting=~false,
            is_episode_done=false,
            truncated=zero,
            diverged=false,
            is_done=false,
            returns=ReturnAccumulator.create(),
            recorder=self.recorder.start(now, prepared),
            checked_steps=zero,
            idle_iterations=zero,
        )

    def learn(
        self, learner: Tree, normalizer: Normalizer, task: RunContext, step: Step
    ) -> tuple[Tree, Normalizer, Decision]:
        """Normalize an arrival, and pass it to the learner, whose state is `learner`."""
        normalizer = normalizer.add_step(task, step)
        task, step = normalizer.adapt_context(task), normalizer.adapt_step(step)
        learner, decision = self.learner.step(learner, task, step)
        return learner, normalizer, decision

    def advance(self, state: State, task: RunContext) -> tuple[State, MetricContext]:
        """Run one iteration: start an episode, take a step, or wait while the learner is busy."""
        env, step, is_truncated = self._arrive(state, task)
        learner, normalizer, decision = self.learn(state.learner, state.normalizer, task, step)
        action = jnp.asarray(decision.action, jnp.int32)
        episode = state.episode.add_step(step, action)

        error = 0.0 if decision.td_error is None else jnp.abs(decision.td_error)
        diverged = state.diverged | (step.moved & ~jnp.less_equal(error, MAX_TD_ERROR))
        is_episode_done = step.last | (state.is_episode_done & ~step.first)
        is_complete = ~(state.is_done | step.first | diverged | self.learner.busy(learner))
        has_ended = is_episode_done & is_complete
        clock = Clock(state.clock.episode + has_ended, state.clock.step + step.moved)

        unit, budget = self.recorder.unit, self.recorder.budget
        task = normalizer.adapt_context(task)
        now = MetricContext(task, self.learner, learner, step, decision, episode)
        elapsed, has_advanced = (
            clock.get_elapsed(unit),
            has_ended if unit == "episode" else is_complete,
        )
        return state._replace(
            env=env,
            learner=learner,
            normalizer=normalizer,
            action=action,
            noise=step.noise,
            clock=clock,
            episode=episode,
            is_starting=has_ended,
            is_episode_done=is_episode_done,
            truncated=state.truncated + (is_truncated & ~diverged),
            diverged=diverged,
            is_done=state.is_done | diverged | (has_advanced & (elapsed == budget)),
            returns=state.returns.add_step(step, episode, unit, budget),
            recorder=self.recorder.record(state.recorder, now, has_ended, elapsed, has_advanced),
        ), now

    def _arrive(self, state: State, task: RunContext) -> tuple[Tree, Step, Flag]:
        """Return the environment's state, the learner's step, and whether it is truncated."""
        noise = state.noise.advance()
        first = state.is_starting & ~state.is_done
        moved = ~(state.is_starting | state.is_episode_done | state.is_done)
        outcome = self.env.step(state.env, state.action, noise)
        env = select(moved, outcome.state, state.env)

        def reset() -> Tree:
            return jax.tree.map(jnp.full_like, env, self.env.reset(noise))

        env = lax.cond(first, reset, lambda: env)
        terminal = jnp.asarray(outcome.terminal, bool)
        continues = moved & ~terminal
        is_truncated = continues & (state.episode.length + 1 >= self.max_episode_steps)
        step = create_idle_step(self.env, self.env.observe(env), noise, state.clock)._replace(
            reward=jnp.where(moved, jnp.float32(outcome.reward), 0),
            discount=jnp.where(continues, task.gamma, 0),
            first=first,
            moved=moved,
            last=(moved & terminal) | is_truncated,
        )
        return env, step, is_truncated

    def finish(self, state: State, task: RunContext) -> Record:
        """Return the record of a run that is done."""
        step = create_idle_step(self.env, self.env.observe(state.env), state.noise, state.clock)
        task, decision = state.normalizer.adapt_context(task), Decision(state.action)
        now = MetricContext(task, self.learner, state.learner, step, decision, state.episode)
        (episodes, steps), unit, budget = state.clock, self.recorder.unit, self.recorder.budget
        is_unfinished = ~state.is_episode_done
        means = state.returns.get_means(state.clock, state.episode, is_unfinished, unit, budget)
        measured = self.recorder.summarize(state.recorder, now)
        return Record(
            episodes, steps, state.truncated, state.diverged, state.is_stalled, means, measured
        )


@use_forward_jacobian
def _simulate(simulation: Simulation, noise: Noise) -> Record:
    def run(arguments: tuple[Simulation, Noise]) -> Record:
        simulation, noise = arguments[0].convert_to_arrays(), arguments[1]
        task = simulation.create_context(noise)
        return simulation.finish(simulation.run_to_end(task, noise), task)

    # Widening discards custom derivatives, so it must happen inside the decorator.
    is_wide = simulation.precision == "float64"
    return call_in_float64(run, (simulation, noise)) if is_wide else run((simulation, noise))


def stack(simulations: list[Simulation]) -> Simulation:
    """Stack simulations that differ only in their numbers, schedules and backups.

    Returns:
        One simulation whose leaves have a leading axis, to `vmap` over.
    """
    precision = max(simulation.precision for simulation in simulations)
    is_endless = all(simulation.is_endless for simulation in simulations)
    aligned = [each.replace(precision=precision, is_endless=is_endless) for each in simulations]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *map(convert_leaves, aligned))
