"""One learner and its state."""

import warnings
from collections.abc import Callable
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxsigma.agent import inputs, learning, prediction
from jaxsigma.agent.compilation import Caller, pad_rows, trim_rows
from jaxsigma.agent.episodes import MAX_ROW_COUNT, tabulate_episodes
from jaxsigma.agent.inputs import NO_ACTION, TimeSteps, convert_time_step
from jaxsigma.agent.logs import Log, check_behavior, convert_log
from jaxsigma.agent.preparation import Choice, create_single_experiment
from jaxsigma.agent.restoration import restore_run, select_lasting_state
from jaxsigma.config.specification import Specification
from jaxsigma.config.variant import Variant, get_evaluation_limit
from jaxsigma.debugging import is_jit_disabled
from jaxsigma.envs import Environment, get_state_count
from jaxsigma.errors import DivergenceWarning, InputError, validate_integer
from jaxsigma.execution.programs import Backend
from jaxsigma.faults import MAX_MAGNITUDE
from jaxsigma.features import Features
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.learners import Learner
from jaxsigma.metrics.evaluation import has_greedy_policy
from jaxsigma.metrics.recorder import Recorder
from jaxsigma.policies import is_fixed
from jaxsigma.random import Noise, Seed
from jaxsigma.results import Results
from jaxsigma.simulation import Simulation, State
from jaxsigma.step import Clock, Decision, RunContext
from jaxsigma.types import MAX_STEPS, Tree
from jaxsigma.value_functions.bases import Gram

MAX_SEED = 2**63 - 1
#: XLA's CPU backend runs a loop about ten times slower once its arrays are much longer than this.
MAX_XLA_ROW_COUNT = 1024
#: In Gram form, singular values of Φ below this fraction of the largest are lost to rounding.
RANK_TOLERANCE = 1e-6
_NO_RECORDER = Recorder(metrics={}, unit="step", budget=2 * MAX_STEPS, every=2 * MAX_STEPS)


