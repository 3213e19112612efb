"""Scores that select nothing: ties, untrained runs, and main scores of any direction."""

import json

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma import report
from jaxsigma.analysis.confirmation import build_confirmation_table
from jaxsigma.analysis.tuning import find_best_variants
from tests.plots.helpers import get_legend_labels
from tests.synthetic_results import build_results, expand_grid

pytestmark = pytest.mark.filterwarnings("ignore::jaxsigma.EdgeWarning")

ADVICE = 'score = "mean_episode_length" separates them'


def build_maze(returns, lengths=(876, 38, 50, 90), **options):
    scores = {"mean_return": returns, "mean_episode_length": lengths}
    return build_results(expand_grid("ab", alpha=[0, 0.5]), scores, **options)


def mark_untrained(results, variants):
    untrained = np.zeros(results.scores().shape, bool)
    untrained[variants, 0] = True
    dataset = results.dataset.assign(untrained=(("variant", "run"), untrained))
    return js.Results(dataset.assign(mean_return=dataset.mean_return.where(~untrained)))


@pytest.fixture
def write_report(tmp_path, monkeypatch):
    """Write a report without its plots, and return what the command prints."""
    monkeypatch.setattr(report, "draw_overview", lambda *_: [])
    return lambda results: " ".join(report.write_report(results, tmp_path))


def test_a_maze_that_pays_only_at_its_goal_selects_no_step_size(write_report):
    env = js.Gridworld(map="S..\n...\n..G", step_reward=0, rewards={"G": 1})
    learners = [js.QLearning(alpha=[0, 0.5])]
    results = js.Experiment(env=env, gamma=0.95, episodes=20, runs=3, learners=learners).run()
    with pytest.warns(js.TieWarning, match=ADVICE):
        row = results.best().iloc[0]
    assert (row[["label", "alpha"]].isna().all(), row.mean_return) == (True, 1)
    assert results.best("mean_episode_length").alpha.item() == 0.5
    with pytest.raises(js.InputError, match=ADVICE):
        js.confirm_best(results)
    assert "No variant ranks first: all variants tie on mean_return" in write_report(results)


@pytest.mark.parametrize("returns", [[3, 3, 1, 2], [3, 3 + 1e-8, 1, 2]], ids=["exact", "rounded"])
def test_only_the_method_that_ties_has_no_selection(write_report, returns):
    results = build_maze(returns)
    with pytest.warns(js.TieWarning, match=f"all settings of a tie on mean_return.*{ADVICE}"):
        best = results.best(against="b")
    assert best.label.fillna("").tolist() == ["", "b/alpha=0.5"]
    assert best.difference["a"] == pytest.approx(1)
    assert results.aggregate_tasks().iqm.notna().all()
    printed = write_report(results)
    assert printed.startswith("a ranks first")
    assert ADVICE in printed


@pytest.mark.filterwarnings("error::jaxsigma.TieWarning")
@pytest.mark.parametrize("returns", [[1, 1.00001, 1, 2], [np.nan, 1, 1, 2]])
def test_a_small_lead_or_a_single_candidate_is_no_tie(returns):
    assert build_maze(returns).best().alpha.tolist() == [0.5, 0.5]


def test_the_message_says_if_no_score_separates_a_tie():
    with pytest.warns(js.TieWarning, match="no recorded score separates them"):
        build_maze([1, 1, 1, 2], [7, 7, 1, 2]).best()


@pytest.mark.parametrize(
    ("results", "warning", "message", "verdict"),
    [
        (build_maze([1, 1, 1, 2]), js.TieWarning, ADVICE, "tied"),
        (
            mark_untrained(build_maze(range(4)), [0, 1]),
            js.DivergenceWarning,
            "no update",
            "untrained",
        ),
    ],
)
def test_confirmation_omits_a_method_with_the_cause(results, warning, message, verdict):
    methods = results.group_methods()
    with pytest.warns(warning, match=message):
        assert find_best_variants(results, methods, "mean_return") == {"b": 3}
    table = build_confirmation_table(results, results, methods, "mean_return", {"a": "b", "b": "b"})
    assert table.verdict.tolist() == [verdict, "baseline"]


