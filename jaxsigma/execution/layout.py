"""The layout of an experiment's dataset: its dimensions, coordinates and attributes."""

import json
import math
from typing import Any

from jaxsigma import exact
from jaxsigma.components.runtime import cache_by_identity
from jaxsigma.envs import Environment, get_tables
from jaxsigma.errors import InputError
from jaxsigma.execution.plan import Plan
from jaxsigma.metrics.recorder import CURVE_TIMINGS, get_curve_points
from jaxsigma.simulation import Simulation
from jaxsigma.storage.files import FORMAT_VERSION
from jaxsigma.storage.run_table import Layout

MAX_SOLVED_ENTRIES = 100_000


def build_layout(plan: Plan, environment: dict[str, str]) -> Layout:
    """Describe the dataset of `plan`. The manifest stores the result, so it is JSON data."""
    experiment = plan.experiment
    variants = experiment.variants
    recorders = [group.shared.simulation.recorder for group in plan.groups]
    metrics = {name: metric for each in recorders for name, metric in each.metrics.items()}
    dimensions = {
        name: [experiment.unit] * (metric.timing in (*CURVE_TIMINGS, "budget")) + list(metric.axes)
        for name, metric in metrics.items()
    }
    directions = {
        n: m.higher_is_better for n, m in metrics.items() if m.higher_is_better is not None
    }
    uses_reward = any(each.is_endless or each.learner.is_differential for each in plan.simulations)
    control_score = "mean_reward" if uses_reward else "mean_return"
    swept_keys = dict.fromkeys(key for variant in variants for key in variant.swept)
    is_prediction = all(map(_evaluates_fixed_policy, plan.simulations))
    return Layout(
        points=get_curve_points(experiment.budget, experiment.every).tolist(),
        dimensions=dimensions,
        coordinates={
            "label": [variant.label for variant in variants],
            "block": [variant.block for variant in variants],
            "settings": [
                json.dumps(_fill_step_sizes(variant.describe_settings(experiment), simulation))
                for variant, simulation in zip(variants, plan.simulations, strict=True)
            ],
            "fingerprint": plan.fingerprints,
            "backend": list(plan.backends),
            "precision": [simulation.precision for simulation in plan.simulations],
            "optimum": [
                _compute_optimum(each.env, each.max_episode_steps) for each in plan.simulations
            ],
        },
        swept={key: [variant.swept.get(key) for variant in variants] for key in swept_keys},
        attributes={
            "format_version": FORMAT_VERSION,
            "experiment": json.dumps(experiment.as_data()),
            "unit": experiment.unit,
            "main_score": experiment.score or ("mean_error" if is_prediction else control_score),
            "search_axes": json.dumps(experiment.search_axes),
            "higher_is_better": json.dumps(directions),
            **environment,
        },
    )


def _fill_step_sizes(settings: dict[str, Any], simulation: Simulation) -> dict[str, Any]:
    """Add the step sizes that were scaled to the features."""
    step_sizes = simulation.learner.get_step_sizes().items()
    unset = {name: value for name, value in step_sizes if name not in settings["learner"]}
    return settings | {"learner": settings["learner"] | unset}


def _evaluates_fixed_policy(simulation: Simulation) -> bool:
    return "error" in simulation.recorder.metrics and bool(simulation.learner.get_followed_policy())


@cache_by_identity
def _compute_optimum(env: Environment, max_episode_steps: int) -> float | None:
    """Return the optimal return within the time limit, for a small episodic finite task."""
    if not env.is_finite:
        return None
    tables = get_tables(env, "the optimum")
    if tables.successor.size > MAX_SOLVED_ENTRIES or not tables.terminal.any():
        return None
    try:
        optimum = float(exact.optimal_return(env, max_episode_steps=max_episode_steps))
    except InputError:  # it did not converge
        return None
    return optimum if math.isfinite(optimum) else None
