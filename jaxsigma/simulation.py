"""The interaction loop: the only code that connects a learner to an environment."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsigma.backends.differentiation import use_forward_jacobian
from jaxsigma.backends.precision import call_in_float64
from jaxsigma.components.runtime import Pytree, convert_leaves
from jaxsigma.debugging import has_effects
from jaxsigma.envs import Environment
from jaxsigma.errors import create_unknown_name_error
from jaxsigma.faults import MAX_BUSY_ITERATIONS, NO_FAULT, Fault, check_decision, is_bounded
from jaxsigma.features.base import Features
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.learners.base import Learner
from jaxsigma.metrics.base import MetricContext
from jaxsigma.metrics.recorder import Measurements, Recorder, RecorderState
from jaxsigma.metrics.returns import Mean, ReturnAccumulator
from jaxsigma.normalization import Normalizer
from jaxsigma.numerics import normalize_sums
from jaxsigma.random import Noise, Seed
from jaxsigma.step import Clock, Decision, RunContext, Step, create_idle_step
from jaxsigma.stepper import Stepper, TimeStep
from jaxsigma.types import MAX_STEPS, Flag, Index, Integer, Number, Precision, Scalar, Tree
from jaxsigma.value_functions.bases import Basis
from jaxsigma.value_functions.factory import create_approximator, create_basis

#: Iterations between checks for the end of a run.
CHUNK_LENGTH = 128


class State(NamedTuple):
    """Everything that changes during one run."""

    stepper: Stepper
    learner: Tree
    normalizer: Normalizer
    action: Index
    clock: Clock
    #: The next iteration starts an episode.
    is_starting: Flag
    truncated: Index
    diverged: Flag
    fault: Fault
    is_done: Flag
    returns: ReturnAccumulator
    recorder: RecorderState | None
    #: The step count at the last checkpoint, and the iterations since it last changed.
    checked_steps: Index
    idle_iterations: Index

    @property
    def is_waiting(self) -> Flag:
        """Whether an episode's last step has been taken, and the learner is still busy."""
        return self.stepper.is_episode_done & ~self.is_starting

    def detect_stall(self, iteration_count: int) -> State:
        """Stop a run that has a fault, or takes no steps. Call this every `iteration_count`."""
        steps = self.clock.step
        idle_count = jnp.where(
            steps == self.checked_steps, self.idle_iterations + iteration_count, 0
        )
        fault = self.fault.add("stalled", idle_count > MAX_BUSY_ITERATIONS + steps, idle_count)
        fault = fault.add("too_long", steps > MAX_STEPS, steps)
        return self._replace(
            checked_steps=steps,
            idle_iterations=idle_count,
            fault=fault,
            is_done=self.is_done | fault.has_occurred,
        )

    def end_chunk(self) -> State:
        """Normalize the sums and detect a stall, after every `CHUNK_LENGTH` iterations."""
        stepper, returns, recorder = normalize_sums((self.stepper, self.returns, self.recorder))
        state = self._replace(stepper=stepper, returns=returns, recorder=recorder)
        return state.detect_stall(CHUNK_LENGTH)


class Record(NamedTuple):
    """The result of one run, as JAX arrays.

    Attributes:
        episodes: The episodes that ended.
        steps: The steps taken.
        truncated: The episodes that the time limit ended.
        diverged: Whether a TD error, which stops the run, or a final parameter was not finite or
            exceeded 10¹⁵.
        untrained: Whether the learner made no update, or None if it updates at every step.
        fault: Why the run was stopped early, such as for an invalid action.
        means: The sums behind `mean_return`, `final_return`, `mean_reward` and `final_reward`.
        measured: The metrics' `curves`, `scores` and `finals`, each a dictionary by name.
    """

    episodes: Index
    steps: Index
    truncated: Index
    diverged: Flag
    untrained: Flag | None
    fault: Fault
    means: dict[str, Mean]
    measured: Measurements

    @property
    def stalled(self) -> Flag:
        """Whether the run was stopped because its learner stayed busy."""
        return self.fault.stalled != NO_FAULT

    @property
    def mean_return(self) -> Scalar:
        return self.get_score("mean_return")

    @property
    def final_return(self) -> Scalar:
        return self.get_score("final_return")

    def get_score(self, name: str) -> Scalar:
        """Return a score such as "mean_return", or NaN if the run failed or made no update."""
        means = {key: total.value / jnp.float32(n) for key, (total, n) in self.means.items()}
        if name not in (scores := self.measured.scores | means):
            raise create_unknown_name_error("score", name, scores)
        is_untrained = False if self.untrained is None else self.untrained
        return jnp.where(
            self.diverged | self.fault.has_occurred | is_untrained, jnp.nan, scores[name]
        )


