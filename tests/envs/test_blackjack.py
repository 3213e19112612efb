"""Blackjack's exact values, against those of an independent calculation."""

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.envs.blackjack import Blackjack
from jaxsigma.exact.markov_chain import build_chain

ENV = Blackjack()


def test_the_values_of_sticking_on_20():
    values = js.exact.policy_values(ENV, ENV.target_policy())
    states = [ENV.get_state(*state) for state in ((20, 10), (21, 1), (13, 2, True))]
    assert list(values[states]) == pytest.approx([0.43496, 0.63844, -0.27720], abs=5e-6)
    assert ENV.tables.start @ values == pytest.approx(-0.35011, abs=5e-6)


def test_the_optimal_policy_is_that_of_figure_5_2():
    q = np.asarray(js.exact.action_values(ENV, js.exact.optimal_values(ENV)))
    lowest_totals = np.array([[17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19, *[18] * 7, 19, 19]])
    expected = np.arange(12, 22)[:, None] >= lowest_totals[:, None]
    assert np.array_equal(q[:200].argmax(1).reshape(2, 10, 10) == 0, expected)
    assert list(q[ENV.get_state(12, 4)]) == pytest.approx([-0.21106, -0.21354], abs=5e-6)


def test_the_time_limit_is_the_longest_episode():
    transitions = build_chain(ENV.tables, ENV.tables.uniform_policy())[0].toarray()
    assert np.linalg.matrix_power(transitions, ENV.get_time_limit() - 1).any()
    assert not np.linalg.matrix_power(transitions, ENV.get_time_limit()).any()


def test_start_distributions():
    assert list(Blackjack(start="uniform").tables.start) == pytest.approx([1 / 200] * 200 + [0])
    one_state = Blackjack(player_total=13, dealer_card=2, usable_ace=True)
    assert list(one_state.tables.start_states) == [ENV.get_state(13, 2, True)]
    assert list(Blackjack(player_total=21).tables.start_states // 10) == [9] * 10 + [19] * 10


def test_an_invalid_hand_is_refused():
    with pytest.raises(js.InputError, match="player_total"):
        Blackjack(player_total=11)
    with pytest.raises(js.InputError, match="not 12 and 11"):
        ENV.get_state(12, 11)


@pytest.mark.slow
def test_the_task_passes_the_check():
    js.check(ENV)
