"""Resuming a sweep from its output directory."""

import errno
import json
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import filelock
import numpy as np
import pytest
import xarray as xr

import jaxsigma as js
from jaxsigma.cli import main
from jaxsigma.storage.netcdf import DeferredErrorFile
from tests.helpers import COMMAND, run_command

SMALL = js.Experiment(
    env="windy_gridworld", episodes=20, runs=200, learners=[js.Sarsa(alpha=[0.1, 0.5])]
)
#: Blocks are sized by the episode count, so short episodes give many cheap blocks.
LONG = """
env = "maximization_bias"
episodes = 10000
runs = 1500
record_every = 250
[[learners]]
name = "sarsa"
alpha = [0.3, 0.5]
"""


def read_runs_csv(directory):
    return (directory / "runs.csv").read_bytes()


def list_blocks(directory):
    return sorted(directory.glob("blocks/*.npz"))


@pytest.fixture
def finished(tmp_path):
    SMALL.run(tmp_path / "out")
    return tmp_path / "out"


@pytest.mark.slow
def test_a_killed_neural_sweep_resumes_to_the_same_results(tmp_path):
    (file := tmp_path / "dqn.toml").write_text(
        'env = "cartpole"\nsteps = 3000\nruns = 10\n[[learners]]\nname = "dqn"'
    )
    arguments, out = ["run", file, "--no-report", "--out"], tmp_path / "killed"
    with subprocess.Popen(map(str, [*COMMAND, *arguments, out, "--workers", 1])) as process:
        while process.poll() is None and not list_blocks(out):
            time.sleep(0.005)
        process.kill()
    experiment = js.Experiment.load(file)
    resumed, uninterrupted = experiment.run(out), experiment.run()
    assert 0 < resumed.simulated < 10
    assert resumed.dataset.equals(uninterrupted.dataset)


def test_a_killed_sweep_resumes_to_the_same_results(tmp_path, request, capsys):
    # A background job ignores SIGINT, and its children would inherit that.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    (file := tmp_path / "long.toml").write_text(LONG)
    arguments = ["run", file, "--no-report", "--workers", "1", "--out"]
    assert main([*map(str, arguments), str(tmp_path / "uninterrupted")]) == 0
    out = tmp_path / "killed"
    for block_count, signal_number in (
        (0, signal.SIGKILL),
        (1, signal.SIGKILL),
        (3, signal.SIGINT),
        (5, signal.SIGKILL),
    ):
        with subprocess.Popen(
            map(str, [*COMMAND, *arguments, out]), stderr=subprocess.PIPE
        ) as process:
            while process.poll() is None and not (
                (out / "experiment.json").exists() and len(list_blocks(out)) >= block_count
            ):
                time.sleep(0.005)
            process.send_signal(signal_number)
            assert b"Traceback" not in process.communicate()[1]
        assert process.returncode == (130 if signal_number == signal.SIGINT else -signal_number)
    capsys.readouterr()
    assert main([*map(str, arguments[:3]), "--out", str(out)]) == 0
    simulated = re.search(r"Simulated ([\d,]+)", capsys.readouterr().err)[1]
    assert 0 < int(simulated.replace(",", "")) < 3000
    assert read_runs_csv(out) == read_runs_csv(tmp_path / "uninterrupted")


def test_a_full_disk_loses_only_what_was_being_written(tmp_path, monkeypatch, finished):
    savez, written = np.savez, []

    def save_until_full(file, **arrays):
        if written:
            file.write(b"half a block")
            raise OSError(errno.ENOSPC, "No space left on device")
        savez(file, **arrays)
        written.extend(arrays["_runs"])

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
        patch.setattr(np, "savez", save_until_full)
        SMALL.run(tmp_path / "full", workers=2)
    assert 0 < SMALL.run(tmp_path / "full").simulated == 400 - len(written) < 400
    assert read_runs_csv(tmp_path / "full") == read_runs_csv(finished)


def test_only_missing_runs_are_simulated(tmp_path, finished):
    assert SMALL.run(finished).simulated == 0
    larger = SMALL.replace(runs=210, learners=[js.Sarsa(label="renamed", alpha=[0.3, 0.5, 0.1])])
    assert larger.run(finished).simulated == 2 * 10 + 210
    larger.run(tmp_path / "fresh")
    assert read_runs_csv(finished) == read_runs_csv(tmp_path / "fresh")