class Simulation(Pytree):
    """One variant of an experiment, as a pytree. `run` is pure: `jit` and `vmap` it freely."""

    env: Environment
    features: Features
    learner: Learner
    gamma: Number
    max_episode_steps: int
    recorder: Recorder
    precision: Precision = "float32"
    #: No episode can end, so runs have no return.
    is_endless: bool = False

    def run(self, seed: Seed = 0, run: Integer = 0) -> Record:
        """Simulate one run to the end of its budget.

        `jax.grad` differentiates the record by the learner's numbers, at a cost that is
        proportional to how many of them vary.

        Args:
            seed: An integer, or a JAX random key.
            run: The run's number.
        """
        with use_default_settings():
            return _simulate(self, Noise.of(seed, run))

    def convert_to_arrays(self) -> Simulation:
        return jax.tree.map(jnp.asarray, convert_leaves(self))

    def generalize(self) -> Simulation:
        """Return the form whose program other variants can share; see `Learner.generalize`."""
        return self.replace(learner=self.learner.generalize(self.env))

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
        basis = create_basis(self.env, self.features, noise, needs_weights)
        return self.replace(learner=self.learner.sample_constants(noise)).wrap_basis(basis)

    def wrap_basis(self, basis: Basis | None) -> RunContext:
        approximator = create_approximator(self.env, basis, self.learner.network)
        return RunContext(self.env, approximator, jnp.float32(self.gamma))

    def start(self, task: RunContext, noise: Noise) -> State:
        """Return the state before the first episode."""
        zero, false = jnp.int32(0), jnp.bool_(False)
        stepper, clock = Stepper.create(self.env, noise), Clock(zero, zero)
        step = create_idle_step(self.env, self.env.observe(stepper.env_state), noise, clock)
        state = State(
            stepper=stepper,
            learner=self.learner.init(task, step),
            normalizer=self.learner.create_normalizer(task),
            action=zero,
            clock=clock,
            is_starting=~false,
            truncated=zero,
            diverged=false,
            fault=Fault.create(),
            is_done=false,
            returns=ReturnAccumulator.create(),
            recorder=None,
            checked_steps=zero,
            idle_iterations=zero,
        )
        if not self.recorder.metrics:
            return state

        def create_example() -> MetricContext:
            decision = self.learner.step(state.learner, task, step)[1]
            check_decision(self.learner.name, decision)
            return self._create_metric_context(state, task, step, decision)

        metrics = self.recorder.metrics.items()
        prepared = {name: metric.prepare(task, self.features, noise) for name, metric in metrics}
        return state._replace(recorder=self.recorder.start(create_example, prepared))

    def advance(self, state: State, task: RunContext) -> tuple[State, MetricContext]:
        """Run one iteration: start an episode, take a step, or wait while the learner is busy."""
        return self.learn(task, *self.step_environment(state, task))

    def step_environment(self, state: State, task: RunContext) -> tuple[State, Step, TimeStep]:
        """Run the environment's half of an iteration."""
        env, first = self.env, state.is_starting & ~state.is_done
        stepper, time_step = state.stepper.advance(
            env, state.action, self.max_episode_steps, ~state.is_done
        )
        stepper = stepper.start_episode(env, first, is_first=state.clock.step == 0)
        time_step, observation = time_step._replace(first=first), env.observe(stepper.env_state)
        step = time_step.create_step(env, observation, task.gamma, stepper.noise, state.clock)
        return state._replace(stepper=stepper), step, time_step

    def learn(
        self, task: RunContext, state: State, step: Step, time_step: TimeStep
    ) -> tuple[State, MetricContext]:
        """Run the learner's half of an iteration, and record it."""
        normalizer = state.normalizer.add_step(task, step)
        task = normalizer.adapt_context(task)
        learner, decision = self.learner.step(state.learner, task, normalizer.adapt_step(step))
        check_decision(self.learner.name, decision)
        action = jnp.asarray(decision.action, jnp.int32)
        diverged = state.diverged | (step.moved & ~is_bounded(decision.td_error))

        is_complete = ~(state.is_done | step.first | diverged | self.learner.busy(learner))
        has_ended = state.stepper.is_episode_done & is_complete
        clock = Clock(state.clock.episode + has_ended, state.clock.step + step.moved)
        unit, budget = self.recorder.unit, self.recorder.budget
        elapsed, has_advanced = (
            clock.get_elapsed(unit),
            has_ended if unit == "episode" else is_complete,
        )
        is_done = state.is_done | diverged | (has_advanced & (elapsed == budget))
        fault, needs_no_action = state.fault, state.stepper.is_episode_done | diverged
        if not self.learner.has_valid_actions(self.env):
            fault = fault.check_step(self.env, step, action, needs_no_action)

        context = self._create_metric_context(state._replace(learner=learner), task, step, decision)
        return state._replace(
            learner=learner,
            normalizer=normalizer,
            action=action,
            clock=clock,
            is_starting=has_ended,
            truncated=state.truncated + (time_step.truncated & ~diverged),
            diverged=diverged,
            fault=fault,
            is_done=is_done,
            returns=state.returns.add_step(step, state.stepper.episode, unit, budget),
            recorder=state.recorder
            and self.recorder.record(state.recorder, context, has_ended, elapsed, has_advanced),
        ), context

    def finish(self, state: State, task: RunContext) -> Record:
        """Return the record of a run that is done."""
        stepper, clock, task = state.stepper, state.clock, state.normalizer.adapt_context(task)
        step = create_idle_step(self.env, self.env.observe(stepper.env_state), stepper.noise, clock)
        context = self._create_metric_context(state, task, step, Decision(state.action))
        unit, budget, first_update = (
            self.recorder.unit,
            self.recorder.budget,
            self.learner.get_first_update(),
        )
        return Record(
            episodes=clock.episode,
            steps=clock.step,
            truncated=state.truncated,
            diverged=self.detect_divergence(state, task).diverged,
            untrained=first_update and jnp.logical_not(first_update.is_reached(clock)),
            fault=state.fault,
            means=state.returns.get_means(clock, stepper, unit, budget),
            measured=self.recorder.summarize(state.recorder, context),
        )

    def detect_divergence(self, state: State, task: RunContext) -> State:
        """Stop a run whose parameters are out of bounds, which no TD error need have shown."""
        task = state.normalizer.adapt_context(task)
        x = task.encode(self.env.observe(state.stepper.env_state))
        is_valid = is_bounded(self.learner.function(state.learner, task))
        is_valid &= ~jnp.isnan(self.learner.get_preferences(state.learner, task, x)).any()
        return state._replace(
            diverged=state.diverged | ~is_valid, is_done=state.is_done | ~is_valid
        )

    def _create_metric_context(
        self, state: State, task: RunContext, step: Step, decision: Decision
    ) -> MetricContext:
        return MetricContext(
            task=task,
            learner=self.learner,
            state=state.learner,
            step=step,
            decision=decision,
            episode=state.stepper.episode,
            env_state=state.stepper.env_state,
            action=state.action,
        )


