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
from jaxsigma.execution.blocks import Block, Rows, select_rows, simulate
from jaxsigma.execution.programs import Job, Shared, identify_program
from jaxsigma.experiment import rebuild_variants
from jaxsigma.learners import TD, ActorCritic, LambdaReturn, QSigma
from jaxsigma.learners.true_online import TrueOnline
from jaxsigma.learners.window import NStep
from jaxsigma.random import split_seed
from jaxsigma.results import Results
from jaxsigma.simulation import Record, Simulation, State
from jaxsigma.step import RunContext

#: XLA's rounding depends on the processor, so a repeated score may differ by this fraction.
SCORE_TOLERANCE = 1e-5
#: Between episodes, these learners keep only their weights, unless a setting adds state.
WEIGHT_ONLY_LEARNERS = (QSigma, TD, NStep, TrueOnline, LambdaReturn)
_STATE_PREFIX = "final state "


class RestoredRun(NamedTuple):
    """What is needed to recreate an agent.

    Attributes:
        variant: The run's variant.
        simulation: Its simulation, whose `initial_weights` are the recorded ones if they suffice.
        seed: The run's seed.
        run: Its number under `seed`.
        stored: Its part of the dataset.
        leaves: The leaves of its final learner state and normalizer, if the run was repeated.
    """

    variant: Variant
    simulation: Simulation
    seed: int
    run: int
    stored: xr.Dataset
    leaves: list[np.ndarray] | None


class StateReturningSimulation(Simulation):
    """A simulation whose record also has the leaves of the final learner state and normalizer."""

    def finish(self, state: State, task: RunContext) -> Record:
        record = super().finish(state, task)
        leaves = jax.tree.leaves((state.learner, state.normalizer))
        finals = {f"{_STATE_PREFIX}{index:06}": leaf for index, leaf in enumerate(leaves)}
        measured = record.measured._replace(finals=record.measured.finals | finals)
        return record._replace(measured=measured)


def restore_run(results: Results, label: str, run: int, given: Specification | None) -> RestoredRun:
    """Recover run `run` of variant `label`. `given` replaces the stored experiment."""
    _, seed, run_number = results.get_origin(label, run)
    experiment, (variant,) = rebuild_variants(results, [results.index(label)], given)
    simulation = variant.create_simulation(experiment.protocol, experiment.metrics)
    stored, leaves = results[label].isel(run=int(run)), None
    are_weights_enough = _has_only_weights(variant)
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


def _has_only_weights(variant: Variant) -> bool:
    """Whether the weights are the learner's whole state. A user's code may have changed unseen."""
    learner, schedule = variant.learner, getattr(variant.learner, "sigma", None)
    has_other_state = (
        isinstance(learner, ActorCritic)
        or getattr(learner, "normalize_rewards", False)
        or (schedule is not None and schedule.create_memory() is not None)
        or getattr(schedule, "over", None) == "run"
    )
    return (
        isinstance(learner, WEIGHT_ONLY_LEARNERS)
        and learner.is_linear_sgd()
        and not has_other_state
        and not any(map(holds_user_code, (learner, variant.conditions)))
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
    returning = StateReturningSimulation(**vars(simulation)).replace(learner=None)
    returning, learner = convert_leaves((returning, simulation.learner), simulation.precision)
    shared, job = Shared(returning, split_seed(seed)), Job(learner, np.array(run, np.int32))
    code = identify_program(shared, job) if holds_user_code(simulation) else ""
    return select_rows(simulate(Block(shared, select_rows(job, None), backend, code)), 0)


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
