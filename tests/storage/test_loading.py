"""Reading stored results: damaged, interrupted, or in an earlier format."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxsigma as js
from jaxsigma.cli import main
from jaxsigma.execution.plan import Plan
from jaxsigma.execution.store import archive_other_version
from jaxsigma.storage import datasets as storage, netcdf
from jaxsigma.storage.checkpoints import Checkpoint, read_checkpoints, write_checkpoint
from jaxsigma.storage.manifest import read_manifest
from jaxsigma.storage.ownership import is_replaceable
from jaxsigma.storage.run_table import RunTable
from tests.storage.helpers import EXPERIMENT, FORMAT1, FORMAT2, read_files, run_until_planned


def keep_runs(directory, *run_numbers):
    """Leave `directory` as an interruption would, with the given runs of each distinct variant."""
    manifest = read_manifest(directory)
    checkpoints = list(read_checkpoints(directory, manifest.stamp))
    for path in [*directory.glob("blocks/*.npz"), directory / "results.nc", directory / "runs.csv"]:
        path.unlink()
    kept = {(key, run) for key, runs in zip(manifest.row_keys, run_numbers) for run in runs}  # noqa: B905
    for keys, runs, rows in checkpoints:
        mask = np.array([pair in kept for pair in zip(keys.tolist(), runs.tolist(), strict=True)])
        if mask.any():
            selected = {name: values[mask] for name, values in rows.items()}
            checkpoint = Checkpoint(keys[mask], runs[mask], selected)
            write_checkpoint(checkpoint, directory, manifest.stamp)


def edit_manifest(directory, **shared):
    path = directory / "experiment.json"
    fields = json.loads(path.read_text())
    fields["shared"] |= shared
    path.write_text(json.dumps(fields))


def flip_bit(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        (byte,) = file.read(1)
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


def test_a_changed_byte_anywhere_in_results_is_refused(finished):
    path = finished / "results.nc"
    size = path.stat().st_size
    # A damaged trailer prefix starts a child process, so only two of its bytes are tried.
    for offset in [*range(0, size - 24, 7), size - 24, *range(size - 9, size)]:
        flip_bit(path, offset)
        with pytest.raises(js.InputError, match="is damaged"):
            js.Results.load(finished)
        flip_bit(path, offset)
    assert js.Results.load(finished).dataset.format_version == 3


@pytest.mark.parametrize("size", [0, 5000, -1, -24])
def test_truncated_results_are_refused(finished, size):
    path = finished / "results.nc"
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(js.InputError, match="is damaged"):
        js.Results.load(finished)


def test_damaged_results_are_kept_and_rebuilt_from_blocks(finished, template_directory):
    flip_bit(finished / "results.nc", 3000)
    damaged = (finished / "results.nc").read_bytes()
    with pytest.warns(UserWarning, match="failed its checksum"):
        assert EXPERIMENT.run(finished).simulated == 0
    assert js.Results.load(finished).dataset.identical(js.Results.load(template_directory).dataset)
    assert [path.read_bytes() for path in finished.glob("results.nc.damaged-*")] == [damaged]


def test_complete_blocks_load_like_the_results_file(finished):
    with xr.open_dataset(finished / "results.nc") as dataset:
        expected = dataset.load()
    (finished / "results.nc").unlink()
    xr.testing.assert_identical(js.Results.load(finished).dataset, expected)


def test_a_later_format_is_refused_with_its_version(finished):
    with h5py.File(finished / "results.nc", "r+") as file:
        file.attrs.update(format_version=4, jaxsigma="9.1.0")
    edit_manifest(finished, format=4, jaxsigma="9.1.0")
    for action in (js.Results.load, EXPERIMENT.run):
        with pytest.raises(js.InputError, match=r"has format 4.*jaxsigma==9\.1\.0"):
            action(finished)


def test_a_changed_byte_in_a_block_never_changes_its_rows(finished):
    stamp = read_manifest(finished).stamp
    path, *others = finished.glob("blocks/*.npz")
    for other in others:
        other.unlink()
    (expected,) = read_checkpoints(finished, stamp)
    rejected_count = 0
    for offset in range(0, path.stat().st_size, 23):
        flip_bit(path, offset)
        checkpoints = list(read_checkpoints(finished, stamp))
        rejected_count += not checkpoints
        for checkpoint in checkpoints:
            np.testing.assert_equal(checkpoint, expected)
        flip_bit(path, offset)
    assert rejected_count > 100


def test_a_mistyped_run_count_that_stored_nothing_does_not_count(finished):
    run_until_planned(EXPERIMENT.replace(runs=200_000), finished)
    assert js.Results.load(finished).dataset.sizes["run"] == 20
    with pytest.raises(js.InputError, match="runs: 20 are stored"):
        EXPERIMENT.replace(runs=19).run(finished)
    assert EXPERIMENT.replace(runs=21).run(finished).simulated == 2


def test_an_added_variant_that_stored_nothing_does_not_count(finished):
    learners = [*EXPERIMENT.learners, js.Sarsa(label="typo", alpha=0.9)]
    run_until_planned(EXPERIMENT.replace(learners=learners), finished)
    assert EXPERIMENT.run(finished).simulated == 0


@pytest.mark.parametrize("changes", [{"seed": 4}, {"episodes": 7}, {"gamma": 0.5}], ids=str)
def test_an_edit_after_a_sweep_that_stored_nothing_is_accepted(tmp_path, changes):
    run_until_planned(EXPERIMENT.replace(**changes), tmp_path)
    edit_manifest(tmp_path, jaxsigma="0.0.1")
    with pytest.raises(js.InputError, match="no finished runs"):
        js.Results.load(tmp_path)
    assert EXPERIMENT.run(tmp_path).simulated == 40


@pytest.mark.parametrize(
    "changes", [{"seed": 4}, {"runs": 19}, {"learners": [js.Sarsa(alpha=0.5)]}], ids=list
)
def test_results_count_as_stored_without_their_blocks(finished, changes):
    shutil.rmtree(finished / "blocks")
    with pytest.raises(js.InputError, match="holds other results"):
        EXPERIMENT.replace(**changes).run(finished)


def test_blocks_of_other_code_are_not_used_without_their_manifest(finished, monkeypatch):
    for name in ("experiment.json", "results.nc"):
        (finished / name).unlink()
    monkeypatch.setattr(Plan, "fingerprints", ["edited"] * 3)
    assert EXPERIMENT.run(finished).simulated == 40


@pytest.mark.parametrize(
    ("stored_runs", "variants", "runs"),
    [
        ((range(9), range(7)), [0, 1, 2], [*range(7)]),
        (([0, 1, 8, 9, 10], [1, 8, 9]), [0, 1, 2], [1, 8, 9]),
        (([], range(4)), [1, 2], [*range(4)]),
        ((range(5), [7]), [0], [*range(5)]),
    ],
)
def test_an_interrupted_sweep_loads_its_common_runs(finished, stored_runs, variants, runs):
    expected = js.Results.load(finished).dataset.isel(variant=variants, run=runs)
    keep_runs(finished, *stored_runs)
    with pytest.warns(storage.IncompleteResultsWarning, match=f"{len(runs)} of 20 runs"):
        dataset = js.Results.load(finished).dataset
    xr.testing.assert_equal(dataset.drop_vars("variant"), expected.drop_vars("variant"))


def test_an_interrupted_extension_loads_more_than_the_results_file(finished, template_directory):
    EXPERIMENT.replace(runs=30).run(finished)
    keep_runs(finished, range(26), range(25))
    shutil.copy(template_directory / "results.nc", finished)
    with pytest.warns(storage.IncompleteResultsWarning):
        assert js.Results.load(finished).dataset.sizes["run"] == 25


@pytest.mark.filterwarnings("ignore::jaxsigma.storage.datasets.IncompleteResultsWarning")
def test_an_interrupted_sweep_reports_after_an_upgrade(finished):
    keep_runs(finished, range(9), range(7))
    edit_manifest(finished, jaxsigma="0.2.9")
    before = read_files(finished)
    with pytest.raises(js.InputError, match=r"install jaxsigma==0\.2\.9 jax=="):
        EXPERIMENT.run(finished)
    assert read_files(finished) == before
    assert main(["report", str(finished)]) == 0
    assert pd.read_csv(finished / "summary.csv").runs.tolist() == [7, 7, 7]


def test_variants_keep_their_precision_in_any_order():
    table = RunTable(2, 1)
    for variant, value in enumerate([np.float32(0.5), np.float64(0.1)]):
        table.fill(np.array([variant]), np.array([0]), {"score": np.array([value])})
    assert table.arrays["score"].ravel().tolist() == [0.5, 0.1]


def test_format1_loads_unchanged_and_reports(format1_finished):
    directory = format1_finished
    results = js.Results.load(directory)
    xr.testing.assert_identical(results.dataset, xr.load_dataset(directory / "results.nc"))
    expected = pd.read_csv(directory / "runs.csv").mean_return
    np.testing.assert_allclose(results.scores("mean_return").ravel(), expected)
    for name in ("report.html", "curves_episode_return.png", "sensitivity_alpha.png"):
        (directory / name).write_text("written by 0.2.0")
    assert main(["report", str(directory)]) == 0
    assert "sarsa/alpha=0.25" in (directory / "report.html").read_text("utf-8")
    assert js.Results.load(directory).dataset.identical(results.dataset)


def test_format1_interrupted_loads_and_reports(format1_interrupted):
    with pytest.warns(storage.IncompleteResultsWarning, match="after 25 of 40 runs"):
        results = js.Results.load(format1_interrupted)
    expected = xr.load_dataset(FORMAT1 / "finished" / "results.nc")
    expected = expected.isel(variant=[0, 1], run=slice(12))
    xr.testing.assert_equal(
        results.dataset.reset_coords(drop=True), expected.reset_coords(drop=True)
    )
    assert results.labels == ["sarsa/alpha=0.25", "twin"]
    np.testing.assert_equal(results.dataset.alpha.values, [0.25, np.nan])
    assert main(["report", str(format1_interrupted)]) == 0
    assert "after 25 of 40 runs" in (format1_interrupted / "report.html").read_text("utf-8")
    with pytest.raises(js.InputError, match=r"install jaxsigma==0\.2\.0 jax==0\.12\.2"):
        EXPERIMENT.run(format1_interrupted)


def test_format2_loads_unchanged_and_reports(tmp_path):
    directory = shutil.copytree(FORMAT2 / "finished", tmp_path / "format2")
    results = js.Results.load(directory)
    assert results.dataset.format_version == 2
    xr.testing.assert_identical(results.dataset, xr.load_dataset(directory / "results.nc"))
    storage.write_csv(results.runs(), tmp_path / "runs.csv")
    assert main(["report", str(directory)]) == 0
    for path in (tmp_path / "runs.csv", directory / "summary.csv"):
        assert path.read_text() == (FORMAT2 / "finished" / path.name).read_text()
    assert "sarsa/alpha=0.25" in (directory / "report.html").read_text("utf-8")


def test_an_annealed_epsilon_of_format2_can_be_rebuilt():
    policy = {"name": "epsilon_greedy", "per": "episode", "final_epsilon": 0, "anneal_steps": 9}
    stored = {"env": "cartpole", "steps": 9, "learners": [{"name": "sarsa", "behavior": policy}]}
    dataset = js.Results.load(FORMAT2 / "finished").dataset
    results = js.Results(dataset.assign_attrs(experiment=json.dumps(stored)))
    (variant,) = js.Experiment(**results.get_origin("twin").experiment).variants
    assert variant.learner.behavior == js.EpsilonGreedy(final_epsilon=0, anneal_steps=9)


def test_format2_interrupted_loads_and_reports(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxsigma.report.draw_overview", lambda *_: [])
    directory = shutil.copytree(FORMAT2 / "interrupted", tmp_path / "format2")
    with pytest.warns(storage.IncompleteResultsWarning, match="after 37 of 60 runs"):
        dataset = js.Results.load(directory).dataset
    expected = xr.load_dataset(FORMAT2 / "finished" / "results.nc").isel(run=slice(12))
    xr.testing.assert_equal(dataset, expected)
    assert main(["report", str(directory)]) == 0
    assert "after 37 of 60 runs" in (directory / "report.html").read_text("utf-8")
    with pytest.raises(js.InputError, match=r"install jaxsigma==0\.4\.0 jax=="):
        EXPERIMENT.run(directory)


@pytest.mark.parametrize("target", ["number", "label", "settings", "run", "alpha", "signature"])
def test_damage_to_format1_is_refused(format1_finished, target):
    path = format1_finished / "results.nc"
    pattern = {
        "number": xr.load_dataset(path).td_error.values[2, 19].tobytes()[:8],
        "label": b"sarsa/alpha=0.25",
        "settings": b'0.25, "alpha_decay"',
        "run": np.arange(20).tobytes(),
        "alpha": np.array([0.25, 0.5]).tobytes(),
        "signature": b"GCOL",
    }[target]
    flip_bit(path, path.read_bytes().rindex(pattern))
    with pytest.raises(js.InputError, match="is damaged"):
        js.Results.load(format1_finished)


@pytest.mark.parametrize("script", ["import os; os._exit(139)", "while True: pass"])
def test_a_crash_or_hang_of_hdf5_is_reported_as_damage(format1_finished, monkeypatch, script):
    monkeypatch.setattr(netcdf, "_READ_SCRIPT", script)
    monkeypatch.setattr(netcdf, "READ_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(js.InputError, match="is damaged"):
        js.Results.load(format1_finished)


def test_results_of_another_version_can_be_archived(format1_finished):
    expected = js.Results.load(format1_finished).dataset
    (format1_finished / "claims.md").write_text("written by 0.2.0")
    archive = archive_other_version(format1_finished)
    assert EXPERIMENT.run(format1_finished).simulated == 40
    assert archive_other_version(format1_finished) is None
    assert is_replaceable(format1_finished / "claims.md")
    assert js.Results.load(archive).dataset.identical(expected)


def test_a_csv_column_may_mix_numbers_and_text(tmp_path):
    table = pd.DataFrame({"sigma": [-0.5, "decay", "=1+1", None], "run": range(4)})
    storage.write_csv(table, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "sigma,run\n-0.5,0\ndecay,1\n'=1+1,2\n,3\n"
