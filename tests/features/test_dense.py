import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsigma as js
from jaxsigma import exact

pytestmark = pytest.mark.unoptimized


def test_dense_features_follow_their_formulas():
    point = jnp.float32([0.25, 0.5])
    assert_allclose(js.Polynomial(order=1).vector(point), [1, 0.5, 0.25, 0.125])
    assert_allclose(
        js.Fourier(order=1).vector(point), np.cos(np.pi * np.array([0, 0.5, 0.25, 0.75])), atol=3e-7
    )
    squares = np.array([0.3125, 0.3125, 0.8125, 0.8125])
    assert_allclose(js.RadialBasis(centers=2).vector(point), np.exp(-2 * squares), rtol=1e-6)


def test_random_fourier_features_approximate_their_kernels():
    phi = exact.feature_matrix(js.RandomWalk(states=3), js.RandomFourier(count=50_000))
    expected = [np.exp(-np.array([5, 2, 1, 0.5]) * distance**2).sum() for distance in range(3)]
    assert_allclose(phi @ phi[0], expected, atol=0.03)


def test_collision_samples_three_features_per_state_for_each_run():
    first, second = (exact.feature_matrix(js.Collision(), js.Native(), run=run) for run in (0, 1))
    assert first.sum(1).tolist() == [3] * 8
    assert (first != second).any()
