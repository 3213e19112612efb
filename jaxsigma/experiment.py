"""The facade that runs a sweep, and reruns its best settings on fresh seeds."""

import dataclasses
import functools
import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from jaxsigma.analysis.confirmation import build_confirmation_table
from jaxsigma.analysis.methods import TunedAxes, find_baselines
from jaxsigma.analysis.tables import format_notebook_html
from jaxsigma.analysis.tuning import find_best_variants
from jaxsigma.components.base import parse_settings, parse_value
from jaxsigma.components.fields import get_settings
from jaxsigma.components.paths import ConfigPath
from jaxsigma.config.expansion import get_single_value
from jaxsigma.config.specification import Specification, Table
from jaxsigma.config.variant import MAX_RUNS, Conditions, Variant
from jaxsigma.errors import DivergenceWarning, InputError
from jaxsigma.execution.runner import run
from jaxsigma.learners import Learner
from jaxsigma.results import MAX_DISPLAYED_ROWS, Results
from jaxsigma.storage.comparability import describe_differences, flatten_settings
from jaxsigma.storage.provenance import read_experiments, read_run_keys

#: The fields of a `Variant` that name it, and have no effect on its runs.
NAME_FIELDS = ("label", "block", "swept", "search_keys")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Experiment(Specification):
    """Learners to run on a task. The fields are the keys of an experiment file."""

    #: Set by `from_best`, whose variants form no grid. For each of `learners`, its `NAME_FIELDS`,
    #: and those of `env`, `features`, `gamma` and `max_episode_steps` that differ between them.
    selected_variants: Sequence[Table] | None = dataclasses.field(default=None, repr=False)

    def run(self, out: str | Path | None = None, **options: Any) -> Results:
        """Simulate every run of every variant.

        Args:
            out: A directory for the results. A second call simulates only the runs that it lacks.
            **options: `backend` ("auto", "llvm" or "xla"), `workers` (the number of local cores),
                `client` (a Dask client) and `progress` (whether to show a progress bar).

        Returns:
            The results, also if `out` is None.

        Raises:
            InputError: If a setting does not suit the task, or `out` holds other results.
        """
        return run(self, None if out is None else Path(out), **options)

    @classmethod
    def from_best(
        cls,
        results: Results,
        *,
        seed: int | None = None,
        runs: int | None = None,
        score: str | None = None,
        over: TunedAxes = None,
        experiment: Specification | None = None,
    ) -> Self:
        """Create the experiment that runs each method's best setting on a fresh seed.

        Its variants have the labels and swept settings that they have in `results`. A method whose
        settings all have a diverged run is omitted, with a warning.

        Args:
            results: The pilot, in which the settings are selected as by `Results.best`.
            seed: A seed that the pilot did not use. The default is its largest plus 1.
            runs: The number of runs of each variant. The default is the pilot's.
            score: The score to tune. The default is the main score.
            over: The tuned axes, as in `Results.methods`.
            experiment: The pilot's experiment. It is needed only if that cannot be rebuilt from
                the results, because a user's class has no registered name.

        Raises:
            InputError: If the pilot used `seed`, or its variants cannot be rebuilt.
        """
        pilot_seeds = {pilot_seed for pilot_seed, _ in read_run_keys(results.dataset)}
        seed = (max(pilot_seeds) + 1) % 2**63 if seed is None else seed
        indices = _select_variants(results, score or results.main_score, over)
        experiment, variants = rebuild_variants(results, indices, experiment)
        conditions = {
            field.key: [getattr(variant.conditions, field.name) for variant in variants]
            for field in get_settings(Conditions)
        }
        varying = {k: each for k, each in conditions.items() if any(v != each[0] for v in each)}
        fields = {f.name: getattr(experiment, f.name) for f in dataclasses.fields(Specification)}
        fields |= {key: values[0] for key, values in conditions.items()}
        fields |= {"seed": seed, "runs": results.dataset.sizes["run"] if runs is None else runs}
        fields |= {"learners": [variant.learner for variant in variants], "source": None}
        fields["selected_variants"] = [
            {name: getattr(variant, name) for name in NAME_FIELDS}
            | {key: values[index] for key, values in varying.items()}
            for index, variant in enumerate(variants)
        ]
        selected = cls(**fields)
        if selected.protocol.seed in pilot_seeds:
            raise InputError(
                f"seed: the pilot used {seed}, so the same runs would select and confirm the"
                " settings: use another seed"
            )
        return selected

    @functools.cached_property
    def variants(self) -> list[Variant]:
        """Every combination of the axes, block by block; or those that `from_best` selected."""
        if self.selected_variants is None:
            return super().variants
        tables = self.selected_variants
        if not (
            isinstance(tables, list | tuple)
            and len(tables) == len(self.learners)
            and all(isinstance(each, dict) and each.keys() >= set(NAME_FIELDS) for each in tables)
        ):
            raise InputError(
                "selected_variants: from_best sets it, with a table for each learner; set it to"
                " None to change the learners"
            )
        if len(tables) * self.protocol.runs > MAX_RUNS:
            raise InputError(f"runs: {len(tables):,} variants exceed {MAX_RUNS:,} runs in all")
        return list(map(self._build_selected_variant, self.learners, tables, strict=True))

    def _build_selected_variant(self, learner: Any, table: Table) -> Variant:
        given = {f.key: table.get(f.key, getattr(self, f.name)) for f in get_settings(Conditions)}
        path, noun = ConfigPath(block=table["label"]), "a selected variant"
        return Variant(
            conditions=get_single_value(parse_settings(Conditions, given, path), noun),
            learner=get_single_value(parse_value(Learner, learner, path), noun),
            **{name: table[name] for name in NAME_FIELDS},
        )

    def _repr_html_(self) -> str:
        protocol, shown = self.protocol, self.variants[:MAX_DISPLAYED_ROWS]
        tasks = dict.fromkeys(variant.conditions.env.name for variant in self.variants)
        text = (
            f"Experiment of {len(self.variants):,} variants × {protocol.runs:,} runs of"
            f" {protocol.budget:,} {protocol.unit}s on {', '.join(tasks)}, with seed"
            f" {protocol.seed}."
        )
        if len(shown) < len(self.variants):
            text += f" Showing the first {len(shown)}."
        table = pd.DataFrame([{"label": variant.label} | variant.swept for variant in shown])
        return format_notebook_html(text, table)


