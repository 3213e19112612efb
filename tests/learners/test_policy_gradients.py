"""Policy-gradient learners against float64 loops whose gradients are finite differences."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import entr, softmax

import jaxsigma as js
from jaxsigma.envs.finite import TabulatedTask
from jaxsigma.learners.reinforce import Reinforce
from jaxsigma.learners.td_actor_critic import TDActorCritic
from tests.helpers import mark_slow, random_mdp, rollout, run
from tests.learners import reference as ref

pytestmark = pytest.mark.unoptimized

ENV, GAMMA, EPISODE_COUNT, TIME_LIMIT = random_mdp(), 0.9, 12, 8
PHI = np.random.default_rng(1).normal(size=(9, 4)) / 2
THETA = np.random.default_rng(2).normal(size=(3, 4))


def differentiate(function, theta):
    offsets = 1e-6 * np.eye(theta.size).reshape(-1, *theta.shape)
    slopes = [(function(theta + offset) - function(theta - offset)) / 2e-6 for offset in offsets]
    return np.reshape(slopes, theta.shape)


def compute_gradients(theta, visit):
    """Return the gradients of ln π(a|s) and of the entropy at s."""
    x = PHI[visit.s]
    return (
        differentiate(lambda t: np.log(softmax(t @ x)[visit.action]), theta),
        differentiate(lambda t: entr(softmax(t @ x)).sum(), theta),
    )


def simulate(learner, env=ENV, gamma=GAMMA):
    """Return a run's episodes and final weights, which a sweep on llvm must reproduce."""
    experiment = js.Experiment(
        learners=[learner],
        env=env,
        features=js.Matrix(rows=PHI),
        episodes=EPISODE_COUNT,
        max_episode_steps=TIME_LIMIT,
        gamma=gamma,
        runs=1,
        record=["weights"],
    )
    iteration_count = (2 * TIME_LIMIT + 1) * EPISODE_COUNT
    episodes, weights = rollout(experiment.simulations()[0], iteration_count, "weights")
    assert len(episodes) == EPISODE_COUNT
    assert {bool(episode[-1].discount) for episode in episodes} == {True, env is not ENV}
    np.testing.assert_allclose(
        experiment.run(backend="llvm").dataset.weights[0, 0], weights, atol=2e-5
    )
    return episodes, weights


