"""The paper's learners as the plain NumPy loop that most people write."""

import numpy as np

from benchmarks.peers import windy


def _epsilon_greedy(q, epsilon):
    best = q == q.max()
    return epsilon / 4 + (1 - epsilon) * best / best.sum()


def _softmax(q):
    weights = np.exp(q - q.max())
    return weights / weights.sum()


def _simulate_run(family, variant, phi, rng, episodes):
    w, theta, steps = np.zeros((4, 400)), np.zeros((4, 400)), 0

    def compute_policies(s, q, epsilon):
        if family == "actor_critic":
            return _softmax(theta @ phi[s]), _epsilon_greedy(q, epsilon)
        return _epsilon_greedy(q, epsilon), _softmax(q) if any(variant[:3]) else None

    def sample(probabilities):
        return min(probabilities.cumsum().searchsorted(rng.random(), "right"), 3)

    for episode in range(episodes):
        epsilon, visits = variant.epsilon * 0.99**episode, [0] * windy.STATES
        s, e, c = windy.START, np.zeros((4, 400)), 0.0
        visits[s] = 1
        a = sample(compute_policies(s, w @ phi[s], epsilon)[variant.mu_acts])
        for _ in range(windy.TIME_LIMIT):
            s2, steps = windy.SUCCESSOR[s, a], steps + 1
            visits[s2] += 1
            q, u = w @ phi[s2], rng.random()
            pi_and_mu = compute_policies(s2, q, epsilon)
            a2 = sample(pi_and_mu[variant.mu_acts])
            b = (
                a2
                if variant.mu_samples == variant.mu_acts
                else sample(pi_and_mu[variant.mu_samples])
            )
            sigma = (0.95**episode, visits[s2] > 5, u < 0.5, u >= epsilon, 0, 1)[variant.schedule]
            omega = (1 - sigma) * pi_and_mu[variant.mu_expects]
            omega[b] += sigma
            delta = -1 + (0 if s2 == windy.GOAL else omega @ q) - w[a] @ phi[s]
            if family == "actor_critic":
                pi, previous = _softmax(theta @ phi[s]), w @ phi[s]
                theta += (
                    0.01
                    * (previous[a] - pi @ previous)
                    * np.outer((np.arange(4) == a) - pi, phi[s])
                )
            if family == "traces":
                e *= c
                e[a] += phi[s]
                w += 0.1 * delta * e
                c = 0.8 * omega[a2]
            else:
                w[a] += 0.1 * delta * phi[s]
            if s2 == windy.GOAL:
                break
            s, a = s2, a2
    return steps


def run_control(family, variants, runs, episodes):
    matrices = [
        windy.compute_features(each).astype(float) for each in windy.sample_feature_parameters(runs)
    ]
    steps = np.array(
        [
            [
                _simulate_run(family, variant, phi, np.random.default_rng(run), episodes)
                for run, phi in enumerate(matrices)
            ]
            for variant in variants
        ]
    )
    return -steps / episodes, steps
