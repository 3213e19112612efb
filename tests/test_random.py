"""Random numbers."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from hypothesis import given, strategies as st
from jax.extend.random import threefry_2x32

import jaxsigma as js
from jaxsigma.random import XOSHIRO_STREAMS, threefry
from tests.helpers import DRAW_COUNT, draw_streams

pytestmark = pytest.mark.unoptimized


def test_noise_folds_in_an_index():
    def draw_both(index):
        noise = js.Noise.of(0).fold_in(index)
        return noise.uniform("plan"), noise.uniform("action"), noise.advance().uniform("plan")

    draws = np.array(jax.jit(jax.vmap(draw_both))(jnp.arange(2000)))
    assert abs(draws.mean(1) - 0.5).max() < 0.03
    assert abs(np.corrcoef(draws) - np.eye(3)).max() < 0.1
    assert js.Noise.of(0).advance().fold_in(0).uniform("plan") not in draws[0, :1]


def test_a_jax_key_is_a_seed():
    expected = js.Noise.of(7).uniform("action")
    for key in (jax.random.key(7), jax.random.PRNGKey(7)):
        assert js.Noise.of(key).uniform("action") == expected
    with pytest.raises(js.InputError, match="seed must be an integer or one threefry key"):
        js.Noise.of(jax.random.split(jax.random.key(7)))


@given(st.lists(st.integers(0, 2**32 - 1), min_size=4, max_size=4))
def test_the_generator_is_threefry(words):
    key, counter = jnp.uint32(words[:2]), jnp.uint32(words[2:])
    chex.assert_trees_all_equal(jnp.stack(threefry(key, counter)), threefry_2x32(key, counter))


def test_the_frequent_streams_take_turns_at_xoshiro():
    """Blackman & Vigna's xoshiro128plusplus.c gives these words from the state 1, 2, 3, 4."""
    words = [641, 1573767, 3222811527, 3517856514, 836907274, 4247214768]
    noise = js.Noise.of(0)._replace(xoshiro_state=jnp.unstack(jnp.uint32([1, 2, 3, 4])))
    drawn = [at.uniform(name) for at in (noise, noise.advance()) for name in XOSHIRO_STREAMS]
    assert drawn == [(word >> 8) / 2**24 for word in words]


@pytest.mark.parametrize("name", ["action", "sigma"])
def test_streams_are_uniform_and_independent(name):
    others = draw_streams(run=1), draw_streams(seed=1), draw_streams(seed=2**32)
    streams = [*draw_streams().values(), *(other[name] for other in others)]
    streams += [np.roll(draw_streams()[name], 1)]
    assert all(scipy.stats.kstest(each, "uniform").pvalue > 1e-3 for each in streams)
    assert abs(np.corrcoef(streams) - np.eye(len(streams))).max() < 4 / np.sqrt(DRAW_COUNT)


def test_the_first_draws_of_neighboring_runs_are_independent():
    def first_draws(run):
        return [js.Noise.of(0, run).advance().uniform(name) for name in XOSHIRO_STREAMS]

    draws = np.array(jax.jit(jax.vmap(first_draws))(jnp.arange(DRAW_COUNT)))
    assert all(scipy.stats.kstest(each, "uniform").pvalue > 1e-3 for each in draws)
    assert abs(np.corrcoef(draws[:, 1:], draws[:, :-1]) - np.eye(6)).max() < 4 / np.sqrt(DRAW_COUNT)


def test_normal_draws():
    assert scipy.stats.kstest(js.Noise.of(0).normal("reward", (DRAW_COUNT,)), "norm").pvalue > 1e-3