@pytest.mark.parametrize(
    ("settings", "gamma"),
    [
        ({"baseline_alpha": 0.2, "entropy_bonus": 0.5}, GAMMA),
        ({"baseline_alpha": 0.2, "entropy_bonus": 0.5}, 1.0),
        ({"discount_gradient": False}, GAMMA),
    ],
    ids=["baseline and entropy", "no discount", "undiscounted gradient"],
)
def test_reinforce(settings, gamma):
    learner = Reinforce(alpha=0.1, initial_weights=THETA, **settings)
    episodes, actual = simulate(learner, gamma=gamma)
    theta, w = THETA.copy(), np.zeros(4)
    for episode in episodes:
        pi = softmax(PHI[[visit.s for visit in episode]] @ theta.T, 1)
        for t, visit in enumerate(episode[:-1]):
            assert visit.probability == pytest.approx(pi[t, visit.action], abs=1e-5)
            g = sum(gamma**k * float(later.reward) for k, later in enumerate(episode[t + 1 :]))
            delta, (score, entropy) = g - w @ PHI[visit.s], compute_gradients(theta, visit)
            w += (learner.baseline_alpha or 0) * delta * PHI[visit.s]
            direction = delta * score + (learner.entropy_bonus or 0) * entropy
            theta += 0.1 * gamma ** (t * learner.discount_gradient) * direction
    np.testing.assert_allclose(actual, theta, atol=2e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"lambda_": 0.7, "critic_lambda": 0.4, "entropy_bonus": 0.5},
        {"lambda_": 0.6, "beta": 0.1},
        *mark_slow({}),
    ],
    ids=["traces and entropy", "average reward", "one step"],
)
def test_td_actor_critic(settings):
    learner = TDActorCritic(alpha=0.1, critic_alpha=0.2, initial_weights=THETA, **settings)
    env, gamma = ENV, GAMMA
    if learner.beta:
        rng = np.random.default_rng(3)
        transitions, rewards = rng.dirichlet(np.ones(9), (9, 3)), rng.normal(1, size=(9, 3))
        env, gamma = js.MDP(transitions=transitions, rewards=rewards), 1.0
    episodes, actual = simulate(learner, env, gamma)
    theta, w, average_reward = THETA.copy(), np.zeros(4), 0.0
    for episode in episodes:
        e, z = np.zeros_like(theta), np.zeros(4)
        for t, (old, new) in enumerate(pairwise(episode)):
            pi = softmax(theta @ PHI[old.s])
            assert old.probability == pytest.approx(pi[old.action], abs=1e-5)
            delta = new.reward + new.discount * w @ PHI[new.s] - average_reward - w @ PHI[old.s]
            average_reward += (learner.beta or 0) * delta
            score, entropy = compute_gradients(theta, old)
            z = gamma * (learner.critic_lambda or learner.lambda_) * z + PHI[old.s]
            e = gamma * learner.lambda_ * e + gamma**t * score
            w += 0.2 * delta * z
            theta += 0.1 * (delta * e + gamma**t * (learner.entropy_bonus or 0) * entropy)
    np.testing.assert_allclose(actual, theta, atol=2e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"n": 3, "sigma": 0.4, "backup": "unified", "entropy_bonus": 0.5},
        {"critic": "greedy", "backup": "off_policy_acting"},
        *mark_slow({"critic": "greedy", "n": 3, "backup": "importance_sampled"}),
    ],
    ids=["n steps and entropy", "greedy", "greedy with n steps"],
)
def test_actor_critic(settings):
    behavior = js.Boltzmann(temperature=2.0)
    learner = js.ActorCritic(
        alpha=0.1, actor_alpha=0.2, initial_weights=THETA, behavior=behavior, **settings
    )
    episodes, actual = simulate(learner)
    w, theta, n, is_greedy = THETA.copy(), np.zeros((3, 4)), learner.n or 1, bool(learner.critic)
    for episode in episodes:
        end, visits = len(episode) - 1, []
        for now in range(end + n):
            if now <= end:
                visit, q = episode[now], w @ PHI[episode[now].s]
                policies = {"pi": softmax(theta @ PHI[visit.s]), "mu": softmax(q / 2)}
                acting = policies["mu" if is_greedy else "pi"][visit.action]
                assert visit.probability == pytest.approx(acting, abs=1e-5)
                omega = (
                    np.eye(3)[q.argmax()] if is_greedy else ref.omega("unified", policies, visit)
                )
                visits.append(SimpleNamespace(q=q, omega=omega, acting=acting))
            if 0 < now <= end:
                old = episode[now - 1]
                pi, q = softmax(theta @ PHI[old.s]), w @ PHI[old.s]
                rho = pi[old.action] / visits[now - 1].acting if is_greedy else 1
                score, entropy = compute_gradients(theta, old)
                bonus = (learner.entropy_bonus or 0) * entropy
                theta += 0.2 * (rho * (q[old.action] - pi @ q) * score + bonus)
            if (t := now - n) >= 0:
                g = None
                for k in range(min(now, end), t, -1):
                    q = visits[k].q.copy()
                    q[episode[k].action] = q[episode[k].action] if g is None else g
                    g = episode[k].reward + episode[k].discount * visits[k].omega @ q
                action, x = episode[t].action, PHI[episode[t].s]
                w[action] += 0.1 * (g - w[action] @ x) * x
    np.testing.assert_allclose(actual, w, atol=2e-5)


