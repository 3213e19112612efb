"""Rerunning each method's best setting on fresh seeds."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from jaxsigma.analysis.confirmation import build_confirmation_table
from jaxsigma.analysis.methods import TunedAxes, find_baselines
from jaxsigma.config.specification import Specification
from jaxsigma.experiment import Experiment
from jaxsigma.results import Results


class Confirmation(NamedTuple):
    """The outcome of `confirm_best`.

    Attributes:
        table: A row for each method, with its selected `label` and settings. `pilot` is its mean
            in the pilot, and the score's own columns give the mean and 95% interval on the fresh
            runs. `pilot_difference` and `difference` are its lead over the baseline in each, and
            `retained` is their ratio. `p_value` is that of the paired t-test, with Holm's
            correction. `verdict` is "confirmed" or "reversed" if that is below 0.05, and otherwise
            "unresolved", "baseline", or why none was selected: "diverged", "untrained" or "tied".
        results: The fresh runs, with the labels that the variants have in the pilot.
    """

    table: pd.DataFrame
    results: Results


def confirm_best(
    results: Results,
    out: str | Path | None = None,
    *,
    against: str | None = None,
    seed: int | None = None,
    runs: int | None = None,
    score: str | None = None,
    over: TunedAxes = None,
    experiment: Specification | None = None,
    **options: object,
) -> Confirmation:
    """Run each method's best setting on a fresh seed, and report how much of each lead remains.

    Args:
        results: The pilot.
        out: A directory for the fresh runs, as in `Experiment.run`.
        against: The baseline, as in `Results.best`. The default is the first method on each task.
        seed: A seed that the pilot did not use. The default is its largest plus 1.
        runs: The number of fresh runs of each method. The default is the pilot's.
        score: The score to tune and compare. The default is the main score.
        over: The tuned axes, as in `Results.methods`.
        experiment: As in `Experiment.from_best`.
        **options: The options of `Experiment.run`.

    Returns:
        The table of leads, and the fresh runs.

    Raises:
        InputError: If a name is unknown, the pilot used `seed`, or `out` holds other results.
    """
    score, methods = score or results.main_score, results.group_methods(over)
    baselines = find_baselines(methods, against)
    rerun = Experiment.from_best(
        results, seed=seed, runs=runs, score=score, over=over, experiment=experiment
    ).run(out, **options)
    return Confirmation(build_confirmation_table(results, rerun, methods, score, baselines), rerun)
