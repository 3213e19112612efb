"""Each learner as a textbook loop in float64, over explicit weights and recorded episodes.

An episode is a list of arrivals; entry t has Sₜ as `s`, the reward and discount on the way there,
and the action, σ and sampled action that were chosen there.
"""

from itertools import pairwise

import numpy as np
from scipy.special import softmax

ROLES = {  # acts, expectation
    "on_policy": ("pi", "pi"),
    "off_policy_backup": ("pi", "mu"),
    "unified": ("pi", "mu"),
    "off_policy_acting": ("mu", "pi"),
    "importance_sampled": ("mu", "pi"),
}


def policies(q):
    """The tests use Boltzmann policies, which rounding cannot tip as it can a maximum."""
    return {"pi": softmax(q / 0.5), "mu": softmax(q / 2.0)}


def omega(backup, probabilities, arrival):
    b = arrival.sampled
    weights = (1 - arrival.sigma) * probabilities[ROLES[backup][1]]
    rho = probabilities["pi"][b] / probabilities["mu"][b] if backup == "importance_sampled" else 1
    weights[b] += arrival.sigma * rho
    return weights


def q_sigma(episodes, phi, w, alpha, lam, backup, trace="accumulating", cut="omega", actor=None):
    theta = np.zeros_like(w)
    for episode in episodes:
        e, c = np.zeros_like(w), 0
        probabilities = policies(w @ phi[episode[0].s])
        for old, new in pairwise(episode):
            x, a, q_next = phi[old.s], old.action, w @ phi[new.s]
            mu_a, probabilities = probabilities["mu"][a], policies(q_next)
            if actor:
                probabilities["pi"] = softmax(theta @ phi[new.s])
                pi, q = softmax(theta @ x), w @ x
                size = actor * (q[a] - pi @ q) * (pi[a] / mu_a if ROLES[backup][0] == "mu" else 1)
                theta += size * np.outer(np.eye(len(w))[a] - pi, x)
            weights = omega(backup, probabilities, new)
            delta = new.reward + new.discount * weights @ q_next - w[a] @ x
            e *= c
            e[a] = np.where(x == 1, 1, e[a]) if trace == "replacing" else e[a] + x
            w += alpha * delta * e
            rho = probabilities["pi"][new.action] / probabilities["mu"][new.action]
            cuts = {
                "omega": weights[new.action],
                "retrace": min(1, rho),
                "importance": rho,
                "one": 1,
            }
            c = new.discount * lam * cuts[cut]
    return w


def double_q_sigma(episodes, phi, w, alpha, backup):
    pair = [w, w.copy()]
    for episode in episodes:
        for old, new in pairwise(episode):
            own, other = pair if new.coin < 0.5 else pair[::-1]
            weights = omega(backup, policies(own @ phi[new.s]), new)
            target = new.reward + new.discount * weights @ other @ phi[new.s]
            own[old.action] += alpha * (target - own[old.action] @ phi[old.s]) * phi[old.s]
    return (pair[0] + pair[1]) / 2


def n_step(episodes, phi, w, alpha, n, target):
    """`target(episode, stored values, t, h)` gives the return from t to h, and its weight."""
    for episode in episodes:
        stored, end = [w @ phi[episode[0].s]], len(episode) - 1
        for now in range(1, end + n):
            if now <= end:
                stored.append(w @ phi[episode[now].s])
            if (t := now - n) >= 0:
                g, weight = target(episode, stored, t, min(t + n, end))
                a, x = episode[t].action if len(w) > 1 else 0, phi[episode[t].s]
                w[a] += alpha * weight * (g - w[a] @ x) * x
    return w


def de_asis_return(backup):
    def target(episode, q, t, h):
        g, product = q[t][episode[t].action], 1
        for k in range(t, h):
            new = episode[k + 1]
            weights = omega(backup, policies(q[k + 1]), new)
            g += product * (
                new.reward + new.discount * weights @ q[k + 1] - q[k][episode[k].action]
            )
            product *= new.discount * weights[new.action]
        return g, 1

    return target


def ratio(episode, q, k):
    probabilities = policies(q[k])
    return probabilities["pi"][episode[k].action] / probabilities["mu"][episode[k].action]


