"""Methods, their best settings, and the number of runs that comparing them needs."""

import json
import warnings

import numpy as np
import pytest

import jaxsigma as js
from tests.synthetic_results import (
    METHODS,
    build_method_sweep,
    build_results,
    build_search,
    expand_grid,
)

pytestmark = pytest.mark.filterwarnings("error::jaxsigma.EdgeWarning")


def test_best_has_a_column_for_each_setting():
    with pytest.warns(js.EdgeWarning):
        best = build_method_sweep().best(over="all")
    assert list(best.index) == METHODS
    assert best[["alpha", "lambda"]].drop_duplicates().to_numpy().tolist() == [[0.2, 0.9]]


def test_a_setting_never_replaces_a_statistic():
    results = build_results(expand_grid("a", low=[1, 2, 3]), {"mean_return": [0, 7, 0]})
    row = results.best().iloc[0]
    assert (row["learner.low"], row.low) == (2, pytest.approx(7, abs=0.1))


def test_a_method_without_a_mean_has_no_settings():
    variants = expand_grid("ab", alpha=[0.1])
    best = build_results(variants, {"mean_return": [np.nan, 1]}).best()
    assert best[["label", "alpha"]].isna().to_numpy().tolist() == [[True, True], [False, False]]


@pytest.mark.parametrize("over", [None, "alpha", ["lambda", "alpha"], "all"])
def test_random_samples_are_one_method_without_an_edge(over):
    best = build_search().best(over=over)
    assert best.label.to_dict() == {"q": "q/alpha=1/lambda=0.52", "sarsa": "sarsa/alpha=0.2"}


def test_search_axes_belong_to_their_block():
    variants = [
        *(("zip", {"sigma": sigma, "n": n}) for sigma, n in [("decay", 1), ("count", 4)]),
        *expand_grid(["grid"], alpha=[0.1, 0.2], n=[1, 4]),
    ]
    search_axes = json.dumps({"zip": ["sigma", "n"]})
    results = build_results(variants, {"mean_return": range(6)}, search_axes=search_axes)
    assert results.methods() == {"zip": [0, 1], "grid/n=1": [2, 4], "grid/n=4": [3, 5]}
    assert len(results.methods([])) == 6


def test_the_ends_of_the_unit_interval_are_not_edges():
    variants = expand_grid("a", sigma=[0, 0.5, 1], **{"lambda": [0, 0.5]})
    with warnings.catch_warnings(action="ignore"):
        assert build_results(variants, {"mean_return": range(6)}).best().edge.item() == "lambda"


def test_an_algorithm_is_the_baseline_on_each_task():
    variants = expand_grid("ab", env=["easy", "hard"])
    results = build_results(variants, {"mean_return": [10, -50, 12, -53]})
    assert results.best(against="a").difference.tolist() == pytest.approx([0, 0, 2, -3])
    assert results.best(against="a/easy").difference.tolist() == pytest.approx([0, -60, 2, -63])
    incomplete = build_results(variants[1:], {"mean_return": [1, 2, 3]})
    with pytest.raises(js.InputError, match="'a' did not run on the task 'easy'"):
        incomplete.best(against="a")


def test_a_pilot_gives_the_run_count_for_its_paired_differences():
    shared = np.array([100, -300, 50])
    # The differences have a mean of 1 and a standard deviation of 2.
    pilot = build_results(
        expand_grid("ab"), {"mean_return": [shared + np.array([-1, 1, 3]), shared]}
    )
    assert pilot.estimate_run_count("a", "b") == 34
    assert pilot.estimate_run_count("a", "b", difference=0.4) == 199


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([[1], [2]], "at least 2 runs"),
        ([[1, np.nan], [2, 3]], "diverged"),
        ([[1, 2], [1, 2]], "is 0"),
    ],
)
def test_an_uninformative_pilot_is_refused(scores, message):
    with pytest.raises(js.InputError, match=message):
        build_results(expand_grid("ab"), {"mean_return": scores}).estimate_run_count("a", "b")