def test_a_truncated_log_does_not_bootstrap_and_gives_the_policy():
    """The returns are −2 and −1, so θ[right] changes by −2·½·ln 3, then by P(right)·ln 3."""
    agent = js.Agent(Reinforce(alpha=np.log(3)), "short_corridor", "native", max_episode_steps=2)
    agent.learn_transitions([0, 1], [1, 0], [-1, -1], [1, 2])
    right = -np.log(3) + 0.1 * np.log(3)
    np.testing.assert_allclose(agent.weights, [[-right], [right]], atol=1e-6)
    np.testing.assert_allclose(
        agent.predict_policy([2], greedy=False), [softmax([-right, right])], atol=1e-6
    )
    np.testing.assert_array_equal(agent.predict_policy([2]), [[1, 0]])


def test_evaluation_takes_the_most_probable_action():
    learner = Reinforce(alpha=0, initial_weights=[[0, 0.1, 0], [0.1, 0, 0.1]])
    results = run(learner, env="short_corridor", episodes=1, runs=2, record=["evaluation_return"])
    np.testing.assert_array_equal(results.scores("mean_evaluation_return"), [[-3, -3]])


def test_a_diverged_run_is_reported_where_action_0_is_unavailable():
    env = TabulatedTask(
        successor=np.zeros((1, 3, 1)), reward=1, terminal=1, available=[[False, True, True]]
    )
    with pytest.warns(js.DivergenceWarning):
        results = run(Reinforce(alpha=0.1, baseline_alpha=1e10), env=env, episodes=9, runs=1)
    assert results.dataset.diverged.all()


def test_unset_critic_settings_are_not_stored():
    assert not {"n", "critic", "entropy_bonus"} & js.ActorCritic().summary.keys()


@pytest.mark.parametrize(
    ("cls", "settings", "task", "reason"),
    [
        (Reinforce, {}, {"record": ["error"]}, "reinforce learns action preferences"),
        (TDActorCritic, {}, {"record": ["error"]}, "td_actor_critic learns action preferences"),
        (Reinforce, {}, {"max_episode_steps": 10**8}, "needs max_episode_steps ≤ 10,000,000"),
        (Reinforce, {"entropy_bonus": 1, "optimizer": "obgd"}, {}, "takes no entropy_bonus"),
        (js.ActorCritic, {"entropy_bonus": 1, "optimizer": "idbd"}, {}, "takes no entropy_bonus"),
        (TDActorCritic, {"beta": 0.1}, {"gamma": 0.9}, "set gamma = 1, not 0.9"),
        (TDActorCritic, {"beta": 0.1}, {}, "short_corridor terminates"),
        (js.ActorCritic, {"n": 2, "lambda_": 0.5}, {}, "lambda must be 0"),
        (js.ActorCritic, {"critic": "greedy", "sigma": 0.5}, {}, "sigma has no effect"),
    ],
)
def test_invalid_settings_are_refused(cls, settings, task, reason):
    with pytest.raises(js.InputError, match=reason):
        run(cls(**settings), env="short_corridor", episodes=1, **task)


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner",
    [
        Reinforce(baseline_alpha=0.1, entropy_bonus=0.1),
        TDActorCritic(lambda_=0.5, entropy_bonus=0.1),
        js.ActorCritic(n=3, critic="greedy", entropy_bonus=0.1),
    ],
    ids=lambda learner: learner.name,
)
def test_a_learner_passes_the_check(learner):
    js.check(learner)


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner",
    [Reinforce(baseline_alpha=0.001), TDActorCritic(lambda_=0.8, discount_gradient=False)],
    ids=lambda learner: learner.name,
)
def test_a_network_learns_cartpole(learner):
    """A uniformly random policy lasts about 22 steps."""
    network = js.MLP(hidden_sizes=[16])
    learner = learner.replace(network=network, optimizer="adam", entropy_bonus=0.01)
    results = js.Experiment(learners=[learner], env="cartpole", episodes=300, runs=8).run(
        backend="llvm"
    )
    assert results.scores("final_return").mean() > 50
