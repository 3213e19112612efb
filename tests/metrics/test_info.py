"""A learner's own scalars are recorded like any metric."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsigma as js
from tests.helpers import run

pytestmark = pytest.mark.unoptimized

SETTINGS = {"env": "cliff_walking", "steps": 10, "max_episode_steps": 3, "runs": 1}


class Reports(js.Sarsa):
    def step(self, state, task, step):
        state, decision = super().step(state, task, step)
        count = jnp.where(step.first, 1000, step.clock.step)
        info = {"Count": count, "even": jnp.where(count % 2, jnp.nan, count), "steps": count}
        return state, decision._replace(info=info)


def test_info_is_averaged_over_the_transitions_that_report_it(tmp_path):
    record = ["info.Count", {"name": "info", "key": "even"}]
    results = run(Reports(), "sarsa", record=record, record_every=5, **SETTINGS)
    assert_array_equal(results["Reports"].Count, [[2, 7]])
    assert_array_equal(results["Reports"].even, [[2, 7]])
    assert results.scores("mean_Count")[0] == 4.5
    assert results.scores("final_even")[0] == 8
    assert np.isnan(results.scores("mean_even")[1])
    assert js.plots.curves(results, metric="even").axes[0].lines


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("info.count", "no learner returns 'count'"),
        ("info.steps", "already have a 'steps'"),
        ("info.reward", "already have a 'reward'"),
        ("info.a/b", "letters, digits and underscores"),
    ],
)
def test_a_name_that_is_missing_or_taken_is_refused(name, message):
    with pytest.raises(js.InputError, match=message):
        run(Reports(), record=[name], **SETTINGS)


@pytest.mark.parametrize(
    "learner",
    [
        js.Sarsa(),
        js.TD(),
        js.NStepSarsa(n=1),
        js.DQN(optimizer="sgd", learning_starts=1, batch_size=3),
    ],
)
def test_a_neural_learner_reports_its_loss_and_its_gradients_norm(learner):
    """From zeros, δ = 3. The gradient of δ²/2 is δ·x for the weights and δ for the bias."""
    network = js.MLP(hidden_sizes=[], init="zeros")
    with jax.disable_jit():
        agent = js.Agent(learner.replace(network=network), "mountain_car")
        agent.start([2, 2], 0)
        info = agent.observe(3, [0, 0], terminal=True).info
    assert_allclose([info["loss"], info["gradient_norm"]], [4.5, 3 * 3], rtol=1e-6)
