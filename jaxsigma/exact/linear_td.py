"""The expected update of linear TD(λ): its fixed point and its stability."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Inexact
from numpy.typing import ArrayLike

from jaxsigma.envs import convert_environment
from jaxsigma.exact.display import format_table
from jaxsigma.exact.distributions import follow_on, state_distribution
from jaxsigma.exact.markov_chain import (
    MAX_DISCOUNT,
    Task,
    build_chain,
    convert_to_tables,
    get_discount,
    restrict_to_support,
    solve_fixed_point,
)
from jaxsigma.features.base import Features
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.random import Noise


@use_default_settings()
def feature_matrix(
    env: Task, features: Features, seed: int = 0, run: int = 0
) -> Float[np.ndarray, "states features"]:
    """Compute the feature matrix Φ.

    Args:
        env: A finite task.
        features: The features.
        seed: The experiment's seed, which matters only for random features.
        run: The run's index, likewise.

    Returns:
        The features of every state, [states, features].
    """
    env = convert_environment(env)
    matrix = features.bind(env).matrix(convert_to_tables(env), Noise.of(seed, run))
    return np.asarray(matrix, float)


class ExpectedUpdate(NamedTuple):
    """The expected update of linear TD(λ), w ← w + α·(b − Aw).

    Attributes:
        a: The matrix A, [features, features].
        b: The vector b, [features].
    """

    a: Float[np.ndarray, "features features"]
    b: Float[np.ndarray, " features"]

    @property
    def fixed_point(self) -> Float[np.ndarray, " features"]:
        """The least-norm solution of Aw = b."""
        return np.linalg.lstsq(self.a, self.b, rcond=1e-12)[0]

    @property
    def eigenvalues(self) -> Inexact[np.ndarray, " features"]:
        """The eigenvalues of A, which may be complex."""
        return np.linalg.eigvals(self.a)

    @property
    def is_stable(self) -> bool:
        """Whether a small enough step size converges: A's eigenvalues have real parts ≥ 0."""
        return bool(np.all(self.eigenvalues.real >= -1e-10 * abs(self.a).max()))

    def _repr_html_(self) -> str:
        caption = (
            f"The expected update is {'stable' if self.is_stable else 'unstable'}: the least real"
            f" part of an eigenvalue of A is {self.eigenvalues.real.min():.4g}. Its fixed point:"
        )
        return format_table(caption, self.fixed_point, "feature", None)


def expected_update(
    env: Task,
    matrix: Float[np.ndarray, "states features"],
    target: ArrayLike,
    behavior: ArrayLike,
    gamma: float | None = None,
    lambda_: float = 0.0,
    emphatic: bool = False,
) -> ExpectedUpdate:
    """Compute A = ΦᵀD(I − γλP)⁻¹(I − γP)Φ and the corresponding b.

    Args:
        env: A finite task.
        matrix: The features Φ, [states, features].
        target: The target policy, [actions] or [states, actions].
        behavior: The behavior policy, likewise. Its state distribution is D.
        gamma: The discount. By default, the task's own.
        lambda_: The trace decay.
        emphatic: Whether to weight D by the emphasis, as `emphatic_td` does.

    Returns:
        A and b.
    """
    tables, gamma = convert_to_tables(env), get_discount(env, gamma)
    policy = restrict_to_support(tables, target, behavior)
    transitions, rewards = build_chain(tables, policy)
    weight = state_distribution(tables, behavior)
    if emphatic:
        weight = weight * (lambda_ + (1 - lambda_) * follow_on(tables, target, behavior, gamma))
    decay = min(gamma * lambda_, MAX_DISCOUNT)
    traces = solve_fixed_point(decay * transitions.T, weight[:, None] * matrix)
    traces = traces.reshape(matrix.shape)
    differences = policy.sum(1)[:, None] * matrix - gamma * (transitions @ matrix)
    return ExpectedUpdate(traces.T @ differences, traces.T @ rewards)
