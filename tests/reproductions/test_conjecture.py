"""The conjecture's exact moments, its command, and Figures 13.1 and 13.2."""

import numpy as np
import pytest
from scipy.special import softmax

import jaxsigma as js
from jaxsigma.cli import main
from jaxsigma.reproductions.book import write_book
from jaxsigma.reproductions.studies.gradient_moments import compute_moments
from tests.helpers import random_mdp

ENV, RNG = random_mdp(states=4, actions=2).tables, np.random.default_rng(0)
THETA, OFFSET = RNG.normal(size=(2, ENV.states, 2))
PI, MU = softmax(THETA, 1), RNG.dirichlet([3, 3], ENV.states)


def test_the_mean_of_reinforce_is_the_derivative_of_the_start_value():
    def compute_start_value(theta):
        return ENV.start @ js.exact.policy_values(ENV, softmax(theta, 1), 1.0)

    offsets = 1e-5 * np.eye(THETA.size).reshape(-1, *THETA.shape)
    slopes = [(compute_start_value(THETA + h) - compute_start_value(THETA - h)) for h in offsets]
    moments = compute_moments(ENV, PI, PI, OFFSET[:, [0, 0]], uses_returns=True)
    np.testing.assert_allclose(moments.mean.ravel(), np.divide(slopes, 2e-5), atol=1e-8)


@pytest.mark.parametrize("uses_returns", [True, False])
def test_the_moments_are_those_of_sampled_episodes(uses_returns):
    count, rng = 400_000, np.random.default_rng(1)

    def sample_indices(probabilities):
        return (probabilities.cumsum(1)[:, :-1] < rng.random((len(probabilities), 1))).sum(1)

    # Σₜ Gₜ·scoreₜ is the sum of each reward times all the scores up to it.
    estimates, score_sums = np.zeros((2, count, *PI.shape))
    running, s = np.arange(count), sample_indices(np.tile(ENV.start, (count, 1)))
    while len(running):
        a = sample_indices(MU[s])
        outcome, score = (s, a, sample_indices(ENV.probability[s, a])), np.eye(2)[a] - PI[s]
        score_sums[running, s] += score
        estimates[running, s] += OFFSET[s, a, None] * score
        estimates[running] += (
            uses_returns * ENV.reward[outcome][:, None, None] * score_sums[running]
        )
        continues = ~ENV.terminal[outcome]
        running, s = running[continues], ENV.successor[outcome][continues]
    moments = compute_moments(ENV, PI, MU, OFFSET, uses_returns)
    for actual, samples in zip(moments, (estimates, (estimates**2).sum((1, 2))), strict=True):
        assert np.all(abs(actual - samples.mean(0)) <= 4 * samples.std(0) / count**0.5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::jaxsigma.DivergenceWarning")
def test_the_command_writes_the_study(tmp_path):
    assert main(["study", "conjecture", "--runs", "2", "--out", str(tmp_path)]) == 0
    rows = (tmp_path / "conjecture.md").read_text("utf-8").splitlines()
    assert sum("| exact critic | 0 |" in row for row in rows) == 3
    assert (tmp_path / "conjecture.png").exists()


@pytest.mark.slow
def test_the_returns_of_figures_13_1_and_13_2_are_reproduced(tmp_path):
    list(write_book(tmp_path, ["fig13_1", "fig13_2"]))
    table = (tmp_path / "published_selection.md").read_text("utf-8")
    outcomes = [row.endswith("| yes |") for row in table.splitlines() if "return in" in row]
    assert outcomes == [True] * 9
