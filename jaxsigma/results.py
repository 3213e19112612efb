"""The facade over stored results."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jaxsigma.analysis.aggregation import build_aggregate_table
from jaxsigma.analysis.methods import find_baselines
from jaxsigma.analysis.result_set import EdgeWarning, ResultSet, TunedAxes
from jaxsigma.analysis.subsets import select_subset
from jaxsigma.analysis.tables import format_notebook_html
from jaxsigma.analysis.tuning import build_best_table, describe_edges
from jaxsigma.errors import InputError
from jaxsigma.storage.datasets import read_dataset, write_results
from jaxsigma.storage.merging import merge_datasets
from jaxsigma.storage.provenance import read_experiments, read_run_keys

#: The number of variants that a notebook displays.
MAX_DISPLAYED_ROWS = 20


class Origin(NamedTuple):
    """What is needed to repeat a stored run.

    Attributes:
        experiment: The arguments of the `Experiment` that has the run's variant.
        seed: The run's seed. In merged results it may differ from that in `experiment`.
        run: The run's number under that seed.
    """

    experiment: dict[str, Any]
    seed: int
    run: int


class Results(ResultSet):
    """An experiment's results. `dataset` is indexed by variant, run, and episode or step."""

    @classmethod
    def load(cls, directory: str | Path) -> Results:
        """Read stored results. This imports neither JAX nor any code from the files.

        Args:
            directory: The output directory of a sweep or of `save`. Of an interrupted sweep, the
                finished runs are read, with a warning.

        Raises:
            InputError: If the directory has no results, or they are damaged.
        """
        return cls(read_dataset(Path(directory)))

    @classmethod
    def merge(cls, results: Iterable[Results | str | Path]) -> Results:
        """Combine results that have other variants on the same runs, or the same on other seeds.

        A variant is identified by its label, and a run by its seed and number. A run that several
        results have is kept once.

        Args:
            results: Results, or their directories.

        Returns:
            The union of their variants and runs. With several seeds, `run` counts from 0, and the
            coordinates `seed` and `seed_run` identify each run.

        Raises:
            InputError: If the budgets, metrics, tasks or jaxsigma versions differ; if one label
                has two sets of settings, or one run two outcomes; or if the variants would not
                all have the same runs.
        """
        if isinstance(results, str | os.PathLike | ResultSet):
            raise InputError("merge takes a list of results or of directories")
        loaded = [each if isinstance(each, ResultSet) else cls.load(each) for each in results]
        return cls(merge_datasets([each.dataset for each in loaded]))

    def select(
        self, settings: Mapping[str, Any] | None = None, /, runs: int | None = None, **keywords: Any
    ) -> Results:
        """Keep the variants whose settings meet every condition.

        Args:
            settings: Conditions by key, such as `{"env.noise": 0.1}`. A key is a swept or fixed
                setting, `label` or `block`. A condition is a value, a list of values, or a
                function that takes a value and returns whether to keep it. A variant without the
                setting is omitted.
            runs: The number of runs to keep, from the first. The default is all.
            **keywords: More conditions, such as `alpha=0.1` or `lambda_=[0, 0.9]`.

        Raises:
            InputError: If a key is unknown, or no variant meets the conditions.
        """
        conditions = {key.removesuffix("_"): value for key, value in keywords.items()}
        return Results(select_subset(self, {**(settings or {}), **conditions}, runs))

    def best(
        self, score: str | None = None, over: TunedAxes = None, against: str | None = None
    ) -> pd.DataFrame:
        """Select each method's best setting, and correct its score for the selection.

        Args:
            score: The score to tune. The default is `main_score`.
            over: The tuned axes, as in `methods`.
            against: The method to subtract. With several tasks, a name without the task's part
                selects that algorithm on each row's own task.

        Returns:
            A row for each method, with the selected variant's `label`, a column for each swept
            setting, its mean score, and the `corrected` mean with its 95% interval (`low`,
            `high`). With `against` there are `difference`, `difference_low` and
            `difference_high`, paired by run. `diverged` counts the method's diverged runs, and
            `edge` lists the axes on whose first or last value the selection lies.

        Raises:
            InputError: If a name is unknown, or the score has no declared direction.

        Warns:
            EdgeWarning: If any `edge` is not empty.
        """
        methods = self.group_methods(over)
        baselines = None if against is None else find_baselines(methods, against)
        table = build_best_table(self, methods, score or self.main_score, baselines)
        if message := describe_edges(table):
            warnings.warn(message, EdgeWarning, stacklevel=2)
        return table

    def aggregate_tasks(
        self,
        score: str | None = None,
        over: TunedAxes = None,
        against: str | None = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
    ) -> pd.DataFrame:
        """Summarize each algorithm over all tasks, at its best setting on each.

        Tasks are the values of the axes of `env`, `gamma` and `max_episode_steps`. The selection
        is not corrected for, so use the results of `confirm_best` for final figures.

        Args:
            score: The default is `main_score`.
            over: The tuned axes, as in `methods`. The default never includes a task's axis.
            against: The algorithm to compare with: a method's name without the task's part.
            bounds: For each task, by its part of the labels, the scores that map to 0 and to 1.
                The default is the worst and the best run of the selected variants on that task.

        Returns:
            A row for each algorithm. `iqm` is the interquartile mean of its normalized scores.
            With `against`, `improvement_probability` is the probability that one of its runs beats
            one of that algorithm's on a random task. Both have 95% intervals (`_low`, `_high`).

        Raises:
            InputError: If a name is unknown, or an algorithm did not run on every task.
        """
        methods = self.group_methods(over, by_task=over is None)
        return build_aggregate_table(self, methods, score or self.main_score, against, bounds)

    def get_origin(self, label: str, run: int = 0) -> Origin:
        """Return the experiment, seed and run number that produced a run.

        Args:
            label: The variant.
            run: An index along the dimension `run`.

        Raises:
            InputError: If the results have no such variant or run.
        """
        experiments, indices = read_experiments(self.dataset)
        run_keys = read_run_keys(self.dataset)
        if run not in range(len(run_keys)):
            raise InputError(f"run: should be 0 to {len(run_keys) - 1}, not {run!r}")
        return Origin(experiments[indices[self.index(label)]], *run_keys[run])

    def save(self, directory: str | Path) -> None:
        """Write `results.nc` and `runs.csv`, for `load`.

        Args:
            directory: It is created if necessary.

        Raises:
            InputError: If the directory holds other results, or a user's file with either name.
        """
        write_results(self.dataset, self.runs(), Path(directory))

    def report(self, directory: str | Path) -> None:
        """Write `summary.csv`, the plots and `report.html`.

        Args:
            directory: It is created if necessary.

        Raises:
            InputError: If an output would replace a user's file.
        """
        from jaxsigma.report import write_report

        Path(directory).mkdir(parents=True, exist_ok=True)
        write_report(self, Path(directory))

    def _repr_html_(self) -> str:
        shown = ResultSet(self.dataset.isel(variant=slice(MAX_DISPLAYED_ROWS)))
        text = f"{self!r}. Means over runs, with 95% intervals."
        if len(shown.labels) < len(self.labels):
            text += f" Showing the first {MAX_DISPLAYED_ROWS}; summary() has all."
        table = shown.summary()
        columns = [self.main_score, self.main_score.replace("mean_", "final_"), "diverged"]
        return format_notebook_html(text, table, [name for name in columns if name in table])