class Confirmation(NamedTuple):
    """The outcome of `confirm_best`.

    Attributes:
        table: A row for each method, with its selected `label` and settings. `pilot` is its mean
            in the pilot, and the score's own columns give the mean and 95% interval on the fresh
            runs. `pilot_difference` and `difference` are its lead over the baseline in each, and
            `retained` is their ratio. `p_value` is that of the paired t-test, with Holm's
            correction. `verdict` is "confirmed" or "reversed" if that is below 0.05, and otherwise
            "unresolved", "diverged" or "baseline".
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
    **options: Any,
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


def _select_variants(results: Results, score: str, over: TunedAxes) -> list[int]:
    best_variants = find_best_variants(results, results.group_methods(over), score)
    omitted = [name for name, index in best_variants.items() if index is None]
    if len(omitted) == len(best_variants):
        raise InputError(f"every variant has a run that diverged or has no {score}")
    if omitted:
        message = (
            f"{len(omitted):,} of {len(best_variants):,} methods, such as {omitted[0]}, are"
            f" omitted: each of their variants has a run that diverged or has no {score}"
        )
        warnings.warn(message, DivergenceWarning, stacklevel=3)
    return [index for index in best_variants.values() if index is not None]


def rebuild_variants(
    results: Results, indices: list[int], given: Specification | None
) -> tuple[Specification, list[Variant]]:
    """One of the experiments behind `results`, and the variants at `indices`."""
    stored_experiments, experiment_indices = read_experiments(results.dataset)

    @functools.cache
    def rebuild_experiment(index: int) -> tuple[Specification, dict[str, Variant]]:
        advice = "Import your own classes, or pass the original Experiment as `experiment`"
        try:
            experiment = given or Experiment(**stored_experiments[index])
        except (InputError, TypeError) as error:
            raise InputError(f"the experiment cannot be rebuilt: {error}. {advice}") from None
        return experiment, {variant.label: variant for variant in experiment.variants}

    variants = []
    for index in indices:
        experiment, by_label = rebuild_experiment(int(experiment_indices[index]))
        if (variant := by_label.get(label := results.labels[index])) is None:
            raise InputError(f"the experiment has no variant {label!r}")
        stored = json.loads(results.dataset.settings.values[index])
        rebuilt = json.loads(json.dumps(variant.describe_settings(experiment.protocol)))
        if differences := describe_differences(*map(flatten_settings, (stored, rebuilt))):
            raise InputError(f"{label}: as stored and as rebuilt, {'; '.join(differences)}")
        variants.append(variant)
    return experiment, variants
