"""Schedules that depend on time or on past TD errors, and the linear schedule of ε."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxsigma as js
from tests.helpers import create_dummy_task, run

pytestmark = pytest.mark.unoptimized


def get_sigmas(learner, rewards):
    """With α = 0 and values of 0, each TD error is the reward."""
    agent, sigmas = js.Agent(learner.replace(alpha=0), create_dummy_task(1)), []
    for reward in rewards:
        agent.start(0)
        sigmas.append(agent.observe(reward, 0, terminal=True).sigma)
    return sigmas


class SumsErrors(js.Schedule):
    def create_memory(self):
        return jnp.float32(0)

    def update_memory(self, memory, td_error):
        return memory + td_error + 0.01

    def sigma(self, at):
        return at.memory + at.td_error / 10


@pytest.mark.parametrize("cls", [js.QSigma, js.NStepQSigma, js.DoubleQSigma, js.ActorCritic])
def test_a_schedule_keeps_memory_and_reads_the_last_error(cls):
    sigmas = get_sigmas(cls(sigma=SumsErrors()), [0.1, 0.3, 0.2])
    assert sigmas == pytest.approx([0, 0.11 + 0.01, 0.42 + 0.03])


def test_the_error_ratio_follows_the_size_of_the_errors():
    sigmas = get_sigmas(js.QSigma(sigma=js.ErrorRatio(rate=0.5)), [-8, 0, 0, 3, 100, 0])
    assert sigmas == pytest.approx([1, 1, 2 / 4, 1 / 4, 2 / 4, 1])


@pytest.mark.parametrize("unit", ["episodes", "steps"])
def test_a_linear_schedule_stops_at_its_end(unit):
    sigmas = get_sigmas(js.QSigma(sigma=js.Linear(start=0.9, stop=0.1, **{unit: 4})), [0] * 6)
    assert sigmas == pytest.approx([0.9, 0.7, 0.5, 0.3, 0.1, 0.1])


def test_epsilon_anneals_linearly():
    class ReportsEpsilon(js.Schedule):
        def sigma(self, at):
            return at.epsilon

    target = js.EpsilonGreedy(epsilon=1, final_epsilon=0.2, anneal_steps=4)
    results = run(js.QSigma(sigma=ReportsEpsilon(), target=target), env="cliff_walking", steps=6)
    np.testing.assert_allclose(results.dataset.sigma_used[0, 0], [1, 0.8, 0.6, 0.4, 0.2, 0.2], 1e-6)


@pytest.mark.parametrize(
    ("cls", "settings", "message"),
    [
        (js.Linear, {}, "either episodes or steps"),
        (js.EpsilonGreedy, {"final_epsilon": 0.1}, "given together"),
        (js.EpsilonGreedy, {"final_epsilon": 0, "anneal_steps": 9, "decay": 0.5}, "not both"),
    ],
)
def test_an_incomplete_schedule_is_refused(cls, settings, message):
    with pytest.raises(js.InputError, match=message):
        cls(**settings)
