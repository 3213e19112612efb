"""The differential learners and reward centering, against plain float64 versions."""

import itertools

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.learners.centering import CenteredQSigma
from jaxsigma.learners.differential import DifferentialQSigma, DifferentialSarsa
from tests.helpers import mark_slow, random_mdp, rollout, run

pytestmark = pytest.mark.unoptimized

ALPHA, BETA, ETA, GAMMA = 0.3, 0.05, 0.25, 0.9
PI, MU = np.array([0.6, 0.3, 0.1]), np.array([0.2, 0.3, 0.5])
POLICIES = {"target": js.Fixed(table=PI), "behavior": js.Fixed(table=MU)}
Q_LEARNING = {
    "backup": "off_policy_acting",
    "sigma": 0,
    "target": "greedy",
    "choose_action": "after",
}


def record_episodes(learner):
    """Return a run's episodes, of which some terminate and some are truncated, and its values."""
    simulation = js.prepare(learner, random_mdp(), gamma=1, steps=1000, max_episode_steps=8)
    episodes, values = rollout(simulation, 200)
    assert {episode[-1].discount > 0 for episode in episodes} == {True, False}
    return episodes, values


def learn_differential_values(episodes, compute_next_value):
    q, average_reward = np.zeros((9, 3)), 0.0
    for episode, following in zip(episodes, [*episodes[1:], None], strict=True):
        for before, after in itertools.pairwise(episode):
            reached = after if after.discount else following and following[0]
            if reached:
                target = float(after.reward) - average_reward + compute_next_value(q, reached)
                delta = target - q[before.s, before.action]
                average_reward += BETA * delta
                q[before.s, before.action] += ALPHA * delta
    return q


def test_differential_sarsa_matches_the_pseudocode():
    episodes, values = record_episodes(DifferentialSarsa(alpha=ALPHA, beta=BETA))
    expected = learn_differential_values(episodes, lambda q, step: q[step.s, step.action])
    np.testing.assert_allclose(values, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("backup", "ratios", "averaged"),
    [
        ("off_policy_acting", np.ones(3), PI),
        ("importance_sampled", PI / MU, PI),
        ("unified", np.ones(3), MU),
    ],
)
def test_differential_q_sigma_uses_its_backup_and_schedule(backup, ratios, averaged):
    learner = DifferentialQSigma(alpha=ALPHA, beta=BETA, backup=backup, sigma="random", **POLICIES)
    episodes, values = record_episodes(learner)

    def compute_next_value(q, step):
        sample = ratios[step.sampled] * q[step.s, step.sampled]
        return step.sigma * sample + (1 - step.sigma) * averaged @ q[step.s]

    assert len({step.sigma for episode in episodes for step in episode}) > 1
    np.testing.assert_allclose(
        values, learn_differential_values(episodes, compute_next_value), atol=1e-5
    )


@pytest.mark.parametrize("unbiased", [False, True])
def test_centered_q_learning_matches_the_pseudocode(unbiased):
    learner = CenteredQSigma(alpha=ALPHA, eta=ETA, unbiased=unbiased, **Q_LEARNING)
    simulation = js.prepare(
        learner, "teleport_gridworld", gamma=GAMMA, steps=1000, max_episode_steps=8
    )
    episodes, values = rollout(simulation, 200)
    q, average_reward, weight = np.zeros((25, 4)), 0.0, 0.0 if unbiased else 1.0

    def compute_error(before, after):
        next_value = q[after.s].max()
        return (
            float(after.reward) - average_reward + GAMMA * next_value - q[before.s, before.action]
        )

    for before, after in itertools.chain(*map(itertools.pairwise, episodes)):
        delta = compute_error(before, after)
        weight += ETA * ALPHA * (1 - weight)
        average_reward += ETA * ALPHA / weight * delta
        q[before.s, before.action] += ALPHA * (compute_error(before, after) if unbiased else delta)
    np.testing.assert_allclose(values, q + average_reward / (1 - GAMMA), atol=1e-4)