def test_plots_never_take_the_first_of_tied_settings_for_the_best(monkeypatch):
    results = build_maze([1, 1 - 1e-8, 1, 2])
    with pytest.raises(js.InputError, match=ADVICE):
        js.plots.curves(results, ["a"])
    monkeypatch.setattr("jaxsigma.plots.lines.MAX_LINE_COUNT", 2)
    figure = js.plots.curves(results)
    assert get_legend_labels(figure) == ["a/alpha=0.5", "b/alpha=0.5"]
    assert "mean_episode_length orders them" in figure.get_supxlabel().replace("\n", " ")


def test_a_tie_leaves_a_gap_in_a_score_that_the_main_score_tunes():
    variants = expand_grid("a", alpha=[0.1, 0.2], beta=[1], n=[1, 2])
    results = build_results(variants, {"mean_return": [1, 1, 1, 2], "mean_other": [5, 6, 7, 8]})
    line = js.plots.sensitivity(results, "alpha", "mean_other")
    cells = js.plots.heat_map(results, "alpha", "beta", "mean_other", over="n")
    np.testing.assert_allclose(line.axes[0].lines[0].get_ydata(), [np.nan, 8])
    np.testing.assert_allclose(cells.axes[0].images[0].get_array().filled(np.nan), [[np.nan, 8]])
    assert all("tie on mean_return" in figure.get_supxlabel() for figure in (line, cells))


def test_untrained_runs_are_reported_and_never_selected(write_report):
    results = mark_untrained(build_maze([1, 9, 1, 2]), [1])
    assert results.best("mean_episode_length").alpha["a"] == 0
    assert results.best().untrained.tolist() == [1, 0]
    assert results.summary().note.tolist() == ["", "1 of 3 made no update", "", ""]
    assert (results.runs().untrained.sum(), results.summary().diverged.sum()) == (1, 0)
    assert "1 of 12 runs made no update" in write_report(results)
    assert "a/alpha=0.5 (1 of 3 made no update)" in get_legend_labels(js.plots.curves(results))
    assert "some runs made no update" in get_legend_labels(js.plots.sensitivity(results, "alpha"))
    assert "untrained" not in build_maze(range(4)).runs()


def test_if_no_variant_trained_the_messages_do_not_blame_divergence(write_report):
    results = mark_untrained(build_maze(range(4)), range(4))
    printed = write_report(results)
    assert "each has a run that made no update" in printed
    assert "diverged" not in printed
    with pytest.raises(js.InputError, match="every variant has a run that made no update"):
        js.Experiment.from_best(results)


def test_everything_follows_the_main_score(write_report):
    results = build_maze([9, 1, 9, 1], main_score="mean_episode_length", curve="episode_length")
    assert results.best().label.tolist() == ["a/alpha=0.5", "b/alpha=0"]
    assert results.summary().mean_episode_length.tolist() == pytest.approx([876, 38, 50, 90])
    assert results.curve("a/alpha=0.5").mean[-1] == pytest.approx(37.8)
    assert write_report(results).startswith("a/alpha=0.5 ranks first, with a mean episode length")
    assert js.plots.curves(results).axes[0].get_ylabel().startswith("episode length")


@pytest.mark.parametrize("direction", [True, None])
def test_a_main_score_has_its_stored_direction(tmp_path, direction):
    directions = json.dumps({"own": direction})
    variants = expand_grid("a", alpha=[0, 0.5])
    results = build_results(
        variants, {"final_own": [1, 2]}, "final_own", "own", higher_is_better=directions
    )
    (answer, *_) = report.write_report(results, tmp_path)
    assert ("a/alpha=0.5 ranks first" if direction else "no declared direction") in answer
    assert (tmp_path / "curves_own.png").exists()
