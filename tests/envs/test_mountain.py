import gymnasium
import jax.numpy as jnp
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import jaxsigma as js

pytestmark = pytest.mark.unoptimized

NOISE = js.Noise.of(0)


@given(st.floats(-1.19, 0.4), st.floats(-0.07, 0.07), st.integers(0, 2))
def test_mountain_car_matches_gymnasium(x, v, action):
    reference = gymnasium.make("MountainCar-v0").unwrapped
    reference.state = (x, v)
    outcome = js.MountainCar().step((jnp.float32(x), jnp.float32(v)), jnp.int32(action), NOISE)
    assert_allclose(outcome.state, reference.step(action)[0], atol=1e-6)


def test_mountain_cliff_restarts_within_the_episode():
    (x, v), reward, terminal = js.MountainCliff().step(
        (jnp.float32(-1.19), jnp.float32(-0.05)), jnp.int32(0), NOISE
    )
    assert (-0.6 <= x < -0.4, v, reward, terminal) == (True, 0, -100, False)
