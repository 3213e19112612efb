"""The tables of `Results`: directions, mixed axes, reward scores and diverged runs."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import jaxsigma as js
from tests.helpers import run
from tests.synthetic_results import build_results, expand_grid

pytestmark = [pytest.mark.unoptimized, pytest.mark.filterwarnings("ignore::jaxsigma.EdgeWarning")]

EPSILONS = expand_grid(["sarsa"], epsilon=[0.01, 0.1, 0.5])


def get_best_label(score, **attributes):
    scores = {"mean_return": [0, 1, 0], score: [1, 2, 3]}
    return build_results(EPSILONS, scores, **attributes).best(score).label.item()


@pytest.mark.parametrize("metric", ["falls", "safe_length", "negative_error"])
@pytest.mark.parametrize(("higher_is_better", "expected"), [(False, 0.01), (True, 0.5)])
def test_best_follows_the_stored_direction(metric, higher_is_better, expected):
    stored = json.dumps({metric: higher_is_better})
    assert get_best_label(f"mean_{metric}", higher_is_better=stored) == f"sarsa/epsilon={expected}"


@pytest.mark.parametrize("attributes", [{}, {"higher_is_better": "{}"}])
@pytest.mark.parametrize("score", ["mean_slips", "final_my_error", "mean_sigma_used", "truncated"])
def test_best_refuses_an_undeclared_direction(score, attributes):
    with pytest.raises(js.InputError, match=f"{score}.*higher_is_better = True or False"):
        get_best_label(score, **attributes)


def test_a_direction_can_be_declared_after_the_sweep():
    class Slips(js.Metric, name="slips"):
        higher_is_better = False

    assert get_best_label("mean_slips") == "sarsa/epsilon=0.01"


@pytest.mark.parametrize(
    ("expected", "scores"),
    [
        (0.5, "final_return mean_reward mean_episode_return final_greedy_return"),
        (0.01, "steps mean_error final_episode_length mean_td_error mean_projected_bellman_error"),
    ],
)
def test_format_1_scores_have_directions(expected, scores):
    assert set(map(get_best_label, scores.split())) == {f"sarsa/epsilon={expected}"}


def test_the_steps_of_a_diverged_run_are_not_compared():
    results = build_results(expand_grid("ab"), {"mean_return": [[1, 2, np.nan], [1, 2, 3]]})
    assert np.isnan(results.compare("a", "b", "steps").difference)


def test_a_metric_named_like_a_routine_one_is_listed():
    scores = dict.fromkeys(["mean_return", "mean_td_error", "mean_max_td_error"], (1, 2, 3))
    columns = build_results(EPSILONS, scores).summary().columns
    assert ("mean_max_td_error" in columns, "mean_td_error" in columns) == (True, False)


def test_numbers_stay_numbers_on_a_mixed_axis(tmp_path):
    learners = [js.QSigma(sigma=[0, 0.5, "decay"]), js.QSigma(label="default")]
    js.Experiment(env="cliff_walking", episodes=3, runs=2, learners=learners).run(tmp_path)
    results = js.Results.load(tmp_path)
    for table in (results.settings, results.summary(), results.runs()[::2]):
        assert table.sigma.tolist()[:3] == [0, 0.5, "decay"]
        assert table.sigma.isna().tolist() == [False, False, False, True]
    assert list(results.best().index) == results.labels
    results.report(tmp_path)
    assert (tmp_path / "sensitivity_sigma.png").exists()
    rows = (tmp_path / "summary.csv").read_text().splitlines()
    assert [row.split(",")[1] for row in rows[2:]] == ["0.5", "decay", ""]


def test_a_text_setting_of_digits_stays_text():
    results = build_results(expand_grid("a", mode=["1", "auto"]), {"mean_return": [1, 2]})
    assert (results.settings["mode"].tolist(), results.numeric_axes) == (["1", "auto"], [])


def test_a_mixed_step_size_is_tuned():
    variants = expand_grid("a", alpha=[1e-05, 0.1, 0.5, "#4"])
    best = build_results(variants, {"mean_return": [1, 2, 3, 0]}).best()
    assert (best.label.item(), best.edge.item()) == ("a/alpha=0.5", "alpha")


def test_reward_columns_follow_the_others():
    scores = dict.fromkeys(["mean_reward", "final_reward", "mean_return", "mean_steep"], (1, 2, 3))
    results = build_results(EPSILONS, scores)
    without_rewards = js.Results(results.dataset.drop_vars(["mean_reward", "final_reward"]))
    for get_table in (js.Results.runs, js.Results.summary):
        table, expected = get_table(results), get_table(without_rewards)
        pd.testing.assert_frame_equal(table.iloc[:, : expected.shape[1]], expected)
        assert {"mean_reward", "final_reward"} <= set(table)


def test_a_continuing_task_is_reported_by_reward(tmp_path):
    scores = {"mean_reward": [1, 2, 1], "mean_return": np.full(3, np.nan)}
    results = build_results(EPSILONS, scores, main_score="mean_reward", curve="reward")
    results.dataset["episode_return"] = results.dataset.reward * np.nan
    assert results.best().label.item() == "sarsa/epsilon=0.1"
    assert results.curve("sarsa/epsilon=0.1").mean[0] == pytest.approx(1)
    results.report(tmp_path)
    assert {path.stem for path in tmp_path.glob("*.png")} == {
        "curves_reward",
        "sensitivity_epsilon",
    }


@pytest.fixture(scope="module")
def partly_diverged():
    """Three runs at each of three step sizes, with one run of the first marked as diverged."""
    dataset = run(
        js.Sarsa(alpha=[0.5, 0.1, 0.3]), env="windy_gridworld", episodes=20, runs=3
    ).dataset
    dataset.diverged[0, 2], dataset.episodes[0, 2] = True, 5
    dataset.mean_return[0, 2] = dataset.episode_return[0, 2, 5:] = np.nan
    return js.Results(dataset)


def test_diverged_runs_are_counted_and_shown(partly_diverged):
    row = partly_diverged.summary().iloc[0]
    assert (row.note, np.isnan(row.mean_return)) == ("1 of 3 diverged", True)
    assert partly_diverged.best().label.item() == "sarsa/alpha=0.3"
    assert (
        np.isfinite(partly_diverged.curve("sarsa/alpha=0.5").mean).tolist()
        == [True] * 5 + [False] * 15
    )
    assert (
        "1 of 3 diverged"
        in js.plots.curves(partly_diverged).axes[0].get_legend().texts[0].get_text()
    )


def test_best_warns_at_the_edge_of_the_grid():
    results = run(js.TD(alpha=[0.001, 0.01, 0.1]), env="random_walk", episodes=10)
    with pytest.warns(js.EdgeWarning, match=r"td/alpha=0\.1"):
        assert results.best().edge.item() == "alpha"


def test_runs_csv_has_the_documented_columns(tmp_path):
    learners = [js.Sarsa(alpha=[0.5]), js.TD(lambda_=[0.5])]
    js.Experiment(env="random_walk", episodes=3, runs=1, learners=learners).run(tmp_path)
    header, control, prediction = (tmp_path / "runs.csv").read_text().splitlines()
    assert (
        header == "label,alpha,lambda,run,episodes,steps,truncated,diverged,"
        "mean_return,final_return,mean_error,final_error,mean_reward,final_reward"
    )
    assert re.fullmatch(
        r"sarsa/alpha=0.5,0.5,,0,3,\d+,0,false,[-\d.]+,[-\d.]+,,(,[-\d.]+){2}", control
    )
    assert re.fullmatch(r"td/lambda=0.5,,0.5,0,3,\d+,0,false(,[-\d.]+){6}", prediction)
