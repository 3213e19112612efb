"""Learners' errors and returns, compared with rlax."""

from itertools import pairwise

import jax
import numpy as np
import pytest
import rlax
from numpy.testing import assert_allclose
from scipy.special import softmax

import jaxsigma as js
from tests.helpers import random_mdp, record_history

pytestmark = pytest.mark.unoptimized


ENV = random_mdp()


SOFT = js.Boltzmann(temperature=0.5)


TABLE = np.random.default_rng(3).normal(size=(3, 9))


def get_columns(episode):
    """States, actions, σ, and the rewards and discounts of the transitions."""
    s, a, sigma = (
        np.array([getattr(at, name, 0) for at in episode]) for name in ("s", "action", "sigma")
    )
    r, discount = (
        np.array([getattr(at, name) for at in episode[1:]]) for name in ("reward", "discount")
    )
    return s, a, sigma, r, discount


def assert_forward_view(learner, errors, table=TABLE):
    """With weights all but frozen, the updates add up to α times the forward view's errors."""
    alpha = 1e-9
    # The table sits in weights too large to move, and the one-hot weights collect the updates.
    features = js.Matrix(rows=np.hstack([np.eye(9), table.T / 1e3]))
    start = np.hstack([np.zeros((len(table), 9)), 1e3 * np.eye(len(table))])
    episodes, weights = record_history(
        learner.replace(alpha=alpha, initial_weights=start), "weights", features=features
    )
    expected = np.zeros_like(table)
    for episode in episodes:
        # rlax compiles once for one length, and earlier steps do not affect a later step's error.
        padding = 1 + max(map(len, episodes)) - len(episode)
        s, a, *rest = (np.pad(column, (padding, 0), "edge") for column in get_columns(episode))
        indices = a[padding:-1] * (len(table) > 1), s[padding:-1]
        np.add.at(expected, indices, np.asarray(errors(table.T[s], a, *rest))[padding:])
    assert abs(expected).max() > 3
    assert_allclose(weights[:, :9] / alpha, expected, atol=1e-3)


def general_errors(q, a, r, discount, v, c):
    taken = q[np.arange(len(q)), a]
    returns = jax.jit(rlax.general_off_policy_returns_from_q_and_v)(
        taken[1:-1], v[1:], r, discount, c[1:-1]
    )
    return returns - taken[:-1]


@pytest.mark.parametrize("form", ["traces", "de_asis", "control_variates"])
def test_q_sigma_returns_agree_with_rlax(form):
    def errors(q, a, sigma, r, discount):
        pi, rows = softmax(q / 0.5, 1), np.arange(len(q))
        v = (pi * q).sum(1)
        v = v if form == "control_variates" else sigma * q[rows, a] + (1 - sigma) * v
        c = (0.8 if form == "traces" else 1) * (sigma + (1 - sigma) * pi[rows, a])
        return general_errors(q, a, r, discount, v, c)

    learner = js.QSigma(lambda_=0.8) if form == "traces" else js.NStepQSigma(n=12, form=form)
    assert_forward_view(learner.replace(sigma="random", target=SOFT), errors)


def test_retrace_agrees_with_rlax():
    def errors(q, a, sigma, r, discount):
        pi, mu = softmax(q / 0.5, 1), np.full(len(r), 1 / 3)
        return jax.jit(rlax.retrace)(q[:-1], q[1:], a[:-1], a[1:], r, discount, pi[1:], mu, 0.8)

    assert_forward_view(js.Retrace(lambda_=0.8, target=SOFT, behavior="uniform"), errors)


def test_sarsa_lambda_agrees_with_rlax():
    def errors(q, a, sigma, r, discount):
        return jax.jit(rlax.sarsa_lambda)(q[:-1], a[:-1], r, discount, q[1:], a[1:], 0.8)

    assert_forward_view(js.Sarsa(lambda_=0.8), errors)


def test_watkins_q_lambda_agrees_with_rlax():
    def errors(q, a, sigma, r, discount):
        cut = 0.8 * (a == q.argmax(1))[1:]
        return jax.jit(rlax.q_lambda)(q[:-1], a[:-1], r, discount, q[1:], cut)

    assert_forward_view(js.QLearning(lambda_=0.8, behavior=js.EpsilonGreedy(epsilon=0.5)), errors)


@pytest.mark.parametrize(
    "learner", [js.TD(lambda_=0.8), js.LambdaReturn(lambda_=0.8), js.NStepTD(n=3)]
)
def test_state_returns_agree_with_rlax(learner):
    def errors(v, a, sigma, r, discount):
        v = v[:, 0]
        if isinstance(learner, js.NStepTD):
            return (
                jax.jit(rlax.n_step_bootstrapped_returns, static_argnums=3)(r, discount, v[1:], 3)
                - v[:-1]
            )
        return jax.jit(rlax.td_lambda)(v[:-1], r, discount, v[1:], 0.8)

    assert_forward_view(learner, errors, TABLE[:1])


@pytest.mark.parametrize(
    ("learner", "error"),
    [
        (js.Sarsa(), lambda q, a, r, g, q2, a2: rlax.sarsa(q, a, r, g, q2, a2)),
        (js.QLearning(), lambda q, a, r, g, q2, a2: rlax.q_learning(q, a, r, g, q2)),
        (
            js.ExpectedSarsa(behavior=SOFT),
            lambda q, a, r, g, q2, a2: rlax.expected_sarsa(q, a, r, g, q2, softmax(q2 / 0.5)),
        ),
    ],
)
def test_td_errors_agree_with_rlax(learner, error):
    episodes, _ = record_history(learner.replace(alpha=0, initial_weights=TABLE))
    for episode in episodes[:8]:
        for old, new in pairwise(episode):
            expected = error(
                TABLE[:, old.s], old.action, new.reward, new.discount, TABLE[:, new.s], new.action
            )
            assert new.td_error == pytest.approx(float(expected), abs=1e-5)


def test_double_q_learning_agrees_with_rlax():
    learner = js.DoubleQSigma(backup="off_policy_acting", sigma=0, target="greedy", alpha=0)
    agent = js.Agent(learner, ENV, gamma=0.9)
    tables = TABLE.T.astype(np.float32), TABLE[::-1].T.astype(np.float32) + 1
    first, second = (agent.state.first._replace(w=table) for table in tables)
    agent.state = agent.state._replace(first=first, second=second)
    agent.start(0, action=1)
    updated = []
    for state in range(8):
        error = agent.observe(0.5, state + 1, action=1).td_error
        candidates = [
            rlax.double_q_learning(own[state], 1, 0.5, 0.9, other[state + 1], own[state + 1])
            for own, other in (tables, tables[::-1])
        ]
        (index,) = np.flatnonzero(np.isclose(error, candidates, atol=1e-5))
        updated.append(index)
    assert set(updated) == {0, 1}
