"""Which files in a results directory jaxsigma may replace."""

import subprocess
import sys

import pytest

import jaxsigma as js
from jaxsigma.execution.plan import Plan
from jaxsigma.storage import files
from jaxsigma.storage.ownership import INDEX_NAME, is_replaceable
from tests.storage.helpers import EXPERIMENT, run_until_planned


@pytest.mark.parametrize("name", ["report.html", "summary.csv", "curves_episode_return.png"])
def test_a_report_keeps_a_users_file(finished, name):
    (finished / name).write_text("mine")
    with pytest.raises(js.InputError, match=f"{name} would be overwritten"):
        EXPERIMENT.run(finished).report(finished)
    assert (finished / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["runs.csv", "results.nc", "experiment.json"])
@pytest.mark.parametrize("has_manifest", [False, True])
def test_a_users_file_is_refused_before_simulating(tmp_path, monkeypatch, name, has_manifest):
    if has_manifest:
        run_until_planned(EXPERIMENT, tmp_path)
    (tmp_path / name).write_text("{}")
    monkeypatch.delattr(Plan, "create_batches")
    with pytest.raises(js.InputError, match=name):
        EXPERIMENT.run(tmp_path)
    assert (tmp_path / name).read_text() == "{}"


def test_only_jaxsigmas_temporary_files_are_deleted(finished):
    users = [finished / ".notes.partial", finished / "blocks" / ".a.npz.1.partial"]
    for path in users:
        path.write_text("mine")
    script = (
        "import os, pathlib, sys; from jaxsigma.storage.files import write_atomically\n"
        "with write_atomically(pathlib.Path(sys.argv[1])) as path: path.touch(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, finished / "results.nc"], check=True)
    assert len(list(finished.rglob("*.partial"))) == 3
    EXPERIMENT.run(finished)
    assert set(finished.rglob("*.partial")) == set(users)


def test_a_file_is_replaceable_until_the_user_edits_it(tmp_path):
    path = tmp_path / "a name, with σ.md"
    for text in ("first", "second"):
        files.write_text(path, text)
    assert path.read_text() == "second"
    path.write_text("edited")
    with pytest.raises(js.InputError, match="would be overwritten"):
        files.write_text(path, "third")
    path.unlink()
    files.write_text(path, "third")
    assert {each.name for each in tmp_path.iterdir()} == {path.name, INDEX_NAME}


def test_a_directory_or_dangling_link_is_not_replaceable(tmp_path):
    (tmp_path / "summary.csv").mkdir()
    (tmp_path / "report.html").symlink_to(tmp_path / "unmounted")
    assert not any(map(is_replaceable, tmp_path.iterdir()))


def test_a_format1_directory_owns_only_its_standard_names(format1_finished):
    expected = {"heat_map.png": True, "fig10.pdf": True, "notes.md": False, "fig11.png": False}
    for name in expected:
        (format1_finished / name).write_text(name)
    for _ in ("without an index", "with an index"):
        assert {name: is_replaceable(format1_finished / name) for name in expected} == expected
        files.write_text(format1_finished / "report.html", "new")


def test_a_standard_name_is_a_users_without_an_index_or_a_format1_manifest(finished):
    assert is_replaceable(finished / "runs.csv")
    (finished / INDEX_NAME).unlink()
    assert not is_replaceable(finished / "runs.csv")
