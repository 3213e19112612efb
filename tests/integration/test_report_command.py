"""`jaxsigma report`."""

import pytest

import jaxsigma as js
from jaxsigma.cli import main

pytestmark = pytest.mark.unoptimized


def test_a_report_is_written_without_simulating(tmp_path, monkeypatch):
    learner = js.QSigma(alpha=[0.1, 0.5], lambda_=[0.3, 0.6], sigma="count")
    record = ["episode_return", "values", "sigma_by_state"]
    gridworld = js.Gridworld(map="S.#.\n...G", wind=[0, 1, 0, 0])
    js.Experiment(env=gridworld, episodes=5, runs=1, learners=[learner], record=record).run(
        tmp_path
    )

    def fail(*_, **__):
        pytest.fail("a simulation was started")

    # Every sweep starts in the first method, and every other simulation is built by the second.
    monkeypatch.setattr(js.Experiment, "run", fail)
    monkeypatch.setattr(js.Simulation, "__init__", fail)
    stored_files = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.n*")}
    assert main(["report", str(tmp_path)]) == 0
    plot_names = {path.stem for path in tmp_path.glob("*.png")}
    assert plot_names >= {
        "curves_episode_return",
        "sensitivity_alpha",
        "sensitivity_lambda",
        "heat_map",
        "gridworld_1",
    }
    page = (tmp_path / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == len(plot_names)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.n*")} == stored_files
