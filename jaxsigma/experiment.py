"""The facade that runs a sweep."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd

from jaxsigma.analysis.methods import TunedAxes
from jaxsigma.analysis.tables import format_notebook_html
from jaxsigma.analysis.tuning import find_best_variants
from jaxsigma.components.base import parse_value
from jaxsigma.components.fields import get_settings
from jaxsigma.components.paths import ConfigPath
from jaxsigma.config.expansion import get_single_value
from jaxsigma.config.settings import MAX_RUNS, TaskSettings
from jaxsigma.config.specification import Specification, Table
from jaxsigma.config.variant import Variant
from jaxsigma.errors import InputError
from jaxsigma.execution.rebuilding import rebuild_variants
from jaxsigma.execution.runner import run
from jaxsigma.learners import Learner
from jaxsigma.results import MAX_DISPLAYED_ROWS, Results
from jaxsigma.storage.provenance import read_run_keys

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
            InputError: If the pilot used `seed`, or its variants cannot be rebuilt as they
                were: with the same settings, budget and code.
        """
        pilot_seeds = {pilot_seed for pilot_seed, _ in read_run_keys(results.dataset)}
        seed = (max(pilot_seeds) + 1) % 2**63 if seed is None else seed
        indices = list(
            find_best_variants(
                results, results.group_methods(over), score or results.main_score
            ).values()
        )
        experiment, variants = rebuild_variants(results, indices, experiment, cls)
        tasks = {
            field.key: [getattr(variant.task, field.name) for variant in variants]
            for field in get_settings(TaskSettings)
        }
        varying = {k: each for k, each in tasks.items() if any(v != each[0] for v in each)}
        fields = {f.name: getattr(experiment, f.name) for f in dataclasses.fields(Specification)}
        fields |= {key: values[0] for key, values in tasks.items()}
        fields |= {"seed": seed, "runs": results.dataset.sizes["run"] if runs is None else runs}
        fields |= {"learners": [variant.learner for variant in variants], "source": None}
        fields["selected_variants"] = [
            {name: getattr(variant, name) for name in NAME_FIELDS}
            | {key: values[index] for key, values in varying.items()}
            for index, variant in enumerate(variants)
        ]
        selected = cls(**fields)
        if selected.seed in pilot_seeds:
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
        if len(tables) * self.runs > MAX_RUNS:
            raise InputError(f"runs: {len(tables):,} variants exceed {MAX_RUNS:,} runs in all")
        return list(map(self._build_selected_variant, self.learners, tables, strict=True))

    def _build_selected_variant(self, learner: object, table: Table) -> Variant:
        path, noun = ConfigPath(block=table["label"]), "a selected variant"
        return Variant(
            task=get_single_value(self.parse_tasks(table, path), noun),
            learner=get_single_value(parse_value(Learner, learner, path), noun),
            **{name: table[name] for name in NAME_FIELDS},
        )

    def _repr_html_(self) -> str:
        shown = self.variants[:MAX_DISPLAYED_ROWS]
        tasks = dict.fromkeys(variant.task.env.name for variant in self.variants)
        text = (
            f"Experiment of {len(self.variants):,} variants × {self.runs:,} runs of"
            f" {self.budget:,} {self.unit}s on {', '.join(tasks)}, with seed"
            f" {self.seed}."
        )
        if len(shown) < len(self.variants):
            text += f" Showing the first {len(shown)}."
        table = pd.DataFrame([{"label": variant.label} | variant.swept for variant in shown])
        return format_notebook_html(text, table)
