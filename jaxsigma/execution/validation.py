"""Refusing a sweep that could not give the scores that it asks for."""

from collections.abc import Sequence

import jax

from jaxsigma.backends.program import TracedProgram
from jaxsigma.config.specification import Specification
from jaxsigma.errors import InputError, create_unknown_name_error
from jaxsigma.metrics import Info, Metric
from jaxsigma.simulation import Record, Simulation
from jaxsigma.step import Clock

#: The names that a dataset has for its own variables, dimensions and scores.
RESERVED_NAMES = frozenset(
    [
        "variant",
        "run",
        "episode",
        "step",
        "label",
        "block",
        "settings",
        "backend",
        "precision",
        "optimum",
        "fingerprint",
        "seed",
        "episodes",
        "steps",
        "truncated",
        "diverged",
        "untrained",
        "fault",
        "return",
        "state",
        "output",
        "feature",
    ]
)


def check_first_updates(experiment: Specification, simulations: Sequence[Simulation]) -> None:
    """Raise `InputError` if a variant's runs are certain to end before its first update."""
    for variant, simulation in zip(experiment.variants, simulations, strict=True):
        if (first := simulation.learner.get_first_update()) is None:
            continue
        steps = experiment.steps or experiment.budget * simulation.max_episode_steps
        episodes = 0 if simulation.is_endless else experiment.budget
        if not first.is_reached(Clock(episodes, steps)):  # type: ignore[arg-type]
            raise InputError(
                f"{variant.label}: a run takes at most {steps:,} steps, and would end before its"
                f" first update: raise {experiment.unit}s, or {first.advice}"
            )


def check_outputs(experiment: Specification, programs: Sequence[TracedProgram]) -> None:
    """Raise `InputError` unless some program gives the main score, and each recorded `info`."""
    scores: set[str] = set()
    for program in programs:
        record: Record = jax.tree.unflatten(program.result_structure, program.finish.out_avals)
        scores |= record.means.keys() | record.measured.scores.keys()
    scores -= {"mean_episode_return", "final_episode_return"}
    for metric in experiment.metrics:
        name, is_info = metric.output_name, isinstance(metric, Info)
        if name in RESERVED_NAMES or name in scores or (is_info and name in Metric.registry):
            raise InputError(f"record: the results already have a {name!r}: use another name")
        if is_info and f"mean_{name}" not in scores:
            raise InputError(f"record: no learner returns {name!r} in its Decision.info")
    if experiment.score not in (None, *scores):
        error = create_unknown_name_error("score", experiment.score, scores)
        raise InputError(f"{error}. For another, add its metric to record")
