"""Users' own features, from the class to the learned weights."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxsigma as js
from tests.helpers import run

pytestmark = pytest.mark.unoptimized


class Line(js.Environment):
    """Visits 2, 4 and 6, which are the positions 0, ½ and 1, and pays 1 for each step."""

    actions = 1
    low, high = (2.0,), (6.0,)

    def reset(self, noise):
        return jnp.array([2.0])

    def step(self, state, action, noise):
        return js.Outcome(state + 2, reward=1.0, terminal=state[0] == 6)


CHAIN = js.tabulate(
    successor=[[[1]], [[2]], [[2]]], reward=1, terminal=[[[0]], [[0]], [[1]]], start=0
)


class Affine(js.Features):
    slope: js.Positive = 1.0

    def size(self, env):
        return 2

    def vector(self, position):
        return jnp.array([1, self.slope * position[0]])


class BiasAndHalf(js.SparseFeatures):
    def size(self, env):
        return 3

    def active(self, position):
        return [jnp.int32(0), 1 + jnp.int32(position[0] > 0.25)]


@pytest.mark.parametrize("env", [Line(), CHAIN], ids=["continuous", "finite"])
@pytest.mark.parametrize(
    ("features", "settings", "expected"),
    [
        # x = (1, 0), (1, 1), (1, 2), so δ = 1, 1 and 1 − 2.
        (Affine(slope=2), {}, [0.5, -0.5]),
        # z = (1, 0), (3/2, 1), (7/4, 5/2), so δ = 1, 1 and 1 − 9/4.
        (Affine(slope=2), {"lambda_": 0.5}, [0.15625, -1.0625]),
        # x = (1, 1, 0), (1, 0, 1), (1, 0, 1), so δ = 1, 1 and 1 − 3/2.
        (BiasAndHalf(), {}, [0.75, 0.5, 0.25]),
        # z = (1, 1, 0), (1, 1/2, 1), (1, 1/4, 1), with the same δ.
        (BiasAndHalf(), {"lambda_": 0.5, "trace": "replacing"}, [0.75, 0.6875, 0.25]),
    ],
)
def test_one_episode_matches_the_worked_updates(env, features, settings, expected):
    learner = js.Sarsa(alpha=0.5, **settings)
    results = run(learner, env=env, features=features, episodes=1, runs=1, record=["weights"])
    np.testing.assert_allclose(results.dataset.weights.values.ravel(), expected, rtol=1e-6)


@pytest.mark.parametrize("features", ["tile_coding", "fourier", Affine()])
def test_features_refuse_unbounded_observations(features):
    class UnboundedLine(Line):
        high = (np.inf,)

    with pytest.raises(js.InputError, match=r"finite bounds, but observation\[0\] .* 2 to inf"):
        js.prepare("sarsa", UnboundedLine(), features, steps=1)
