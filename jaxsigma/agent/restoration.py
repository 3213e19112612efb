"""Recovering the final state of a stored run: from its recorded weights, or by repeating it."""

import importlib.metadata
from typing import Any, NamedTuple

import jax
import numpy as np
import xarray as xr

from jaxsigma.components.runtime import convert_leaves
from jaxsigma.components.user_code import holds_user_code
from jaxsigma.config.specification import Specification
from jaxsigma.config.variant import Variant
from jaxsigma.errors import InputError
from jaxsigma.execution.blocks import Block, Rows, simulate
from jaxsigma.execution.programs import Shared, identify_program
from jaxsigma.execution.rebuilding import rebuild_variants
from jaxsigma.execution.run_program import Job, define_run
from jaxsigma.experiment import Experiment
from jaxsigma.numerics import select_rows
from jaxsigma.random import split_seed
from jaxsigma.results import Results
from jaxsigma.simulation import Record, Simulation, State
from jaxsigma.step import RunContext
from jaxsigma.types import Tree

#: XLA's rounding depends on the processor, so a repeated score may differ by this fraction.
SCORE_TOLERANCE = 1e-5
_STATE_PREFIX = "final state "


class RestoredRun(NamedTuple):
    """What is needed to recreate an agent.

    Attributes:
        variant: The run's variant.
        simulation: Its simulation, whose `initial_weights` are the recorded ones if they suffice.
        seed: The run's seed.
        run: Its number under `seed`.
        stored: Its part of the dataset.
        leaves: The leaves of `select_lasting_state` at its end, if the run was repeated.
    """

    variant: Variant
    simulation: Simulation
    seed: int
    run: int
    stored: xr.Dataset
    leaves: list[np.ndarray] | None


def select_lasting_state(state: State, has_persistent_state: bool) -> Tree:
    """Return what outlasts an episode: the states of the learner, normalizer and environment."""
    return (
        state.learner,
        state.normalizer,
        state.stepper.env_state if has_persistent_state else None,
    )


class StateReturningSimulation(Simulation):
    """A simulation whose record also has the leaves of `select_lasting_state`."""

    def finish(self, state: State, task: RunContext) -> Record:
        record = super().finish(state, task)
        leaves = jax.tree.leaves(select_lasting_state(state, self.env.has_persistent_state))
        finals = {f"{_STATE_PREFIX}{index:06}": leaf for index, leaf in enumerate(leaves)}
        measured = record.measured._replace(finals=record.measured.finals | finals)
        return record._replace(measured=measured)


def restore_run(results: Results, label: str, run: int, given: Specification | None) -> RestoredRun:
    """Recover run `run` of variant `label`. `given` replaces the stored experiment."""
    _, seed, run_number = results.get_origin(label, run)
    indices = [results.index(label)]
    # The repeated run's scores show whether a callback has changed.
    experiment, (variant,) = rebuild_variants(
        results, indices, given, Experiment, trusts_callbacks=True
    )
    (simulation,) = experiment.bind_variants([variant], experiment.metrics)
    stored, leaves = results[label].isel(run=int(run)), None
    are_weights_enough = _has_only_weights(variant, experiment)
    if are_weights_enough and "weights" in stored:
        env, learner = simulation.env, simulation.learner
        # Variants of different sizes are padded to one shape.
        weights = stored.weights.values[
            : learner.count_outputs(env), : simulation.features.size(env)
        ]
        simulation = simulation.replace(learner=learner.to_runtime(initial_weights=weights))
    else:
        _check_version(label, stored, are_weights_enough)
        rows = _repeat_run(simulation, stored.backend.item(), seed, run_number)
        _check_scores(f"run {run} of {label}", stored, rows)
        leaves = [rows[name] for name in sorted(rows) if name.startswith(_STATE_PREFIX)]
    return RestoredRun(variant, simulation, seed, run_number, stored, leaves)


def _has_only_weights(variant: Variant, experiment: Specification) -> bool:
    """Whether the weights are a run's whole state. A user's code may have changed unseen."""
    learner, schedule = variant.learner, getattr(variant.learner, "sigma", None)
    has_other_state = (
        variant.task.env.has_persistent_state
        or getattr(learner, "normalize_rewards", False)
        or (schedule is not None and schedule.create_memory() is not None)
        or getattr(schedule, "over", None) == "run"
        or (experiment.unit == "step" and learner.get_first_update() is not None)  # pending updates
    )
    is_built_in = not holds_user_code((learner, variant.task))
    return (
        learner.has_only_weights and learner.is_linear_sgd() and is_built_in and not has_other_state
    )


def _check_version(label: str, stored: xr.Dataset, are_weights_enough: bool) -> None:
    version, installed = stored.attrs["jaxsigma"], importlib.metadata.version("jaxsigma")
    if version != installed:
        advice = ' with "weights" in record' if are_weights_enough else ""
        raise InputError(
            f"{label}: its run must be repeated, but jaxsigma {version} produced it and this is"
            f" {installed}: install jaxsigma=={version}, or run the experiment again{advice}"
        )


def _repeat_run(simulation: Simulation, backend: Any, seed: int, run: int) -> Rows:
    """Simulate one run as its sweep did, since each backend rounds in its own way."""
    simulation = simulation.generalize()
    returning = StateReturningSimulation(**vars(simulation)).replace(learner=None)
    returning, learner = convert_leaves((returning, simulation.learner), simulation.precision)
    shared, job = Shared(returning, split_seed(seed)), Job(learner, np.array(run, np.int32))
    fingerprint = identify_program(define_run, shared, job)
    return select_rows(simulate(Block(shared, select_rows(job, None), backend, fingerprint)), 0)


def _check_scores(description: str, stored: xr.Dataset, rows: Rows) -> None:
    for name, repeated in rows.items():
        if name not in stored or stored[name].ndim:
            continue
        expected = stored[name].item()
        tolerance = SCORE_TOLERANCE if isinstance(expected, float) else 0
        if not np.isclose(repeated, expected, rtol=tolerance, atol=0, equal_nan=True):
            raise InputError(
                f"repeating {description} gave {name} = {repeated:.8g}, but {expected:.8g} is"
                " stored: import your own classes as they were then, use the same JAX version"
                f" ({stored.attrs['jax']}) and device, or run the experiment again"
            )
