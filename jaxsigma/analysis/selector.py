"""Which of several variants is best by one score. Every table and plot selects through this."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Int

from jaxsigma.analysis.scores import get_direction, list_scores
from jaxsigma.errors import InputError, format_names
from jaxsigma.labels import is_task_axis

if TYPE_CHECKING:
    from jaxsigma.results import Results

#: Means that differ by at most float32's relative rounding error are equal.
TIE_TOLERANCE = 2.0**-23
#: The first scores to propose for a tie, since they reward reaching a goal sooner.
PREFERRED_SCORES = ("mean_discounted_return", "mean_episode_length", "mean_reward")

#: Indices along the dimension `variant`.
type Variants = Sequence[int] | Int[np.ndarray, " members"]


class Selector:
    """Compares variants by their mean `score`. One with a run that lacks it is never selected.

    Attributes:
        sign: 1 if higher values are better, -1 if lower ones are, and 0 if that is undeclared.
        means: Each variant's mean, of shape [variants].
    """

    def __init__(self, results: Results, score: str) -> None:
        self.results, self.score = results, score
        with np.errstate(invalid="ignore"):
            means = results.get_valid_scores(score).mean(1, dtype=float)
        self.means = np.where(np.isfinite(means), means, np.nan)
        self.sign = {True: 1, False: -1, None: 0}[get_direction(results.dataset, score)]

    @classmethod
    def for_plot(cls, results: Results, score: str | None) -> Selector:
        """Select by the plotted `score` if it has a direction, and else by the main score."""
        selector = cls(results, score or results.main_score)
        return selector if selector.sign else cls(results, results.main_score)

    def check_direction(self) -> None:
        """Raise InputError unless the score has a direction."""
        if not self.sign:
            raise InputError(self.describe_tie([]))

    def find_leader(self, variants: Variants) -> int | None:
        """Return the first of `variants` with the best mean, or None if none has a mean."""
        gains = self.sign * self.means[variants]
        return None if np.isnan(gains).all() else int(variants[int(np.nanargmax(gains))])

    def is_tied(self, variants: Variants) -> bool:
        """Whether several of `variants` have a mean, and none of those is better than another."""
        gains = self.sign * self.means[variants]
        gains = gains[~np.isnan(gains)]
        return len(gains) > 1 and bool(np.ptp(gains) <= TIE_TOLERANCE * abs(gains).max())

    def select(self, variants: Variants) -> int | None:
        """Return the best of `variants`, or None if they tie or none has a mean."""
        return None if self.is_tied(variants) else self.find_leader(variants)

    def find_tie_breaker(self, groups: Sequence[Variants]) -> Selector | None:
        """Return the selector of the first recorded score that separates the most of `groups`."""
        names = [*PREFERRED_SCORES, *(stored := list_scores(self.results.dataset))]
        names.sort(key=lambda name: name == "steps")
        best, best_count = None, 0
        for name in filter(stored.__contains__, dict.fromkeys(names)):
            if name.startswith(("mean_", "final_", "steps")) and best_count < len(groups):
                selector = Selector(self.results, name)
                count = sum(selector.select(group) is not None for group in groups)
                best, best_count = (selector, count) if count > best_count else (best, best_count)
        return best

    def describe_tie(self, groups: Sequence[Variants], subject: str = "variants") -> str:
        """State that `groups` each tie, and name a score that separates them."""
        if not self.sign:
            return (
                f"score {self.score!r} has no declared direction, so it has no best value: use"
                " another score, or set higher_is_better = True or False in the class of its metric"
            )
        advice = 'no recorded score separates them: record another, such as "discounted_return"'
        if other := self.find_tie_breaker(groups):
            advice = f'score = "{other.score}" separates them'
        return f"all {subject} tie on {self.score}, so none is selected; {advice}"

    def describe_ties(self, groups: Mapping[str, Variants]) -> str:
        """Return `describe_tie` for those of the named `groups` that tie, or "" if none does."""
        tied = {name: variants for name, variants in groups.items() if self.is_tied(variants)}
        subject = f"settings of {format_names(list(tied))}"
        return self.describe_tie(list(tied.values()), subject) if tied else ""

    def rank_variants(self, ties: Sequence[Variants] = ()) -> Int[np.ndarray, " variants"]:
        """Each variant's rank, from 0. Every task's best variant precedes any task's second.

        Within each of `ties`, the order is that of `find_tie_breaker`.
        """
        losses = [-each.sign * each.means for each in (self.find_tie_breaker(ties) or self, self)]
        for group in ties:  # remove the rounding differences, and keep NaN
            losses[1][group] = np.minimum(losses[1][group], np.nanmin(losses[1][group]))
        ranks = np.argsort(np.lexsort(losses))  # NaN sorts last
        settings = self.results.settings
        if task_axes := list(filter(is_task_axis, settings)):
            tasks = settings.assign(_rank=ranks).groupby(task_axes, dropna=False, sort=False)
            ranks = np.argsort(np.lexsort((ranks, tasks["_rank"].rank(), np.isnan(self.means))))
        return ranks