def test_variants_with_equal_settings_are_simulated_once():
    results = SMALL.replace(learners=[js.Sarsa(label="a"), js.Sarsa(label="b")]).run()
    assert results.simulated == 200
    assert np.array_equal(*results.scores())


@pytest.mark.parametrize("damage", ["truncate", "flip", "empty", "foreign"])
def test_a_damaged_block_is_computed_again(tmp_path, finished, damage):
    before, block = read_runs_csv(finished), list_blocks(finished)[0]
    data = bytearray(block.read_bytes())
    data[len(data) // 2] ^= 1
    block.write_bytes({"truncate": data[:999], "flip": data}.get(damage, b""))
    if damage == "foreign":
        SMALL.replace(seed=1).run(tmp_path / "other")
        shutil.copy(list_blocks(tmp_path / "other")[0], block)
    assert SMALL.run(finished).simulated > 0
    assert read_runs_csv(finished) == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "seed was 0, and is now 1"),
        ({"episodes": 30}, "budget was '20 episodes'"),
        ({"runs": 100}, "200 are stored"),
        ({"record": ["td_error"]}, "record was"),
        ({"gamma": 0.9}, "sarsa/alpha=0.1: gamma was 1.0, and is now 0.9"),
        (
            {"learners": [js.Sarsa(alpha=[0.1, 0.2])]},
            "sarsa/alpha=0.5: is stored, and would be dropped",
        ),
    ],
)
def test_settings_that_would_drop_or_change_results_are_refused(finished, changes, message):
    before = {path: path.read_bytes() for path in finished.rglob("*.*") if path.suffix}
    with pytest.raises(js.InputError, match=message):
        SMALL.replace(**changes).run(finished)
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.parametrize("key", ["jax", "jaxsigma", "device"])
def test_another_version_or_device_is_refused(finished, key):
    manifest = json.loads((finished / "experiment.json").read_text())
    manifest["shared"][key] = "other"
    (finished / "experiment.json").write_text(json.dumps(manifest))
    with pytest.raises(js.InputError, match=f"{key} was 'other'"):
        SMALL.run(finished)


def test_changed_user_code_is_refused(tmp_path):
    def create_experiment(level):
        class UserSchedule(js.Schedule):
            def sigma(self, at):
                return level

        return SMALL.replace(runs=2, learners=[js.QSigma(sigma=UserSchedule())])

    create_experiment(0.25).run(tmp_path)
    assert create_experiment(0.25).run(tmp_path).simulated == 0
    with pytest.raises(js.InputError, match="code of one of your components has changed"):
        create_experiment(0.75).run(tmp_path)


def test_a_users_files_are_not_overwritten(tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    with pytest.raises(js.InputError, match="would be overwritten"):
        SMALL.run(tmp_path)
    assert read_runs_csv(tmp_path) == b"mine"


def test_a_second_process_is_refused(tmp_path, finished):
    (file := tmp_path / "long.toml").write_text(LONG)
    with filelock.FileLock(finished / "blocks" / ".lock"):
        refused = run_command("run", file, "--out", finished)
    assert (refused.returncode, "in use by another process" in refused.stderr) == (2, True)


def test_stored_results_equal_the_returned_ones(finished):
    assert js.Results.load(finished).dataset.identical(SMALL.run(finished).dataset)
    assert main(["report", str(finished / "blocks")]) == 2


def test_the_results_file_reads_as_one_that_xarray_wrote(tmp_path):
    learners = [
        js.Sarsa(alpha=[0.1, 9]),
        {"name": "q_sigma", "label": "σ/=", "sigma": [0, "decay"]},
    ]
    experiment = SMALL.replace(runs=3, learners=learners, record=["td_error", "weights"])
    with pytest.warns(js.DivergenceWarning):
        results = experiment.run(tmp_path)
    assert results.dataset.diverged.any()
    results.dataset.to_netcdf(tmp_path / "expected.nc")
    actual, expected = (xr.load_dataset(tmp_path / name) for name in ("results.nc", "expected.nc"))
    xr.testing.assert_identical(actual, expected)
    assert all(actual[name].dtype == expected[name].dtype for name in expected.variables)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_failed_write_reaches_the_caller_and_not_hdf5():
    written = []
    with pytest.raises(OSError, match="No space"), DeferredErrorFile("/dev/full", "w+") as file:
        written.append(file.write(b"data"))
    assert written == [4]