class Agent:
    """One learner and its state. It learns from given transitions, or by acting in its task.

    Args:
        learner: A learner, its name, or a table of settings.
        env: The task. Given transitions use only its states and actions, not its dynamics.
        features: The features. The default is the task's.
        seed: Determines random features, initial parameters and actions, as for a sweep's run 0.
        **settings: Other arguments of `Experiment`: `gamma`, `max_episode_steps` or `precision`.

    Attributes:
        env: The task.
        features: The features.

    Raises:
        InputError: If a setting is invalid, or is an axis.
    """

    _state: State
    #: The source of the unfinished episode: `start`, `train`, or a stored run.
    _open_episode: Literal["given", "simulated", "stored"] | None = None
    #: The steps of the latest episode that was given.
    _given_length = 0

    def __init__(
        self,
        learner: Learner | Choice,
        env: object,
        features: Features | Choice | None = None,
        seed: Seed = 0,
        **settings: object,
    ) -> None:
        experiment = create_single_experiment(learner, env, features, episodes=1, **settings)
        # Binding the error metric checks the policies, but traces them.
        (simulation,) = experiment.bind_variants(
            experiment.variants, None if is_jit_disabled() else ()
        )
        self._initialize(experiment.variants[0], simulation, seed, run=0, needs_weights=True)

    @classmethod
    @use_default_settings()
    def from_results(
        cls, results: Results, label: str, run: int = 0, *, experiment: Specification | None = None
    ) -> Self:
        """Create the agent that a stored run ended with.

        Recorded `weights` are used if they are the learner's whole state. Otherwise the run is
        repeated on the backend that produced it, and checked against its stored scores.

        Args:
            results: The results of a sweep.
            label: The variant.
            run: An index along the dimension `run`.
            experiment: The experiment that produced `results`. It is needed only if that has a
                Python network, an optax optimizer, or a class without a registered name.

        Raises:
            InputError: If the variant or run is unknown, a class is not imported or has changed,
                another version produced a run that must be repeated, or that has other scores.

        Warns:
            DivergenceWarning: If the run diverged.
        """
        variant, simulation, seed, number, stored, leaves = restore_run(
            results, label, run, experiment
        )
        if stored.diverged:
            warnings.warn(f"run {run} of {label} diverged", DivergenceWarning, stacklevel=3)
        agent = cls.__new__(cls)
        agent._initialize(variant, simulation, seed, number, simulation.needs_weights)
        state = agent._state
        if leaves is not None:
            structure = jax.tree.structure(
                select_lasting_state(state, agent.env.has_persistent_state)
            )
            learner, normalizer, env_state = jax.tree.unflatten(
                structure, agent._caller.put_on_device(leaves)
            )
            stepper = (
                state.stepper if env_state is None else state.stepper._replace(env_state=env_state)
            )
            state = state._replace(learner=learner, normalizer=normalizer, stepper=stepper)
            agent._open_episode = "stored"
        clock = Clock(jnp.int32(stored.episodes.item()), jnp.int32(stored.steps.item()))
        # Further learning must not reuse the stored run's random numbers.
        stepper = state.stepper._replace(noise=state.stepper.noise.fold_in(clock.step))
        agent._state = state._replace(clock=clock, stepper=stepper)
        return agent

    @property
    def state(self) -> Tree:
        """The learner's state, as its `step` method returns it."""
        return self._caller.put_on_device(self._state.learner)

    @state.setter
    def state(self, state: Tree) -> None:
        self._state = self._state._replace(learner=state)

    @property
    def clock(self) -> Clock:
        """The numbers of episodes ended and of steps taken, as `episode` and `step`."""
        return jax.tree.map(int, self._state.clock)

    @property
    def values(self) -> Float[np.ndarray, "states outputs"]:
        """A finite task's values: [states, actions], or [states, 1] for state values."""
        return self.predict_values(np.arange(get_state_count(self.env, "a table of values")))

    @property
    def weights(self) -> Float[np.ndarray, "outputs features"]:
        """[actions, features], or [1, features] for state values; a network's are in one row."""
        if not isinstance(self._task.basis, Gram):
            return np.array(self._call(prediction.compute_weights))
        # Gram form stores Φw. Every update adds rows of Φ, so w − w₀ is the least-norm solution.
        matrix = np.asarray(self._caller.call(_compute_matrix, self._run_noise), float)
        initial, values = float(self._simulation.learner.initial_weights), self.values
        change = np.linalg.lstsq(matrix, values - initial * matrix.sum(1)[:, None], RANK_TOLERANCE)
        return (initial + change[0].T).astype(values.dtype)

    @property
    def trace(self) -> Float[np.ndarray, "outputs features"]:
        """The eligibility trace after the last transition, in the shape of `weights`."""
        if isinstance(self._task.basis, Gram):
            raise InputError('this run was stored without weights: add "weights" to record')
        if (trace := self._call(prediction.compute_trace)) is None:
            name = self._simulation.learner.name
            raise InputError(f"{name} keeps no eligibility trace: use a learner with lambda > 0")
        return np.array(trace)

    def predict_values(self, observations: Tree) -> Float[np.ndarray, "rows outputs"]:
        """Compute the learned values.

        Args:
            observations: Observations as the task returns them, with a leading axis of rows in
                each array: state indices [rows], or vectors [rows, dimensions].

        Returns:
            The values [rows, actions], or [rows, 1] for a learner of state values.

        Raises:
            InputError: If `observations` has the wrong shape, or an invalid entry.
        """
        return self._predict(prediction.compute_values, observations)

    def predict_policy(
        self, observations: Tree, greedy: bool = True
    ) -> Float[np.ndarray, "rows actions"]:
        """Compute each action's probability.

        Args:
            observations: As in `predict_values`.
            greedy: If true, the best available actions share the probability; an actor-critic's
                actor ranks them. If false, the policy is the one that acts during learning.

        Returns:
            The probabilities [rows, actions].

        Raises:
            InputError: If `observations` is invalid, or the learner lacks the requested policy.
        """
        policy = self._predict(prediction.compute_policy, observations, self._get_sampler(greedy))
        if not greedy and np.isnan(policy).all():
            raise InputError(
                f"{self._simulation.learner.name} reports no action probabilities: return the one"
                " from `step.sample_action` as `Decision.probability`"
            )
        return policy

    @use_default_settings()
    def run_episodes(
        self, count: int, greedy: bool = True, *, max_steps: int | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """Run episodes in the task. Nothing is learned, and the agent's state is unchanged.

        Args:
            count: The number of episodes.
            greedy: The policy, as in `predict_policy`.
            max_steps: The limit on an episode's length. The default is the experiment's time
                limit, or 10,000 if it has none.
            seed: With the episode's index, determines its random numbers.

        Returns:
            A row for each step, with the columns `episode`, `step`, `observation`, `action`,
            `probability`, `reward`, `next_observation`, `terminal` and `truncated`. An array has a
            column for each entry: `observation_0`, `observation_1` and so on.

        Raises:
            InputError: If a number is out of range, or the learner has no greedy policy.
        """
        if max_steps is None:
            max_steps = get_evaluation_limit(int(self._simulation.max_episode_steps))
        return tabulate_episodes(
            self._caller,
            self._task,
            self._state,
            self._get_sampler(greedy),
            noise=Noise.of(validate_integer("seed", seed, 0, MAX_SEED)),
            count=validate_integer("count", count, 1, MAX_ROW_COUNT),
            max_steps=validate_integer("max_steps", max_steps, 1, MAX_STEPS),
        )

    def train(self, *, episodes: int | None = None, steps: int | None = None) -> None:
        """Learn by acting in the task. A later call continues an unfinished episode.

        Args:
            episodes: The number of episodes to end.
            steps: The number of steps to take. With both limits, the first to be reached applies.

        Raises:
            InputError: If neither limit is given, an episode from `start` is unfinished, or the
                learner chooses an invalid action.

        Warns:
            DivergenceWarning: If a TD error is not finite or exceeds 10¹⁵, which stops learning,
                or if the learner has not yet made an update.
        """
        if episodes is None and steps is None:
            raise InputError("train needs episodes or steps")
        limits = [
            MAX_STEPS if count is None else validate_integer(name, count, 1, MAX_STEPS)
            for name, count in (("episodes", episodes), ("steps", steps))
        ]
        if self._open_episode != "simulated":
            self._close_episode()
        end = Clock(*np.minimum(np.add(self.clock, limits), MAX_STEPS).astype(np.int32))
        state = self._call(learning.learn_in_task, end, backend="llvm")
        state.fault.raise_error(self._env, self._simulation.learner.name)
        self._state = state
        self._open_episode = None if self._state.stepper.is_episode_done else "simulated"
        if self._state.diverged:
            message = f"learning diverged, and stopped at step {self.clock.step:,}"
            warnings.warn(message, DivergenceWarning, stacklevel=2)
        elif reason := self._describe_missing_update(self.clock):
            warnings.warn(reason, DivergenceWarning, stacklevel=2)

    def start(self, observation: Any, action: Any = None, *, probability: Any = None) -> Decision:
        """Start an episode whose transitions you will give to `observe`.

        Args:
            observation: An observation as the task returns it, such as a state's index.
            action: The action taken there. By default, the learner chooses it.
            probability: The probability that your behavior policy gave `action`, for importance
                ratios. The default is that of the learner's own behavior policy.

        Returns:
            The learner's decision, with Python numbers.

        Raises:
            InputError: If an argument is invalid, or the previous episode is unfinished.
        """
        row = convert_time_step(self._env, observation, action, probability, first=True)
        self._close_episode()
        return jax.tree.map(np.ndarray.item, self._feed(row))

    def observe(
        self,
        reward: Any,
        observation: Any,
        action: Any = None,
        *,
        terminal: Any = False,
        truncated: Any = False,
        probability: Any = None,
    ) -> Decision:
        """Learn from the outcome of the previous action.

        Args:
            reward: The transition's reward.
            observation: The state that it reached.
            action: The next action, as in `start`.
            terminal: Whether that state is terminal.
            truncated: Whether the episode ends there without termination, so that the update
                still bootstraps.
            probability: The probability of `action`, as in `start`.

        Returns:
            The learner's decision, with Python numbers.

        Raises:
            InputError: If an argument is invalid, or no episode has been started.
        """
        if self._open_episode != "given":
            raise InputError("call start before observe")
        row = convert_time_step(
            self._env,
            observation,
            action,
            probability,
            reward,
            terminal=terminal,
            truncated=truncated,
        )
        return jax.tree.map(np.ndarray.item, self._feed(row))

    def learn_transitions(
        self,
        observations: Tree,
        actions: Tree,
        rewards: Tree,
        next_observations: Tree = None,
        *,
        terminals: ArrayLike = False,
        truncations: ArrayLike = False,
        probabilities: ArrayLike | None = None,
        autoreset: bool | None = None,
    ) -> Decision:
        """Learn from a log of transitions, in order, in one compiled call.

        Consecutive rows form an episode until one is terminal or truncated. The last row always
        ends an episode, by truncation unless it is terminal. The action that follows a truncation
        is not in the log, so the learner draws it.

        Args:
            observations: The states, as in `predict_values`.
            actions: The actions taken, [rows].
            rewards: The rewards, [rows].
            next_observations: The states reached; a terminal one may be NaN. Without them, each
                is the next row of `observations`. That may have an extra row after each episode,
                as in Minari. Otherwise, as in D4RL, a truncated row is omitted.
            terminals: Whether each state reached is terminal: [rows], or one value for all.
            truncations: Whether each row ends its episode without termination, likewise. Give
                True for transitions that are not consecutive.
            probabilities: The probability that the log's behavior policy gave each action,
                likewise. The default is that of the learner's own behavior policy.
            autoreset: Whether the row after each episode is only a reset, as in Gymnasium's vector
                environments, and is omitted. By default, a log that seems to have those is refused.

        Returns:
            The decisions after each transition. Its fields, such as `td_error`, are arrays [rows],
            with NaN or −1 in an omitted row.

        Raises:
            InputError: If a shape or an entry is invalid, a row does not continue from the one
                before, the log ends before the learner's first update, or an episode from `start`
                is unfinished. Nothing is learned then.

        Warns:
            DivergenceWarning: If a TD error is not finite or exceeds 10¹⁵.
        """
        columns = observations, actions, rewards, next_observations, terminals, truncations
        rows, is_used = convert_log(self._env, Log(*columns, probabilities, autoreset))
        if probabilities is None and self._assumed_behavior is not None:
            check_behavior(rows, self._assumed_behavior)
        counts = rows.first.sum(), is_used.sum()
        if message := self._describe_missing_update(Clock(*np.add(self.clock, counts))):
            raise InputError(f"with this log, {message}")
        self._close_episode()

        def restore_rows(values: np.ndarray) -> np.ndarray:
            column = np.full(len(is_used), np.nan if values.dtype.kind == "f" else -1, values.dtype)
            column[is_used] = values[~rows.first]
            return column

        decisions = jax.tree.map(restore_rows, self._feed(rows))
        if decisions.td_error is None and self._call(_detect_divergence):
            warnings.warn("learning diverged", DivergenceWarning, stacklevel=2)
        if decisions.td_error is not None:
            for index in np.flatnonzero(is_used & ~(abs(decisions.td_error) <= MAX_MAGNITUDE))[:1]:
                message = f"learning diverged: td_error[{index}] = {decisions.td_error[index]:.6g}"
                warnings.warn(message, DivergenceWarning, stacklevel=2)
        return decisions

    def __repr__(self) -> str:
        name, (episodes, steps) = self._simulation.learner.name, self.clock
        return (
            f"<Agent: {name} on {self.env.name}, after {episodes:,} episodes and {steps:,} steps>"
        )

    @use_default_settings()
    def _initialize(
        self, variant: Variant, simulation: Simulation, seed: Seed, run: int, needs_weights: bool
    ) -> None:
        self.env, self.features = variant.task.env, variant.features
        self._env: Environment = simulation.env
        self._run_noise = Noise.of(seed, run)
        self._caller = Caller(simulation.generalize().replace(recorder=_NO_RECORDER))
        self._simulation: Simulation = self._caller.simulation
        # With a target of the user's, a wrong behavior policy would give other values silently.
        has_target = (
            variant.learner.predicts and getattr(variant.learner, "target", None) is not None
        )
        behavior = simulation.learner.get_followed_policy() if has_target else None
        self._assumed_behavior = behavior.table if is_fixed(behavior) else None
        self._first_update = simulation.learner.get_first_update()
        start = _start_with_weights if needs_weights else _start_run
        self._task, self._state = self._caller.call(start, self._run_noise)

    def _call(
        self, function: Callable[..., Tree], *arguments: Tree, backend: Backend = "xla"
    ) -> Tree:
        if backend == "xla" and isinstance(self._state.action, np.ndarray):
            self._state = self._caller.put_on_device(self._state)
        return self._caller.call(function, self._task, self._state, *arguments, backend=backend)

    def _predict(self, function: Callable[..., Tree], observations: Tree, *arguments: Tree) -> Tree:
        rows = inputs.read_observations(self._env, "observations", observations)
        rows = inputs.convert_observations(self._env, "observations", rows)
        return trim_rows(
            self._call(function, *arguments, pad_rows(rows)), len(jax.tree.leaves(rows)[0])
        )

    def _describe_missing_update(self, clock: Clock) -> str | None:
        if self._first_update is None or self._first_update.is_reached(clock):
            return None
        name, advice = self._simulation.learner.name, self._first_update.advice
        return f"{name} has made no update after {clock.step:,} steps: give it more, or {advice}"

    def _get_sampler(self, greedy: bool) -> prediction.Sampler:
        learner = self._simulation.learner
        if greedy and not has_greedy_policy(learner, self._simulation.env):
            raise InputError(
                f"{learner.name} learns state values, so it has no greedy policy: use greedy=False"
            )
        # A `Partial` is a pytree, so it can be an argument of a compiled function.
        return jax.tree_util.Partial(
            prediction.sample_greedy if greedy else prediction.sample_acting
        )

    def _close_episode(self) -> None:
        if self._open_episode == "given":
            raise InputError("end the episode first, with terminal=True or truncated=True")
        if self._open_episode is not None:
            self._state, self._open_episode = self._call(learning.abandon_episode), None

    def _feed(self, rows: TimeSteps) -> Decision:
        row_count, is_given = len(rows.first), rows.action != NO_ACTION
        if is_given.any() and type(self._env).allowed is not Environment.allowed:
            allowed = self._predict(prediction.compute_allowed, rows.observation)
            if allowed is not None:
                is_valid = allowed[np.arange(row_count), rows.action][is_given] != 0
                rule = "an action must be available in its state"
                inputs.require(is_valid, "actions", rows.action[is_given], rule)
        lengths = inputs.count_episode_steps(rows.first, self._given_length)
        learner, limit = self._simulation.learner, int(self._simulation.max_episode_steps)
        if learner.stores_episodes and lengths.max() > limit:
            raise InputError(
                f"{learner.name} stores episodes of up to max_episode_steps = {limit:,}, but one"
                f" has {lengths.max():,} steps: raise max_episode_steps"
            )
        backend: Backend = "llvm" if row_count > MAX_XLA_ROW_COUNT else "xla"
        arguments = pad_rows(rows), np.int32(row_count)
        state, decisions = self._call(learning.learn_from_log, *arguments, backend=backend)
        decisions = trim_rows(decisions, row_count)
        state.fault.raise_error(self._env, self._simulation.learner.name)
        if np.any(is_given & (decisions.action != rows.action)):
            raise InputError(
                f"{self._simulation.learner.name} ignores the given actions: draw its action with"
                " step.choose or step.sample_action"
            )
        self._state, self._given_length = state, int(lengths[-1])
        self._open_episode = None if rows.last[-1] else "given"
        return decisions


def _start_run(
    simulation: Simulation, noise: Noise, needs_weights: bool = False
) -> tuple[RunContext, State]:
    task = simulation.create_context(noise, needs_weights)
    return task, simulation.start(task, noise)


def _start_with_weights(simulation: Simulation, noise: Noise) -> tuple[RunContext, State]:
    return _start_run(simulation, noise, needs_weights=True)


def _detect_divergence(simulation: Simulation, task: RunContext, state: State) -> jax.Array:
    return simulation.detect_divergence(state, task).diverged


def _compute_matrix(simulation: Simulation, noise: Noise) -> Float[jax.Array, "states features"]:
    return simulation.create_context(noise, needs_weights=True).basis.matrix
