"""Running statistics stay accurate in float32 over long runs."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.normalization import Normalizer
from jaxsigma.step import RunContext, create_idle_step


def add_steps(observations, rewards, gamma):
    basis = SimpleNamespace(size=1, get_vector=lambda x: x)
    basis.encode = lambda env, observation: observation
    task = RunContext(None, basis, jnp.float32(gamma))
    idle = create_idle_step(js.CartPole(), jnp.zeros(1), js.Noise.of(0), None)

    def add_step(normalizer, row):
        step = idle._replace(observation=row[:1], reward=row[1], moved=jnp.bool_(True))
        return normalizer.add_step(task, step), None

    rows = np.stack([observations, rewards], 1, dtype=np.float32)
    return jax.jit(lambda: jax.lax.scan(add_step, Normalizer.create(task, True, True), rows)[0])()


@pytest.mark.parametrize("gamma", [0, 1])
def test_moments_follow_a_shift_that_is_small_beside_the_mean(gamma):
    samples = np.random.default_rng(0).normal(np.repeat([1000, 1002], 150_000))
    normalizer = add_steps(samples, samples, gamma)
    sums = samples.cumsum() if gamma else samples
    for moments, data in ((normalizer.inputs, samples), (normalizer.returns, sums)):
        assert moments.mean.value == pytest.approx(data.mean(), rel=1e-7)
        assert moments.scale == pytest.approx(1 / data.std(), rel=1e-6)
