"""Policies."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import jaxsigma as js
from jaxsigma.numerics import sample_index
from jaxsigma.step import Clock, create_idle_step
from tests.helpers import DRAW_COUNT, create_dummy_task, draw_streams

pytestmark = pytest.mark.unoptimized


ENV = create_dummy_task(1, 4).tables


def get_probabilities(policy, values, clock=(0, 0), allowed=None):
    step = create_idle_step(ENV, jnp.int32(0), js.Noise.of(0), Clock(*map(jnp.int32, clock)))
    return policy.bind(ENV).probabilities(jnp.float32(values), step._replace(allowed=allowed))


@pytest.mark.parametrize(
    ("policy", "values", "expected"),
    [
        (js.EpsilonGreedy(epsilon=0.2), [1, 0, 1, 0], [0.45, 0.05, 0.45, 0.05]),
        (js.EpsilonGreedy(epsilon=0.2), [0, 5e-7], [0.1, 0.9]),
        (js.Greedy(), [2, 0, 2], [0.5, 0, 0.5]),
        (js.Greedy(), [0] * 18 + [1, 1], [0] * 18 + [0.5, 0.5]),
        (js.Boltzmann(), [1000, 999], [0.7311, 0.2689]),
        (js.Boltzmann(), [-1000, -1001], [0.7311, 0.2689]),
        (js.Boltzmann(temperature=1e-30), [1e10, 0], [1, 0]),
    ],
)
def test_probabilities_and_sampled_frequencies(policy, values, expected):
    probabilities = get_probabilities(policy, values)
    assert_allclose(probabilities, expected, atol=5e-5)
    drawn = jax.vmap(sample_index, (None, 0))(probabilities, draw_streams()["action"])
    assert_allclose(np.bincount(drawn, minlength=len(values)) / DRAW_COUNT, expected, atol=0.005)


@given(
    st.lists(st.floats(-1e6, 1e6, width=32), min_size=4, max_size=4),
    st.lists(st.booleans(), min_size=4, max_size=4).filter(any),
    st.sampled_from([js.EpsilonGreedy(), js.Greedy(), js.Boltzmann()]),
    st.sampled_from([0.0, 0.5, 1 - 2.0**-24]),
)
def test_an_action_that_a_state_lacks_is_never_taken(values, allowed, policy, uniform):
    probabilities = get_probabilities(policy, values, allowed=jnp.array(allowed))
    assert probabilities.sum() == pytest.approx(1, abs=1e-6)
    assert not probabilities[~np.array(allowed)].any()
    assert probabilities[sample_index(probabilities, uniform)] > 0


def test_epsilon_decays_by_episode_or_by_step():
    by_episode = js.EpsilonGreedy(epsilon=0.8, decay=0.5)
    assert get_probabilities(by_episode, [1, 0], (2, 99))[1] == pytest.approx(0.1, rel=1e-6)
    slowly = js.EpsilonGreedy(epsilon=1, decay=0.9999999, per="step")
    assert get_probabilities(slowly, [1, 0], (0, 10**7))[1] == pytest.approx(0.5 / np.e, rel=1e-5)
    assert get_probabilities(js.EpsilonGreedy(decay=0), [1, 0])[1] == pytest.approx(0.05)


@pytest.mark.parametrize(("per", "clock"), [(None, (1, 0)), ("episode", (1, 0)), ("step", (0, 1))])
def test_a_decay_stops_at_final_epsilon(per, clock):
    policy = js.EpsilonGreedy(epsilon=1, decay=0.995, final_epsilon=0.05, per=per)
    for count in (0, 100, 597, 598, 10**6):
        probability = get_probabilities(policy, [1, 0], np.multiply(clock, count))[1]
        assert 2 * probability == pytest.approx(max(0.05, 0.995**count), rel=1e-5)


@pytest.mark.parametrize(("per", "start"), [(None, 1), ("step", 1), ("step", 0)])
def test_annealing_counts_steps(per, start):
    policy = js.EpsilonGreedy(epsilon=start, final_epsilon=0.2, anneal_steps=100, per=per)
    js.Experiment(env="cliff_walking", steps=1, learners=[js.Sarsa(behavior=policy)])
    assert 2 * get_probabilities(policy, [1, 0], (2, 50))[1] == pytest.approx((start + 0.2) / 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"final_epsilon": 0.1, "anneal_steps": 100, "per": "episode"}, "which counts steps"),
        ({"decay": 0.9, "final_epsilon": 0.2}, "cannot exceed epsilon = 0.1"),
        ({"anneal_steps": 100}, "given together"),
    ],
)
def test_conflicting_settings_of_epsilon_are_refused(settings, message):
    with pytest.raises(js.InputError, match=message):
        js.EpsilonGreedy(**settings)


def test_only_a_unit_other_than_the_default_needs_a_decay():
    def create_experiment(per):
        learner = js.Sarsa(behavior=js.EpsilonGreedy(per=per))
        return js.Experiment(env="cliff_walking", steps=1, learners=[learner])

    create_experiment("episode")
    with pytest.raises(js.InputError, match="per has no effect, because decay is 1"):
        create_experiment("step")
