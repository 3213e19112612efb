"""`Results`: the interface to an experiment's dataset, whose analyses are in `analysis/`."""

import dataclasses
import functools
import json
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float, Real

from jaxsigma import stats
from jaxsigma.analysis.aggregation import build_aggregate_table
from jaxsigma.analysis.curves import (
    Curves,
    accumulate_curves,
    fill_missing_points,
    find_diverged_points,
    smooth_curves,
)
from jaxsigma.analysis.failures import FAILURES, find_failed_runs
from jaxsigma.analysis.methods import Methods, TunedAxes, find_baselines, group_methods
from jaxsigma.analysis.scores import get_metric, list_scores
from jaxsigma.analysis.selector import Selector
from jaxsigma.analysis.subsets import select_subset
from jaxsigma.analysis.summary import build_run_table, build_summary_table
from jaxsigma.analysis.swept_settings import read_swept_settings, select_numbers
from jaxsigma.analysis.tables import format_notebook_html
from jaxsigma.analysis.tuning import build_best_table, describe_edges
from jaxsigma.errors import (
    EdgeWarning,
    InputError,
    TieWarning,
    create_unknown_name_error,
    validate_integer,
)
from jaxsigma.labels import STEP_SIZES, is_task_axis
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


@dataclasses.dataclass(frozen=True)
class Results:
    """An experiment's results: the measurements of every run of every variant.

    Attributes:
        dataset: The measurements, indexed by `variant`, `run`, and `episode` or `step`.
        simulated: The number of runs that the call simulated, rather than found stored.
        seconds: The time that simulating them took.
    """

    dataset: xr.Dataset
    simulated: int = 0
    seconds: float = 0.0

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
                has two sets of settings or two programs, or one run two outcomes; or if the
                variants would not all have the same runs.
        """
        if isinstance(results, str | os.PathLike | Results):
            raise InputError("merge takes a list of results or of directories")
        loaded = [each if isinstance(each, Results) else cls.load(each) for each in results]
        return cls(merge_datasets([each.dataset for each in loaded]))

    def __repr__(self) -> str:
        return f"Results of {len(self.labels)} variants × {self.dataset.sizes['run']} runs"

    def __getitem__(self, label: str) -> xr.Dataset:
        """Return the dataset of the variant with this label."""
        return self.dataset.isel(variant=self.index(label))

    def index(self, label: str) -> int:
        """Return the index of a variant along the dimension `variant`.

        Args:
            label: One of `labels`.

        Raises:
            InputError: If no variant has this label.
        """
        if label not in self._indices:
            raise create_unknown_name_error("label", label, self.labels[:200])
        return self._indices[label]

    @functools.cached_property
    def _indices(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @functools.cached_property
    def labels(self) -> list[str]:
        """Each variant's label."""
        return self.dataset.label.values.tolist()

    @functools.cached_property
    def settings(self) -> pd.DataFrame:
        """A row for each variant and a column for each axis. Numbers stay numbers beside names."""
        return read_swept_settings(self.dataset)

    @functools.cached_property
    def numeric_settings(self) -> pd.DataFrame:
        """The columns of `settings` that have any number, with NaN instead of names."""
        return select_numbers(self.settings)

    @property
    def numeric_axes(self) -> list[str]:
        """The axes that have any number."""
        return list(self.numeric_settings)

    @functools.cached_property
    def search_axes(self) -> dict[str, list[str]]:
        """For each block, its random and zipped axes, which vary together and form no grid."""
        stored = json.loads(self.dataset.attrs.get("search_axes", "{}"))
        return {
            block: [axis for axis in self.settings if axis in stored.get(block, ())]
            for block in dict.fromkeys(self.dataset.block.values.tolist())
        }

    @property
    def main_score(self) -> str:
        """The experiment's `score`, or `mean_return`, `mean_error` or `mean_reward` by its task."""
        return str(self.dataset.attrs["main_score"])

    @property
    def main_curve(self) -> str:
        """The metric that `main_score` summarizes, or `episode_return` if that has no curve."""
        metric = get_metric(self.main_score)
        return metric if metric in self.curve_names else "episode_return"

    @property
    def curve_names(self) -> list[str]:
        """The metrics that have one number at each point of a run."""
        dims = ("variant", "run", self.dataset.attrs["unit"])
        return [str(name) for name, array in self.dataset.data_vars.items() if array.dims == dims]

    def scores(self, score: str | None = None) -> Real[np.ndarray, "variants runs"]:
        """Return a score as it is stored.

        Args:
            score: A name such as `final_return`. The default is `main_score`.

        Returns:
            An array [variants, runs].

        Raises:
            InputError: If the score was not recorded.
        """
        score = score or self.main_score
        if score not in list_scores(self.dataset):
            raise create_unknown_name_error("score", score, list_scores(self.dataset))
        return self.dataset[score].values

    def get_valid_scores(self, score: str | None = None) -> Float[np.ndarray, "variants runs"]:
        """Return `scores` with NaN for diverged and untrained runs, whose counts are no scores.

        Args:
            score: The default is `main_score`.

        Returns:
            An array [variants, runs].
        """
        return np.where(find_failed_runs(self.dataset), np.nan, self.scores(score))

    def runs(self) -> pd.DataFrame:
        """Return the table of `runs.csv`, with a row for each run of each variant."""
        return build_run_table(self)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return the table of `summary.csv`.

        Args:
            level: The confidence level of the Student-t intervals.

        Returns:
            A row for each variant. Each score of `runs` has its mean, and columns with the suffixes
            `_low`, `_high`, `_sd` and `_median`. They are NaN if a run diverged or made no update.
        """
        return build_summary_table(self, level)

    def compare(self, first: str, second: str, score: str | None = None) -> stats.Comparison:
        """Compare two variants run by run.

        Args:
            first: A variant's label.
            second: The label of the variant that is subtracted.
            score: The default is `main_score`.

        Returns:
            The mean difference, its 95% interval, the effect size and the p-value.
        """
        return stats.compare_paired(*self._get_paired_scores(first, second, score))

    def estimate_run_count(
        self,
        first: str,
        second: str,
        score: str | None = None,
        *,
        difference: float | None = None,
        power: float = 0.8,
        level: float = 0.95,
    ) -> int:
        """Estimate, from these results as a pilot, how many runs `compare` needs.

        Args:
            first: A variant's label.
            second: Another variant's label.
            score: The default is `main_score`.
            difference: The smallest true difference to detect, in units of the score. The
                default is the observed difference, which selecting the variants inflates.
            power: The required probability of detecting it.
            level: The confidence level of the comparison.

        Returns:
            The number of runs of each variant.

        Raises:
            InputError: If the pilot has one run or a missing score, or the difference is 0.
        """
        differences = np.subtract(*self._get_paired_scores(first, second, score), dtype=float)
        if len(differences) < 2 or not np.isfinite(differences).all():
            raise InputError(
                f"the variance of {first!r} minus {second!r} is unknown: the pilot needs at least"
                " 2 runs, none of which diverged, made no update or lacks the score"
            )
        if (difference := differences.mean() if difference is None else difference) == 0:
            raise InputError("difference: is 0; give the smallest difference to detect")
        with np.errstate(divide="ignore"):
            return stats.estimate_run_count(difference / differences.std(ddof=1), power, level)

    def _get_paired_scores(
        self, first: str, second: str, score: str | None
    ) -> Float[np.ndarray, "2 runs"]:
        return self.get_valid_scores(score)[[self.index(first), self.index(second)]]

    def get_tuned_axes(self, over: TunedAxes = None) -> list[str]:
        """List the tuned axes, apart from each block's `search_axes`.

        Args:
            over: As in `methods`.

        Returns:
            Columns of `settings`.
        """
        if over is None:
            step_sizes = [axis for axis in self.numeric_axes if axis in STEP_SIZES]
            return step_sizes or list(self.settings.select_dtypes("number"))
        if isinstance(over, str) and over == "all":
            return [axis for axis in self.settings if not is_task_axis(axis)]
        axes = [over] if isinstance(over, str) else list(over)
        for axis in set(axes) - set(self.settings):
            raise create_unknown_name_error("axis", axis, self.settings)
        return axes

    def methods(self, over: TunedAxes = None) -> dict[str, list[int]]:
        """Group the variants of each block that differ only along the tuned axes.

        Args:
            over: The tuned axes, or "all" for every axis that does not change the task. The
                default is the random and zipped axes and the step sizes or, if no step size is
                swept, every axis that has only numbers. A block's random and zipped axes vary
                together, so naming one of them names them all.

        Returns:
            The indices of each method's variants, by the method's name.

        Raises:
            InputError: If `over` names a setting that is not swept.
        """
        return {name: method.variants for name, method in self.group_methods(over).items()}

    def group_methods(self, over: TunedAxes = None, by_task: bool = False) -> Methods:
        """Group the variants as `methods` does, and name each method's algorithm and task.

        Args:
            over: As in `methods`.
            by_task: Whether to keep tasks apart even if `over` selects their axes.

        Returns:
            The methods, by name.
        """
        axes = {axis for axis in self.get_tuned_axes(over) if not (by_task and is_task_axis(axis))}
        tuned_axes = {
            block: axes.union(searched) if over is None or axes.intersection(searched) else axes
            for block, searched in self.search_axes.items()
        }
        return group_methods(self.settings, self.dataset.block.values.tolist(), tuned_axes)

    def get_run_curves(
        self, label: str, metric: str | None = None, smoothing: int = 1, cumulative: bool = False
    ) -> Curves:
        """Return the curves that `curve` averages.

        Args:
            label: The variant.
            metric: One of `curve_names`. The default is `main_curve`.
            smoothing: The number of points in a centered moving average.
            cumulative: Whether to sum each run over its episodes or steps so far.

        Returns:
            An array [points, runs], with NaN after a run diverged.
        """
        index, metric = self.index(label), metric or self.main_curve
        if metric not in self.curve_names:
            raise create_unknown_name_error("curve", metric, self.curve_names)
        curves = self.dataset.variables[metric].values[index].T
        if self.dataset.attrs["unit"] == "step":
            curves = fill_missing_points(self[label], metric)
        if (is_diverged := find_diverged_points(self.dataset, index)).any():
            curves = np.where(is_diverged, np.nan, curves)
        if cumulative:
            curves = accumulate_curves(curves, self.dataset, metric)
        return smooth_curves(curves, smoothing)

    def curve(
        self,
        label: str,
        metric: str | None = None,
        band: str = "mean",
        smoothing: int = 1,
        cumulative: bool = False,
    ) -> stats.Interval:
        """Compute a variant's mean curve over runs.

        With a budget of steps, every run contributes to every point: where it ends no episode, it
        has the value of the episode in progress.

        Args:
            label: The variant.
            metric: One of `curve_names`. The default is `main_curve`.
            band: "mean" for a 95% interval of the mean, or "tolerance" for bounds on 90% of runs.
            smoothing: The number of points in a centered moving average of each run.
            cumulative: Whether to sum each run over its episodes or steps so far.

        Returns:
            Arrays [points]. They are NaN from where the first run diverged, so that losing a run
            never improves the curve.

        Raises:
            InputError: If a name is unknown, or a tolerance band has fewer than 46 runs.
        """
        curves = self.get_run_curves(label, metric, smoothing, cumulative)
        if band == "mean":
            skip_missing = self.dataset.attrs["unit"] == "episode"
            interval = stats.compute_t_interval(curves, skip_missing=skip_missing)
        elif band == "tolerance":
            interval = stats.compute_tolerance_interval(curves)
        else:
            raise create_unknown_name_error("band", band, ("mean", "tolerance"))
        has_diverged = find_diverged_points(self.dataset, self.index(label)).any(1)
        return stats.Interval(*np.where(has_diverged, np.nan, interval))

    def select(
        self,
        settings: Mapping[str, Any] | None = None,
        /,
        runs: int | None = None,
        **keywords: object,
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
            `difference_high`, paired by run. `diverged` and `untrained` count the method's runs
            that have no score, and `edge` lists the axes on whose first or last value the selection
            lies. If all of a method's settings tie, it has a score but no label or settings.

        Raises:
            InputError: If a name is unknown, or the score has no declared direction.

        Warns:
            EdgeWarning: If any `edge` is not empty.
            TieWarning: If a method's settings tie. It names a score that separates them.
        """
        methods = self.group_methods(over)
        baselines = None if against is None else find_baselines(methods, against)
        selector = Selector(self, score or self.main_score)
        table = build_best_table(selector, methods, baselines)
        if message := selector.describe_ties(
            {name: each.variants for name, each in methods.items()}
        ):
            warnings.warn(message, TieWarning, stacklevel=2)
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
        return build_aggregate_table(
            Selector(self, score or self.main_score), methods, against, bounds
        )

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
        run = validate_integer("run", run, 0, len(run_keys) - 1)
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
        shown = Results(self.dataset.isel(variant=slice(MAX_DISPLAYED_ROWS)))
        text = f"{self!r}. Means over runs, with 95% intervals."
        if len(shown.labels) < len(self.labels):
            text += f" Showing the first {MAX_DISPLAYED_ROWS}; summary() has all."
        table = shown.summary()
        metric = get_metric(self.main_score)
        columns = [f"mean_{metric}", f"final_{metric}", *FAILURES]
        return format_notebook_html(text, table, [name for name in columns if name in table])
