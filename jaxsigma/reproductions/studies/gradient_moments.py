"""The exact mean and second moment of one episode's policy-gradient estimate, in float64."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsigma.envs import TabularMDP

type Table = Float[np.ndarray, "states actions"]


class Moments(NamedTuple):
    """E[ĝ], with an entry for each tabular preference, and E[‖ĝ‖²]."""

    mean: Table
    square: float


def compute_moments(
    env: TabularMDP, pi: Table, acting: Table, offset: Table, uses_returns: bool
) -> Moments:
    """Compute the moments of ĝ = Σₜ (Gₜ + `offset`[Sₜ, Aₜ])·∇ ln π(Aₜ|Sₜ), for γ = 1.

    Args:
        env: A task whose episodes terminate under `acting`, with no `reward_sd`.
        pi: The softmax policy that is differentiated.
        acting: The policy that generates the episode.
        offset: Minus a baseline, or a critic's weighted advantages.
        uses_returns: Whether Gₜ is the return. Otherwise it is 0.
    """
    reward = env.reward * uses_returns
    is_successor = (env.successor[..., None] == np.arange(env.states)) & ~env.terminal[..., None]
    # [s, a, s′]: the probability of continuing in s′, and that times the reward
    move, paid_move = (
        np.einsum("sak,sakn->san", env.probability * factor, is_successor) for factor in (1, reward)
    )

    def average(values: np.ndarray) -> np.ndarray:
        return np.einsum("sa,sa...->s...", acting, values)

    visits = np.linalg.inv(np.eye(env.states) - average(move))  # [from, to]

    def solve_action_values(source: Table) -> Table:
        return source + move @ (visits @ average(source))

    q = solve_action_values((env.probability * reward).sum(-1))  # E[G]
    q_square = solve_action_values(
        (env.probability * reward**2).sum(-1) + 2 * paid_move @ average(q)
    )  # E[G²]

    # A step from s changes only row s of ĝ, so only later visits to s correlate with it.
    score = np.eye(env.actions) - pi[:, None]
    term = average((q + offset)[..., None] * score)
    return_term = average((q_square + offset * q)[..., None] * score)
    revisits, paid_revisits = (np.einsum("san,ns->sa", m, visits) for m in (move, paid_move))
    later_paid_revisits = np.einsum("san,ns->sa", move, visits @ average(paid_move) @ visits)
    # E[(G + offset)·(the sum of the later terms in row s) | s, a]
    cross = (offset * revisits + paid_revisits + later_paid_revisits)[..., None] * term[:, None]
    cross += revisits[..., None] * return_term[:, None]
    own = (q_square + 2 * offset * q + offset**2)[..., None] * score
    counts = env.start @ visits
    return Moments(counts[:, None] * term, counts @ average((score * (own + 2 * cross)).sum(-1)))