def control_variate_return(episode, q, t, h):
    g = q[h][episode[h].action]
    for k in range(h, t, -1):
        at, pi = episode[k], policies(q[k])["pi"]
        c = at.sigma * ratio(episode, q, k) + (1 - at.sigma) * pi[at.action]
        g = at.reward + at.discount * (c * (g - q[k][at.action]) + pi @ q[k])
    return g, 1


def discounted(episode, t, h, tail):
    for k in range(h, t, -1):
        tail = episode[k].reward + episode[k].discount * tail
    return tail


def sarsa_return(episode, q, t, h):
    last = h if episode[h].discount else h - 1
    weight = np.prod([ratio(episode, q, k) for k in range(t + 1, last + 1)])
    return discounted(episode, t, h, q[h][episode[h].action]), weight


def expected_sarsa_return(episode, q, t, h):
    weight = np.prod([ratio(episode, q, k) for k in range(t + 1, h)])
    return discounted(episode, t, h, policies(q[h])["pi"] @ q[h]), weight


def td_return(rho):
    def target(episode, v, t, h):
        return discounted(episode, t, h, v[h][0]), np.prod([rho[at.action] for at in episode[t:h]])

    return target


def linear_prediction(episodes, phi, w, alpha, lam, rho, method, beta=0.0):
    w, h = w[0], np.zeros_like(w[0])
    for episode in episodes:
        z, follow_on, rho_before, gamma = np.zeros_like(w), 0, 0, 0
        for old, new in pairwise(episode):
            x, x_next, rho_now = phi[old.s], phi[new.s], rho[old.action]
            delta = new.reward + new.discount * w @ x_next - w @ x
            follow_on = gamma * rho_before * follow_on + 1
            emphasis = lam + (1 - lam) * follow_on if method == "emphatic_td" else 1
            z = rho_now * (gamma * lam * z + emphasis * x)
            correction = new.discount * (1 - lam) * (z @ h) * x_next
            w = w + alpha * ((h @ x * x if method == "gtd2" else delta * z) - correction)
            h = h + beta * (delta * z - h @ x * x - (method == "tdrc") * h)
            rho_before, gamma = rho_now, new.discount
    return w[None]


def compound_return(episode, values, t, h, share):
    """The average of n-step returns up to horizon h; the last takes all the weight left."""
    shares = [share(n) for n in range(1, h - t)]
    returns = [discounted(episode, t, k, values[k]) for k in range(t + 1, h + 1)]
    return np.dot([*shares, 1 - sum(shares)], returns)


def offline_compound(episodes, phi, w, alpha, share):
    for episode in episodes:
        rows = [at.action if len(w) > 1 else 0 for at in episode]
        for t, at in enumerate(episode[:-1]):
            values = [w[row] @ phi[later.s] for row, later in zip(rows, episode, strict=True)]
            g = compound_return(episode, values, t, len(episode) - 1, share)
            w[rows[t]] += alpha * (g - values[t]) * phi[at.s]
    return w


def online_lambda_return(episodes, phi, w, alpha, lam):
    """Redo all of the episode's updates at every horizon (Sutton & Barto, section 12.4)."""
    for episode in episodes:
        rows = [at.action if len(w) > 1 else 0 for at in episode]
        first, values = w.copy(), [None]
        for h in range(1, len(episode)):
            values.append(w[rows[h]] @ phi[episode[h].s])
            w = first.copy()
            for t, at in enumerate(episode[:h]):
                g = compound_return(episode, values, t, h, lambda n: (1 - lam) * lam ** (n - 1))
                w[rows[t]] += alpha * (g - w[rows[t]] @ phi[at.s]) * phi[at.s]
    return w


def lstd(episodes, phi, lam, rho, epsilon):
    a, b = epsilon * np.eye(phi.shape[1]), np.zeros(phi.shape[1])
    for episode in episodes:
        z = 0
        for old, new in pairwise(episode):
            z = rho[old.action] * (old.discount * lam * z + phi[old.s])
            a += np.outer(z, phi[old.s] - new.discount * phi[new.s])
            b += new.reward * z
    return np.linalg.solve(a, b)[None]
