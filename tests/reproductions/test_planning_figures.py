"""The figures of planning and of the average reward."""

import numpy as np
import pytest

from jaxsigma.reproductions.book import write_book
from jaxsigma.reproductions.book.chapters import average_reward, planning
from jaxsigma.reproductions.book.trajectory_sampling import BranchingTask
from tests.helpers import mark_slow


def test_the_start_value_solves_the_bellman_equation():
    task = BranchingTask.sample(rng := np.random.default_rng(0), 6, 3)
    q = rng.integers(2, size=(6, 2)).astype(np.float32)
    policy = np.where(q[:, :1] == q[:, 1:], 0.5, q)
    transitions = np.einsum("sa,sabt->st", policy, np.eye(6)[task.successors]) * 0.9 / 3
    expected = np.linalg.solve(np.eye(6) - transitions, (policy * task.rewards).sum(1))
    assert task.evaluate_greedy_policy(q) == pytest.approx(expected[0], abs=3e-3)


@pytest.mark.parametrize("name", mark_slow(*planning.FIGURES, *average_reward.FIGURES))
def test_published_values_are_reproduced(tmp_path, name):
    list(write_book(tmp_path, [name]))
    table = (tmp_path / "published_selection.md").read_text()
    assert "| yes |" in table
    assert "**no**" not in table
