"""Rerunning the best settings on a fresh seed."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import jaxsigma as js
from jaxsigma import confirm_best
from jaxsigma.analysis.confirmation import build_confirmation_table
from jaxsigma.cli import main
from tests.storage.helpers import FORMAT1
from tests.synthetic_results import build_results, expand_grid

pytestmark = [pytest.mark.unoptimized, pytest.mark.filterwarnings("ignore::jaxsigma.EdgeWarning")]

EXPERIMENT = js.Experiment(
    env=js.WindyGridworld(noise=[0.1, 0.5]),
    episodes=10,
    runs=4,
    seed=5,
    learners=[
        js.Sarsa(alpha=[0.1, 0.5, 1.0]),
        {
            "name": "q_sigma",
            "alpha": {"uniform": [0.1, 1]},
            "sigma": {"uniform": [0, 1]},
            "samples": 6,
        },
    ],
)


@pytest.fixture(scope="module")
def pilot_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pilot")
    EXPERIMENT.run(directory)
    return directory


@pytest.fixture
def pilot(pilot_directory):
    return js.Results.load(pilot_directory)


def test_each_task_reruns_exactly_its_own_winners(pilot):
    best = pilot.best()
    rerun = js.Experiment.from_best(pilot, seed=9, runs=6).run()
    assert rerun.labels == best.label.tolist()
    assert list(rerun.methods()) == list(best.index)
    for method, row in best.iterrows():
        assert rerun[row.label].settings.item() == pilot[row.label].settings.item()
        if method.startswith("q_sigma"):
            learner, env = (
                js.QSigma(alpha=row.alpha, sigma=row.sigma),
                js.WindyGridworld(noise=row["env.noise"]),
            )
            expected = EXPERIMENT.replace(env=env, learners=[learner], seed=9, runs=6).run()
            np.testing.assert_array_equal(rerun[row.label].mean_return, expected.scores()[0])
    rebuilt = js.Experiment(**json.loads(rerun.dataset.attrs["experiment"]))
    assert rebuilt.run().dataset.identical(rerun.dataset)


def test_the_pilots_seeds_are_refused(pilot):
    with pytest.raises(js.InputError, match="seed: the pilot used 5"):
        js.Experiment.from_best(pilot, seed=5)
    parts = [
        EXPERIMENT.replace(learners=EXPERIMENT.learners[:1], seed=seed).run() for seed in (1, 3)
    ]
    merged = js.Results.merge(parts)
    with pytest.raises(js.InputError, match="seed: the pilot used 3"):
        js.Experiment.from_best(merged, seed=3)
    assert js.Experiment.from_best(merged).seed == 4


def test_winners_come_from_each_merged_experiment(pilot):
    added = EXPERIMENT.replace(learners=[js.Sarsa(label="added", alpha=[0.2, 0.3])]).run()
    merged = js.Results.merge([pilot, added])
    variants = js.Experiment.from_best(merged).variants
    assert [variant.label for variant in variants] == merged.best().label.tolist()


def test_a_winner_may_have_a_setting_that_only_other_variants_use():
    learner = js.Sarsa(lambda_=[0.0, 0.5], trace="replacing")
    pilot = js.Experiment(env="windy_gridworld", episodes=2, runs=2, learners=[learner]).run()
    assert js.Experiment.from_best(pilot.select(lambda_=0)).run().labels == ["sarsa/lambda=0"]


def test_an_unnamed_class_needs_the_pilots_experiment():
    class Mine(js.Sarsa):
        pass

    experiment = EXPERIMENT.replace(learners=[Mine(alpha=[0.1, 0.5])])
    pilot = experiment.run()
    with pytest.raises(js.InputError, match=r"cannot be rebuilt.*pass the original Experiment"):
        js.Experiment.from_best(pilot)
    assert type(js.Experiment.from_best(pilot, experiment=experiment).variants[0].learner) is Mine
    with pytest.raises(js.InputError, match=r"as stored and as rebuilt, gamma is 1\.0 and 0\.5"):
        js.Experiment.from_best(pilot, experiment=experiment.replace(gamma=0.5))


@pytest.mark.filterwarnings("ignore::jaxsigma.DivergenceWarning")
def test_a_method_that_always_diverges_is_omitted():
    learners = [js.Sarsa(alpha=0.5), js.Sarsa(label="unstable", alpha=[8.0, 9.0])]
    pilot = EXPERIMENT.replace(env=js.WindyGridworld(noise=0.1), learners=learners).run()
    with pytest.warns(js.DivergenceWarning, match="1 of 2 methods, such as unstable, are omitted"):
        table, results = confirm_best(pilot)
    assert (results.labels, table.verdict.tolist()) == (["sarsa"], ["baseline", "diverged"])
    with pytest.raises(js.InputError, match="every variant has a run that diverged"):
        js.Experiment.from_best(pilot.select(block="unstable"))


def test_a_pilot_of_format_1_is_rebuilt():
    pilot = js.Results.load(FORMAT1 / "finished")
    assert js.Experiment.from_best(pilot).run().labels == pilot.best().label.tolist()


def test_the_table_reports_how_much_of_each_lead_remains():
    variants = expand_grid(["base", "halved", "lost", "reversed", "diverged"])
    pilot = build_results(variants, {"mean_return": [0, 4, 4, 4, np.nan]})
    noise = np.array([-0.1, 0, 0.1, 0])
    scores = np.array([0 * noise, 2 + noise, noise, noise - 1])
    rerun = build_results(variants[:4], {"mean_return": scores})
    methods = pilot.group_methods()
    table = build_confirmation_table(
        pilot, rerun, methods, "mean_return", dict.fromkeys(methods, "base")
    )
    assert table.verdict.tolist() == ["baseline", "confirmed", "unresolved", "reversed", "diverged"]
    np.testing.assert_allclose(table.retained, [np.nan, 0.5, 0, -0.25, np.nan], atol=1e-12)
    assert table.p_value["halved"] == pytest.approx(
        4 * scipy.stats.ttest_1samp(scores[1], 0).pvalue
    )


def test_the_command_prints_and_stores_the_table(pilot, pilot_directory, tmp_path, capsys):
    arguments = ["confirm", str(pilot_directory), "--runs", "6e0", "--against", "q_sigma", "--out"]
    assert main([*arguments, str(tmp_path), "--no-report", "--workers", "1"]) == 0
    assert "| q_sigma/env.noise=0.1 |" in capsys.readouterr().out
    expected, results = confirm_best(pilot, tmp_path, against="q_sigma", runs=6)
    assert results.simulated == 0
    assert (expected.verdict == "baseline").tolist() == [False, False, True, True]
    assert expected.difference.iloc[1] == results.compare(*expected.label.iloc[[1, 3]]).difference
    stored = pd.read_csv(tmp_path / "confirmation.csv", index_col="method")
    np.testing.assert_allclose(stored.retained, expected.retained)
    assert main([*arguments, str(tmp_path / "other"), "--workers", "0"]) == 2
    assert "workers" in capsys.readouterr().err
    assert main([*arguments, str(pilot_directory)]) == 2
    assert "holds other results" in capsys.readouterr().err
