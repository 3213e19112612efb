"""Scores over several tasks."""

import numpy as np
import pytest

import jaxsigma as js
from tests.synthetic_results import build_results, expand_grid

VARIANTS = expand_grid("ab", env=["easy", "hard"], alpha=[0.1, 0.2])
POOR = [-1000] * 4
#: On both tasks, a's best setting has the normalized scores 0, 1, 2, 3 and b's 1, 2, 3, 4, over 4.
SCORES = np.array(
    [
        [0, 1, 2, 3],
        POOR,
        POOR,
        [-400, -300, -200, -100],
        POOR,
        [1, 2, 3, 4],
        [-300, -200, -100, 0],
        POOR,
    ]
)


@pytest.mark.parametrize(("score", "sign"), [("mean_return", 1), ("mean_error", -1)])
def test_each_task_is_tuned_and_normalized(score, sign):
    table = build_results(VARIANTS, {score: sign * SCORES}, score).aggregate_tasks(against="a")
    assert table.iqm.to_dict() == {"a": 1.5 / 4, "b": 2.5 / 4}
    # Of the 16 pairs of runs, b wins 10 and ties 3.
    assert table.improvement_probability["b"] == 11.5 / 16
    assert np.isnan(table.improvement_probability["a"])


def test_bounds_replace_the_observed_range():
    results = build_results(VARIANTS, {"mean_return": SCORES})
    bounds = {"easy": (0, 8), "hard": (-400, 400)}
    assert results.aggregate_tasks(bounds=bounds).iqm.tolist() == [1.5 / 8, 2.5 / 8]
    for invalid in ({"easy": (0, 8)}, bounds | {"hard": (400, -400)}):
        with pytest.raises(js.InputError, match=r"bounds\['hard'\]"):
            results.aggregate_tasks(bounds=invalid)


def test_a_numeric_task_axis_is_not_tuned():
    variants = expand_grid("ab", **{"env.noise": [0, 0.5]})
    results = build_results(variants, {"mean_return": [[9, 9], [1, 1], [8, 8], [2, 2]]})
    assert results.aggregate_tasks(against="a").improvement_probability["b"] == 0.5


def test_a_missing_task_is_refused():
    with pytest.raises(js.InputError, match="'b' did not run on the task 'hard'"):
        build_results(VARIANTS[:6], {"mean_return": SCORES[:6]}).aggregate_tasks()


def test_diverging_on_one_task_leaves_no_aggregate():
    scores = SCORES.astype(float)
    scores[:2, 0] = np.nan
    table = build_results(VARIANTS, {"mean_return": scores}).aggregate_tasks()
    assert table.iqm.isna().tolist() == [True, False]
