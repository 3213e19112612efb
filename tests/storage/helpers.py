"""The experiment and the helpers that the storage tests share."""

from pathlib import Path

import pytest

import jaxsigma as js
from jaxsigma.execution.plan import Plan

FORMAT1 = Path(__file__).parents[1] / "fixtures" / "format1"
FORMAT2 = FORMAT1.with_name("format2")
#: The experiment of the fixtures.
EXPERIMENT = js.Experiment(
    env="windy_gridworld",
    episodes=6,
    runs=20,
    seed=3,
    record=["episode_return", "td_error"],
    learners=[js.Sarsa(alpha=[0.25, 0.5]), js.Sarsa(label="twin", alpha=0.5)],
)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def run_until_planned(experiment, directory):
    """Interrupt a sweep after it has opened `directory` and before its first block."""

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Plan, "create_batches", interrupt)
        with pytest.raises(KeyboardInterrupt):
            experiment.run(directory)
