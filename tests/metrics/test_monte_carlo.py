"""Prediction on a continuous task whose values have a closed form."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxsigma as js
from tests.helpers import run

pytestmark = pytest.mark.unoptimized


class Conveyor(js.Environment):
    """Moves right by 1/4 from a uniform start in [0, 1/4), and pays the action."""

    actions, low, high = 2, (0.0,), (1.25,)

    def reset(self, noise):
        return noise.uniform("start", (1,)) / 4

    def step(self, state, action, noise):
        return js.Outcome(state + 0.25, action, state[0] >= 0.75)


class ByPosition(js.Policy):
    """Takes action 1 with probability `left` in the left half, and 0.2 in the right half."""

    left: js.Probability = 0.9

    def probabilities(self, values, step):
        p = jnp.where(step.observation[0] < 0.5, self.left, 0.2)
        return jnp.stack([1 - p, p])


VALUES = np.array([2.2, 1.3, 0.4, 0.2])
SETTINGS = {"env": Conveyor(), "features": js.Aggregation(groups=5), "steps": 40_000, "runs": 4}


def test_sampled_values_match_the_exact_ones():
    learner = js.TD(target=ByPosition(), behavior="uniform")
    error = js.prepare(learner, Conveyor(), steps=10**5).recorder.metrics["error"]
    cells = (error.observations[:, 0] * 4).astype(int)
    assert np.bincount(cells).min() > 40  # of 256 states, from four equally likely cells
    assert abs(error.values - VALUES[cells]).max() < 4 * np.sqrt(0.5 / 256)


@pytest.mark.slow
def test_off_policy_learners_approach_the_targets_values():
    policies = {"target": ByPosition(), "behavior": ByPosition(left=0.4), "alpha": 0.002}
    results = run(*(cls(**policies) for cls in (js.TD, js.TDRC, js.EmphaticTD)), **SETTINGS)
    assert results.main_score == "mean_error"
    assert (results.dataset.error[..., 0] > 1).all()
    assert (results.scores("final_error") < 0.1).all()


def test_a_behavior_without_coverage_is_refused():
    with pytest.raises(js.InputError, match=r"never takes action 1 at observation \[0\.[0-4]"):
        run(js.TD(target=ByPosition(), behavior=ByPosition(left=0)), **SETTINGS)


def test_a_target_whose_episodes_are_too_long_is_refused():
    with pytest.raises(js.InputError, match=r"set gamma to at most 0\.9994"):
        run("td", env="mountain_car", steps=10)
