"""A conformance check for a user's components."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from jaxsigma.agent.compilation import Caller
from jaxsigma.components.base import Component, Sweep
from jaxsigma.envs import Environment
from jaxsigma.envs.base import get_allowed
from jaxsigma.envs.observations import flatten_bound, flatten_observation
from jaxsigma.errors import InputError
from jaxsigma.experiment import Experiment
from jaxsigma.features import Features, RandomFourier
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.learners import Learner
from jaxsigma.learners.q_sigma import QSigma
from jaxsigma.metrics import Metric
from jaxsigma.networks import MLP
from jaxsigma.numerics import create_rows
from jaxsigma.policies import Policy
from jaxsigma.random import Noise
from jaxsigma.schedules import Schedule
from jaxsigma.simulation import Simulation, State
from jaxsigma.step import RunContext, Step
from jaxsigma.types import Tree

CHECKED_KINDS = (Environment, Features, Learner, Metric, Policy, Schedule)
STEP_COUNT = 400
#: The states from which the backends are compared take at most this.
MAX_KEPT_BYTES = 2**26
#: The default tiles grow exponentially with the dimensions, so larger tasks get other features.
MAX_TILED_DIMENSIONS = 3
#: A relative difference below this is taken to be rounding.
TOLERANCE = 1e-4


@use_default_settings()
def check(part: Any, env: Any = None, features: Any = None) -> None:
    """Run a component for a few hundred steps, and test it against its interface's requirements.

    Its steps must also give the same results on both backends.

    Args:
        part: An instance of a schedule, learner, environment, policy, metric or features, with
            one value for each setting. All but a learner are run with Q(σ).
        env: The task. The default is the windy gridworld, or the random walk for a learner that
            evaluates a given policy.
        features: The features. The default is the task's.

    Raises:
        AssertionError: If a requirement is violated. The message names it and the invalid value.
        InputError: If `part` is not such an instance, or does not suit `env`.
    """
    if not isinstance(part, CHECKED_KINDS):
        found = {Sweep: "a sweep: give each setting one value"}.get(type(part), repr(part))
        kinds = ", ".join(kind.__name__ for kind in CHECKED_KINDS)
        raise InputError(f"part: should be an instance of one of {kinds}, not {found}")
    default = "random_walk" if isinstance(part, Learner) and part.predicts else "windy_gridworld"
    env = part if isinstance(part, Environment) else env or default
    features = part if isinstance(part, Features) else features
    is_continuous = isinstance(env, Environment) and env.state_count is None
    network = None
    if features is None and is_continuous and env.bind().dimensions > MAX_TILED_DIMENSIONS:
        features = RandomFourier(count=8)
    if (
        isinstance(part, Environment)
        and is_continuous
        and not np.isfinite(part.get_feature_bounds()).all()
    ):
        features, network = None, MLP(hidden_sizes=[])
    learner = part if isinstance(part, Learner) else QSigma(network=network)
    if isinstance(part, Schedule | Policy):
        learner = learner.replace(**{"sigma" if isinstance(part, Schedule) else "target": part})
    settings: dict[str, Any] = {"steps": STEP_COUNT, "max_episode_steps": 50}
    settings |= {"record": [part]} if isinstance(part, Metric) else {}

    if (first_update := learner.get_first_update()) and first_update.episode > STEP_COUNT:
        settings["steps"] += first_update.step
    experiment = Experiment(learners=[learner], env=env, features=features, runs=3, **settings)
    try:
        simulation = experiment.simulations()[0].convert_to_arrays()
        rows, states = _record_trajectory(simulation, part)
    except InputError as error:
        # A message about a method, such as "Mine.step must ...", states a requirement.
        raise AssertionError(str(error)) if f"{part.name}." in str(error) else error from None
    _check_trajectory(simulation.env, rows)
    _compare_backends(simulation, states, rows["decision"].action)
    dataset = experiment.run(progress=False).dataset
    if not dataset.isel(run=[0]).equals(experiment.replace(runs=1).run(progress=False).dataset):
        raise AssertionError("a run must not depend on the others")
    if isinstance(part, Metric) and not np.isfinite(dataset.get(part.output_name, np.nan)).any():
        raise AssertionError("measure must return a finite number")


def _record_trajectory(simulation: Simulation, part: Component) -> tuple[dict[str, Any], Tree]:
    """Return a row of probes of `part` for each iteration of a run, and some of its states."""
    import chex

    noise = Noise.of(0)
    task = simulation.create_context(noise)
    start = simulation.start(task, noise)
    after, repeated = (jax.jit(lambda s: simulation.advance(s, task)[0])(start) for _ in range(2))
    message = "a step must keep the structure, shapes and dtypes of the state"
    chex.assert_trees_all_equal_shapes_and_dtypes(
        start.learner, after.learner, custom_message=message
    )
    message = "randomness must come from `noise` alone"
    chex.assert_trees_all_equal(after[:2], repeated[:2], custom_message=message)

    state_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves(start))
    kept_count = max(1, min(STEP_COUNT, MAX_KEPT_BYTES // state_bytes))

    def iterate(carry: tuple[State, State], index: Array) -> tuple[tuple[State, State], Tree]:
        state, kept = carry
        kept = jax.tree.map(lambda rows, row: rows.at[index].set(row, mode="drop"), kept, state)
        after, context = simulation.advance(state, task)
        row: dict[str, Any] = {"step": context.step, "decision": context.decision}
        if isinstance(part, Learner):
            other = context.step._replace(observation=task.env.observe(start.stepper.env_state))
            other = other._replace(allowed=get_allowed(task.env, other.observation))
            row |= _probe_learner(simulation.learner, task, state.learner, context.step, other)
        if isinstance(part, Policy):
            values = context.step.noise.normal("values", (task.env.actions,))
            row["probabilities"] = simulation.learner.target.probabilities(values, context.step)  # type: ignore[attr-defined]
        return (after, kept), row

    (_, kept), rows = lax.scan(
        iterate, (start, create_rows(start, kept_count)), jnp.arange(STEP_COUNT)
    )
    return jax.device_get(rows), kept


def _repeat_iterations(simulation: Simulation, states: Tree, actions: Array) -> Tree:
    task = simulation.create_context(Noise.of(0))

    def repeat(row: tuple[State, Array]) -> Tree:
        state, step, time_step = simulation.step_environment(row[0], task)
        # With the action given, a tie that rounding breaks another way changes no result.
        state, context = simulation.learn(
            task, state, step._replace(forced_action=row[1]), time_step
        )
        outputs = {name: getattr(context.decision, name) for name in ("td_error", "sigma", "info")}
        outputs |= {name: getattr(step, name) for name in ("observation", "reward", "last")}
        function = simulation.learner.function(state.learner, task)
        return outputs | {"function": function, "metrics": state.recorder and state.recorder.sums}

    return lax.map(repeat, (states, actions[: len(states.action)]))


def _compare_backends(simulation: Simulation, states: Tree, actions: Array) -> None:
    """Repeat single iterations on each backend, so that rounding errors cannot accumulate."""
    caller = Caller(simulation.replace(precision="float32"))
    arguments = _repeat_iterations, states, np.asarray(actions, np.int32)
    results = (jax.device_get(caller.call(*arguments, backend=name)) for name in ("llvm", "xla"))

    def compare(path: Any, actual: np.ndarray, expected: np.ndarray) -> None:
        scale = np.abs(np.nan_to_num(expected.astype(float))).max()
        is_close = np.isclose(
            actual, expected, rtol=0, atol=TOLERANCE * max(scale, 1), equal_nan=True
        )
        for index in np.argwhere(~is_close)[:1]:
            name = jax.tree_util.keystr(path, simple=True, separator=".")
            raise AssertionError(
                f"the backends must agree, but at iteration {index[0]}, {name} is"
                f" {actual[*index]:.6g} on llvm and {expected[*index]:.6g} on xla"
            )

    jax.tree.map_with_path(compare, *results)


def _probe_learner(
    learner: Learner, task: RunContext, state: Tree, step: Step, other: Step
) -> dict[str, Array]:
    """Measure differences that must be 0. `other` is `step` with another observation."""
    false, true = jnp.bool_(False), jnp.bool_(True)

    def measure_change(before: Tree, after: Tree) -> Array:
        a, b = (ravel_pytree(tree)[0] for tree in (before, after))
        return jnp.max(abs(a - b) / jnp.maximum(1, abs(a)))

    def learn_from_terminal(step: Step) -> Tree:
        terminal = step._replace(discount=jnp.float32(0), last=true)
        return learner.function(learner.step(state, task, terminal)[0], task)

    updated, decision = learner.step(state, task, step._replace(last=false))
    idle = learner.step(updated, task, step._replace(moved=false, last=false, first=false))[0]
    idle_change = measure_change(learner.function(updated, task), learner.function(idle, task))
    probes = {
        "idle_change": jnp.where(learner.busy(updated), 0, idle_change),
        "terminal_change": jnp.where(
            step.moved, measure_change(*map(learn_from_terminal, (step, other))), 0
        ),
    }
    if decision.td_error is not None:
        truncated = learner.step(state, task, step._replace(last=true))[1]
        change = measure_change(decision.td_error, truncated.td_error)
        probes["truncation_change"] = jnp.where(step.moved, change, 0)
    return probes


def _check_trajectory(env: Environment, rows: dict[str, Any]) -> None:
    """Raise AssertionError for the first invalid value in the result of `_record_trajectory`."""

    def require(is_valid: Any, requirement: str, name: str, values: Any) -> None:
        for iteration, *index in np.argwhere(~np.asarray(is_valid))[:1]:
            label = name + "".join(f"[{i}]" for i in index)
            found = f"{label} = {values[iteration, *index]:.6g} at iteration {iteration}"
            raise AssertionError(f"{requirement}, but {found}")

    step, decision = rows["step"], rows["decision"]
    require(np.isfinite(step.reward), "rewards must be finite", "reward", step.reward)
    action, is_action = decision.action, np.isin(decision.action, range(env.actions))
    require(is_action, f"actions must be in range({env.actions})", "action", action)
    if step.allowed is not None:
        is_allowed = step.allowed[np.arange(len(action)), action] | step.last
        require(is_allowed, "actions must be among those in `step.allowed`", "action", action)
    if (sigma := decision.sigma) is not None:
        require((sigma >= 0) & (sigma <= 1), "σ must lie in [0, 1]", "sigma", sigma)
    if (probabilities := rows.get("probabilities")) is not None:
        require(
            probabilities >= 0, "probabilities must not be negative", "probabilities", probabilities
        )
        require(
            abs(probabilities.sum(1) - 1) < 1e-5,
            "probabilities must sum to 1",
            "sum",
            probabilities.sum(1),
        )
    observations = np.asarray(jax.vmap(flatten_observation)(step.observation))
    if env.state_count is None:
        low, high = np.array(
            [flatten_bound(b, env.observation_type) for b in (env.low, env.high)], np.float32
        )
        bounds = f"observations must stay within low = {env.low} and high = {env.high}"
        require((observations >= low) & (observations <= high), bounds, "observation", observations)
    else:
        is_index = np.isin(step.observation, range(env.state_count)) | (
            step.last & (step.discount == 0)
        )
        require(
            is_index,
            f"observations must be in range({env.state_count})",
            "observation",
            step.observation,
        )
    requirements = {
        "idle_change": "a learner must not learn unless `step.moved` (use `step.error`)",
        "terminal_change": "a learner must not bootstrap from a terminal state (use its discount)",
        "truncation_change": "a learner must bootstrap at a time limit (use `step.discount`)",
    }
    for name in filter(rows.__contains__, requirements):
        require(~(rows[name] > TOLERANCE), requirements[name], "the relative change", rows[name])