@use_forward_jacobian
def _simulate(simulation: Simulation, noise: Noise) -> Record:
    def run(arguments: tuple[Simulation, Noise]) -> Record:
        simulation, noise = arguments[0].convert_to_arrays(), arguments[1]
        task = simulation.create_context(noise)
        start, advance = (
            simulation.start(task, noise),
            jax.jit(lambda s: simulation.advance(s, task)[0]),
        )

        def take_step(state: State, _: None) -> tuple[State, None]:
            if has_effects(advance, state):  # an idle iteration after the run's end would print
                return lax.cond(state.is_done, lambda s: s, advance, state), None
            return advance(state), None

        def advance_chunk(state: State) -> State:
            return lax.scan(take_step, state, length=CHUNK_LENGTH)[0].end_chunk()

        return simulation.finish(lax.while_loop(lambda s: ~s.is_done, advance_chunk, start), task)

    # Widening discards custom derivatives, so it must happen inside the decorator.
    is_wide = simulation.precision == "float64"
    return call_in_float64(run, (simulation, noise)) if is_wide else run((simulation, noise))


def stack(simulations: list[Simulation]) -> Simulation:
    """Stack simulations that differ only in their numbers, schedules and backups.

    Returns:
        One simulation whose leaves have a leading axis, to `vmap` over.
    """
    common = {
        "precision": max(simulation.precision for simulation in simulations),
        "is_endless": all(simulation.is_endless for simulation in simulations),
    }
    aligned = [convert_leaves(each.generalize().replace(**common)) for each in simulations]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *aligned)