def test_the_average_reward_is_the_rate_across_episodes():
    """Each episode pays 0, 0 and 6."""
    env = js.Gridworld(map="S..G", step_reward=0, rewards={"G": 6})
    learner = DifferentialSarsa(behavior=js.Fixed(table=[0, 1, 0, 0]))
    results = run(learner, env=env, steps=5000, runs=1, record=["info.average_reward"])
    assert results.dataset.final_average_reward.item() == pytest.approx(2, abs=1e-3)


def test_centering_keeps_the_optimal_values():
    env = js.TeleportGridworld()
    learner = CenteredQSigma(alpha=0.5, **Q_LEARNING, behavior="uniform")
    results = run(learner, env=env, steps=100_000, runs=1, record=["values"])
    values = results.dataset["values"].values[0, 0].max(1)
    np.testing.assert_allclose(values, js.exact.optimal_values(env), atol=1e-3)


@pytest.mark.parametrize(
    ("env", "cause"), [("dyna_maze", "terminates"), ("blocking_maze", "does not declare")]
)
def test_centering_needs_a_continuing_task(env, cause):
    with pytest.raises(js.InputError, match=f"needs a continuing task, but {env} {cause}"):
        js.prepare("centered_q_sigma", env, steps=1)


def test_a_differential_learner_is_selected_by_its_reward_per_step():
    """The first action pays 2 in one step, and the second pays 3 in two."""
    transitions = np.zeros((3, 2, 3))
    transitions[0, 0, 2] = transitions[0, 1, 1] = transitions[1, :, 2] = 1
    env = js.MDP(transitions=transitions, rewards=[[2, 0], [3, 3], [0, 0]], terminal=[2])
    results = run(DifferentialSarsa(alpha=[0, 0.1]), env=env, steps=5000, runs=4)
    np.testing.assert_array_equal(results.scores(), results.scores("mean_reward"))
    assert results.scores().mean(1).argmax() == 1 != results.scores("mean_return").mean(1).argmax()
    for metric in ("error", "optimal_action"):
        with pytest.raises(js.InputError, match="differential_sarsa"):
            run(DifferentialSarsa(), env=env, steps=1, record=[metric])


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"alpha_decay": 0.9}, "alpha_decay"),
        ({"sigma": "decay"}, "sigma.rate"),
        ({"sigma": js.Linear(episodes=5)}, "sigma.episodes"),
        ({"target": js.EpsilonGreedy(decay=0.5)}, "target.decay"),
    ],
)
@pytest.mark.parametrize("env", ["bandit", "access_control"])
def test_a_decay_by_episode_needs_episodes(env, settings, key):
    with pytest.raises(js.InputError, match=f"{key} has no effect, because {env} ends no episode"):
        run(DifferentialQSigma(**settings), env=env, steps=10)


@pytest.mark.parametrize(
    ("name", "gamma", "message"),
    [
        ("differential_sarsa", 0.9, "takes no discount, but gamma is 0.9"),
        ("differential_q_sigma", 0.9, "takes no discount, but gamma is 0.9"),
        ("centered_q_sigma", None, "needs gamma < 1"),
    ],
)
def test_an_unsuitable_discount_is_refused(name, gamma, message):
    with pytest.raises(js.InputError, match=message):
        js.prepare(name, "access_control", gamma=gamma, steps=1)


def test_reward_normalization_is_refused():
    with pytest.raises(js.InputError, match="normalize_rewards needs a discount"):
        DifferentialSarsa(normalize_rewards=True)


@pytest.mark.parametrize(
    "case",
    mark_slow(
        (DifferentialSarsa(), "access_control"),
        (DifferentialQSigma(backup="unified", sigma="count", network="mlp"), "windy_gridworld"),
        (CenteredQSigma(lambda_=0.5), "teleport_gridworld"),
    ),
)
def test_a_learner_passes_the_conformance_check(case):
    js.check(*case)
