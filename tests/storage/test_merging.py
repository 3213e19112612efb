"""Merging results, and refusing those that are not comparable."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxsigma as js
from jaxsigma.cli import main
from tests.helpers import run_command
from tests.storage.helpers import FORMAT1, read_files

pytestmark = [pytest.mark.unoptimized, pytest.mark.filterwarnings("ignore::jaxsigma.EdgeWarning")]

SARSA, OTHER = js.Sarsa(alpha=[0.25, 0.5]), js.Sarsa(label="other", alpha=0.3)


def run(*learners, out=None, **changes):
    settings = {"env": "windy_gridworld", "episodes": 4, "runs": 3} | changes
    return js.Experiment(learners=learners, **settings).run(out)


@pytest.mark.parametrize(
    ("learners", "settings"),
    [
        ([SARSA, js.QSigma(sigma=[0.5, "decay"])], {}),
        (
            [js.TD(label="table", alpha=[0.1, 0.2]), js.TD(features=js.Aggregation(groups=2))],
            {"env": "random_walk", "record": ["episode_return", "error", "weights"]},
        ),
    ],
    ids=["mixed_axis", "other_shapes"],
)
def test_merged_variants_equal_one_sweep_of_all(learners, settings):
    merged = js.Results.merge(run(learner, **settings) for learner in learners)
    expected = run(*learners, **settings)
    xr.testing.assert_equal(merged.dataset.drop_vars("experiment_index"), expected.dataset)
    pd.testing.assert_frame_equal(merged.best(), expected.best())


def test_seeds_are_pooled_and_stay_paired(tmp_path):
    parts = [run(SARSA), run(OTHER, SARSA, seed=7), run(OTHER)]
    js.Results.merge(parts).save(tmp_path)
    merged = js.Results.load(tmp_path)
    expected = np.hstack([run(SARSA, OTHER, seed=seed).scores() for seed in (0, 7)])
    np.testing.assert_array_equal(merged.scores(), expected)
    runs = pd.read_csv(tmp_path / "runs.csv")[["run", "seed", "seed_run"]]
    assert runs.to_numpy()[2:4].tolist() == [[2, 0, 2], [3, 7, 0]]
    experiment, seed, run_number = merged.get_origin("other", 4)
    repeated = js.Experiment(**experiment | {"seed": seed}).run()
    assert repeated["other"].mean_return[run_number] == merged["other"].mean_return[4]


def test_a_run_is_never_counted_twice():
    two_seeds = js.Results.merge([run(SARSA), run(SARSA, seed=1)])
    assert js.Results.merge([two_seeds, run(SARSA, seed=1), two_seeds]).scores().shape == (2, 6)
    longer = run(SARSA, runs=5)
    np.testing.assert_array_equal(js.Results.merge([run(SARSA), longer]).scores(), longer.scores())


def test_one_run_with_two_outcomes_is_refused():
    changed = run(SARSA)
    changed.dataset.mean_return[1, 2] += 1
    with pytest.raises(js.InputError, match=r"run 2 of seed 0 for 'sarsa/alpha=0.5'.*mean_return"):
        js.Results.merge([run(SARSA), changed])


@pytest.mark.parametrize(
    ("learner", "changes", "message"),
    [
        (OTHER, {"seed": 1}, "none has run 0 of seed 1 for 'sarsa/alpha=0.25'"),
        (OTHER, {"runs": 2}, "none has run 2 of seed 0 for 'other'"),
        (OTHER, {"episodes": 5}, "the budget is '4 episodes' and '5 episodes'"),
        (OTHER, {"record_every": 2}, "record_every is 1 and 2"),
        (OTHER, {"record": ["episode_return"]}, r"record is .* and \['episode_return'\]"),
        (OTHER, {"env": "cliff_walking"}, "env.name is 'windy_gridworld' and 'cliff_walking'"),
        (OTHER, {"env": ["cliff_walking"]}, "env is an axis of only one"),
        (OTHER, {"gamma": 0.9}, "gamma is 1.0 and 0.9"),
        (js.Sarsa(alpha=[0.7], alpha_decay=0.9), {}, "'sarsa' has different settings: alpha_decay"),
        (SARSA, {"precision": "float64"}, "precision is 'float32' and 'float64'"),
    ],
)
def test_results_that_are_not_comparable_are_refused(learner, changes, message):
    with pytest.raises(js.InputError, match=message):
        js.Results.merge([run(SARSA), run(learner, **changes)])


def test_a_random_search_merges_over_seeds_with_the_remedy_in_the_message():
    search = js.Sarsa(alpha=js.uniform(0.1, 0.5), samples=2)
    first = run(search, seed=5)
    with pytest.raises(js.InputError, match=r"other points for seed 1.* search_seed = 5"):
        js.Results.merge([first, run(search, seed=1)])
    merged = js.Results.merge([first, run(search.replace(search_seed=5), seed=1)])
    assert (merged.labels, merged.scores().shape) == (first.labels, (2, 6))
    with pytest.raises(js.InputError, match="simulate the missing runs"):
        js.Results.merge([first, run(OTHER, seed=1)])


def test_whole_numbers_merge_however_they_are_written():
    merged = js.Results.merge([run(SARSA, seed=1), run(OTHER, seed=1.0, episodes=4.0)])
    assert repr(merged.get_origin("other")[1:]) == "(1, 0)"


def test_another_version_is_refused(finished):
    with pytest.raises(js.InputError, match=r"the jaxsigma version is '0\.2\.0' and"):
        js.Results.merge([FORMAT1 / "finished", finished])


def test_format1_results_merge_with_each_other(tmp_path):
    js.Results.merge([FORMAT1 / "finished"] * 2).save(tmp_path)
    expected = js.Results.load(FORMAT1 / "finished").summary()
    pd.testing.assert_frame_equal(js.Results.load(tmp_path).summary(), expected)


def test_tasks_merge_if_labels_name_them():
    parts = [run(SARSA, OTHER, env=[name]) for name in ("windy_gridworld", "cliff_walking")]
    assert list(js.Results.merge(parts).aggregate_tasks().index) == ["sarsa", "other"]
    with pytest.raises(js.InputError, match=r"gamma is None and 0\.5"):
        js.Results.merge([parts[0], run(SARSA, env=["cliff_walking"], gamma=0.5)])


def test_different_tasks_with_one_name_are_refused():
    """A long map is named by its index on the axis."""
    first, second = ([js.Gridworld(map=f"S{symbol}G\n...")] for symbol in ".#")
    with pytest.raises(js.InputError, match=r"env\.map is"):
        js.Results.merge([run(SARSA, env=first), run(OTHER, env=second)])


def test_the_command_merges_and_overwrites_no_results(tmp_path, capsys):
    first, second, merged = (str(tmp_path / name) for name in ("first", "second", "merged"))
    run(SARSA, out=first)
    run(OTHER, out=second)
    for _ in range(2):
        assert main(["merge", first, second, "--out", merged, "--no-report"]) == 0
    assert js.Results.load(merged).labels == ["sarsa/alpha=0.25", "sarsa/alpha=0.5", "other"]
    before = read_files(tmp_path)
    for arguments in ([first, second, "--out", first], [first, "--out", merged]):
        assert main(["merge", *arguments]) == 2
        assert "holds other results" in capsys.readouterr().err
    with pytest.raises(js.InputError, match="would be overwritten"):
        run(SARSA, out=merged)
    assert before.items() <= read_files(tmp_path).items()


def test_loading_merging_and_tables_do_not_import_jax(finished):
    script = (
        "import sys, jaxsigma as js; results = js.Results.merge(sys.argv[1:]);"
        "results.select(alpha=0.5).best(); sys.exit('jax' in sys.modules)"
    )
    process = run_command(finished, finished, script=script)
    assert process.returncode == 0, process.stderr
