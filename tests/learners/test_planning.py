"""Dyna-Q and prioritized sweeping, against plain float64 versions."""

import itertools

import jax
import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.learners.planning import PLANNING_INDEX, DynaQ, PrioritizedSweeping
from jaxsigma.metrics.planning import UpdatesToSolution
from tests.helpers import mark_slow, rollout, run

pytestmark = pytest.mark.unoptimized

ALPHA, GAMMA = 0.4, 0.9
rng = np.random.default_rng(0)
AVAILABLE = (rng.random((8, 3)) < 0.6) | np.eye(8, 3, dtype=bool) | (np.arange(3) == 1)
#: Most rewards are negative, so an unavailable action's value of 0 would be the maximum.
TASK = js.tabulate(
    successor=rng.integers(8, size=(8, 3, 2)),
    probability=0.5,
    reward=rng.normal(-1, size=(8, 3, 2)),
    terminal=rng.random((8, 3, 2)) < 0.1,
    available=AVAILABLE,
    start=0,
)


def record_transitions(learner):
    """Return (s, a, (r, s′, discount)) for each step of a run, and its final values."""
    simulation = js.prepare(learner, TASK, gamma=GAMMA, steps=1000, max_episode_steps=12)
    episodes, values = rollout(simulation, 150)
    return [
        (int(a.s), int(a.action), (float(b.reward), int(b.s), GAMMA * (b.discount > 0)))
        for episode in episodes
        for a, b in itertools.pairwise(episode)
    ], values


def compute_error(q, state, action, outcome):
    reward, successor, discount = outcome
    return reward + discount * q[successor, AVAILABLE[successor]].max() - q[state, action]


@pytest.fixture(scope="module")
def planning_draws():
    def draw(noise, _):
        return noise.advance(), (noise.uniform("start"), noise.uniform("action"))

    noise = js.Noise.of(0).fold_in(PLANNING_INDEX)
    return np.transpose(jax.lax.scan(draw, noise, length=1000)[1]).tolist()


@pytest.mark.parametrize(("planning_steps", "kappa"), [(0, 0), (4, 0), (4, 0.1)])
def test_dyna_q_matches_the_pseudocode(planning_steps, kappa, planning_draws):
    learner = DynaQ(alpha=ALPHA, planning_steps=planning_steps, kappa=kappa)
    transitions, values = record_transitions(learner)
    q, model, tried_at, draws = np.zeros((8, 3)), {}, np.zeros((8, 3)), iter(planning_draws)
    for time, (s, a, outcome) in enumerate(transitions, start=1):
        q[s, a] += ALPHA * compute_error(q, s, a, outcome)
        untried = np.flatnonzero(AVAILABLE[s]) if kappa else []
        model.setdefault(s, dict.fromkeys(untried, (0, s, GAMMA)))[a] = outcome
        tried_at[s, a] = time
        for u, v in itertools.islice(draws, planning_steps):
            s = list(model)[int(u * len(model))]
            a = list(model[s])[int(v * len(model[s]))]
            bonus = kappa * np.sqrt(time - tried_at[s, a])
            q[s, a] += ALPHA * (compute_error(q, s, a, model[s][a]) + bonus)
    np.testing.assert_allclose(values, q, atol=1e-5)


@pytest.mark.parametrize(("planning_steps", "threshold"), [(2, 1e-4), (6, 0.5)])
def test_prioritized_sweeping_matches_the_pseudocode(planning_steps, threshold):
    learner = PrioritizedSweeping(alpha=ALPHA, planning_steps=planning_steps, threshold=threshold)
    transitions, values = record_transitions(learner)
    q, model, queue = np.zeros((8, 3)), {}, {}

    def enqueue(pair):
        if (priority := abs(compute_error(q, *pair, model[pair]))) > threshold:
            queue[pair] = max(priority, queue.get(pair, 0))

    for s, a, outcome in transitions:
        model[s, a] = outcome
        enqueue((s, a))
        for _ in range(planning_steps):
            if not queue:
                break
            del queue[top := max(queue, key=queue.get)]
            q[top] += ALPHA * compute_error(q, *top, model[top])
            for pair, (_, successor, discount) in model.items():
                if successor == top[0] and discount:
                    enqueue(pair)
    np.testing.assert_allclose(values, q, atol=1e-5)


def test_updates_are_counted_until_the_greedy_path_is_short_enough():
    """Always moving right, each episode makes "right" greedy in one more of the three cells."""
    env = js.Gridworld(map="S..G", step_reward=0, rewards={"G": 1})
    behavior = js.Fixed(table=[0, 1, 0, 0])
    learners = [DynaQ(planning_steps=0, behavior=behavior), PrioritizedSweeping(behavior=behavior)]
    settings = {"env": env, "gamma": 0.9, "episodes": 5, "runs": 1}
    solved, unsolved = (
        run(*learners, record=[UpdatesToSolution(max_steps=n)], **settings).dataset for n in (3, 2)
    )
    assert solved.updates_to_solution.values.ravel().tolist() == [9, 3]
    assert unsolved.updates_to_solution.isnull().all()


@pytest.mark.parametrize("name", ["dyna_q", "prioritized_sweeping"])
def test_a_task_without_a_state_index_is_refused(name):
    with pytest.raises(js.InputError, match=f"{name}.*mountain_car.*state_count"):
        js.prepare(name, "mountain_car", episodes=1)


def test_a_bonus_without_planning_is_refused():
    with pytest.raises(js.InputError, match="kappa has no effect"):
        js.Experiment(env="dyna_maze", learners=[DynaQ(planning_steps=0, kappa=0.1)], steps=1)


@pytest.mark.parametrize("learner", mark_slow(DynaQ(kappa=0.01), PrioritizedSweeping()))
def test_a_planner_passes_the_conformance_check(learner):
    js.check(learner)
