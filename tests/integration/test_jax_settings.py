"""Unusual settings of JAX change no result."""

import pytest

from tests.helpers import run_command

pytestmark = pytest.mark.unoptimized


@pytest.mark.slow
def test_unusual_jax_settings_and_no_home_directory():
    script = """
import jaxsigma as js
learners = [js.QSigma(sigma="count", lambda_=0.5), js.NStepSarsa(features="fourier")]
experiment = js.Experiment(env="windy_gridworld", learners=learners, steps=300, runs=2)
agent = js.Agent("sarsa", "cliff_walking")
agent.start(0)
print(
    experiment.run().dataset.steps.sum().item(),
    experiment.replace(learners=["sarsa"]).run(backend="xla").dataset.steps.sum().item(),
    js.prepare("td", "random_walk", steps=9).run().mean_return,
    agent.observe(-1, 1).td_error,
)
"""
    settings = {"JAX_DEBUG_NANS": "1", "JAX_NUMPY_DTYPE_PROMOTION": "strict", "HOME": "/dev/null"}
    done = run_command(script=script, JAX_NUMPY_RANK_PROMOTION="raise", **settings)
    assert done.stdout.split() == ["1200", "600", "0.0", "-1.0"], done.stderr
