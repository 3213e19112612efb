"""TD targets and trace coefficients, as pure functions.

π is the target policy and μ the behavior policy. On arriving in s′, a learner of the σ family draws
the next action a′ and a sampled action b, and backs up r + γ·Σₓ ω(x)·Q(s′, x).
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float

from jaxsigma.components.runtime import Pytree
from jaxsigma.numerics import dot, pick, sample_index
from jaxsigma.step import Step
from jaxsigma.types import Flag, Index, Integer, Number, PerAction, Scalar

BackupName = Literal[
    "on_policy", "off_policy_backup", "unified", "off_policy_acting", "importance_sampled"
]
Continuation = Literal["omega", "retrace", "importance", "one"]


class Roles(Pytree):
    """Which policy has each role in a backup: 1 for μ, and 0 for π.

    They are numbers, not names, so that a sweep over backups compiles one program.
    """

    #: Draws a′.
    acts: Integer
    #: Draws b.
    samples: Integer
    #: Is p, the policy of the expectation.
    expects: Integer
    #: 1 if the sampled action is weighted by ρ = π/μ.
    weighted: Integer

    @classmethod
    def from_name(cls, backup: BackupName) -> Self:
        acts, samples, expects, weighted = {
            "on_policy": (0, 0, 0, 0),
            "off_policy_backup": (0, 1, 1, 0),
            "unified": (0, 0, 1, 0),
            "off_policy_acting": (1, 1, 0, 0),
            "importance_sampled": (1, 1, 0, 1),
        }[backup]
        return cls(acts=acts, samples=samples, expects=expects, weighted=weighted)

    @property
    def uses_behavior(self) -> Flag | bool:
        return self.acts + self.samples + self.expects > 0


class StaticRoles(Roles):
    """Roles that are part of the compiled program, which then omits what they do not use."""

    acts: bool
    samples: bool
    expects: bool
    weighted: bool


class Backup(NamedTuple):
    """The actions and weights of one backup."""

    #: a′, and the probability that it was taken with.
    action: Index
    probability: Scalar
    #: b.
    sampled: Index
    #: p, the policy of the expectation.
    expected_policy: PerAction
    sigma: Scalar
    omega: PerAction

    @property
    def ratio(self) -> Scalar:
        """p(a′) over the probability of a′."""
        return pick(self.expected_policy, self.action) / self.probability


def select_policy(role: Integer, pi: PerAction, mu: PerAction) -> PerAction:
    """Return μ if `role` is 1, and otherwise π."""
    if isinstance(role, int):
        return mu if role else pi
    return jnp.where(role == 1, mu, pi)


def sample_backup(roles: Roles, pi: PerAction, mu: PerAction, sigma: Scalar, step: Step) -> Backup:
    """Draw a′ from the policy that acts, and compute the backup for it."""
    action, probability = step.sample_action(select_policy(roles.acts, pi, mu))
    return compute_backup(roles, pi, mu, sigma, action, probability, step.noise.uniform)


def compute_backup(
    roles: Roles,
    pi: PerAction,
    mu: PerAction,
    sigma: Scalar,
    action: Index,
    probability: Scalar,
    draw_uniform: Callable[[str], Scalar],
) -> Backup:
    """Compute ω(x) = σ·ρ·[x = b] + (1 − σ)·p(x) (De Asis et al. 2018; Islam & Seraj).

    Args:
        roles: Which policy draws b and which is p, and whether ρ is π(b)/μ(b) or 1.
        pi: π(· | s′).
        mu: μ(· | s′).
        sigma: σ at s′.
        action: a′. It is also b, if one policy both acts and samples.
        probability: The probability that a′ was taken with.
        draw_uniform: Returns a number in [0, 1) from a named stream, if b must be drawn.
    """
    sampled = lax.cond(
        roles.samples != roles.acts,
        lambda: sample_index(select_policy(roles.samples, pi, mu), draw_uniform("sampled")),
        lambda: action,
    )
    rho = jnp.where(roles.weighted == 1, pick(pi, sampled) / probability, 1.0)
    expected = select_policy(roles.expects, pi, mu)
    omega = jnp.where(jnp.arange(len(pi)) == sampled, sigma * rho, 0) + (1 - sigma) * expected
    return Backup(action, probability, sampled, expected, sigma, omega)


def compute_td_target(reward: Scalar, discount: Scalar, next_value: Scalar) -> Scalar:
    """Return r + γ·V(s′), where `discount` is 0 at a terminal state."""
    return reward + discount * next_value


def compute_q_sigma_target(
    reward: Scalar, discount: Scalar, backup: Backup, next_values: PerAction
) -> Scalar:
    """Return r + γ·Σₓ ω(x)·Q(s′, x)."""
    return compute_td_target(reward, discount, dot(backup.omega, next_values))


def compute_continuation(kind: Continuation, backup: Backup) -> Scalar:
    """Return how much of later errors passes through a′: ω(a′), min(1, ρ), ρ or 1."""
    return {
        "omega": pick(backup.omega, backup.action),
        "retrace": jnp.minimum(1, backup.ratio),
        "importance": backup.ratio,
        "one": jnp.float32(1),
    }[kind]


def compute_trace_decay(
    is_first: Flag, gamma: Number, lambda_: Number = 1.0, continuation: Number = 1.0
) -> Scalar:
    """Return γ·λ·`continuation`, the factor on the trace at the next transition.

    It is 0 in an episode's first state, which is what resets every trace.
    """
    return jnp.where(is_first, 0, gamma * lambda_ * continuation)


class ReturnTerm(NamedTuple):
    """One transition of an n-step return: G = target + γ·continuation·(G′ − bootstrap)."""

    #: The transition's one-step target.
    target: Array
    #: The estimate at s′ that the next transition's return G′ corrects.
    bootstrap: Array
    continuation: Any = 1.0
    #: The importance ratio of a′, for methods that weight a whole update.
    rho: Any = 1.0


def compute_q_sigma_term(
    reward: Scalar,
    discount: Scalar,
    backup: Backup,
    next_values: PerAction,
    continuation: Continuation = "omega",
) -> ReturnTerm:
    """Return a transition's term of the n-step Q(σ) return (De Asis et al. 2018).

    With σ = 0 and `continuation` = "retrace", it is that of Retrace (Munos et al. 2016).
    """
    target = compute_q_sigma_target(reward, discount, backup, next_values)
    bootstrap = pick(next_values, backup.action)
    return ReturnTerm(target, bootstrap, compute_continuation(continuation, backup))


def compute_uncorrected_term(
    reward: Scalar, discount: Scalar, backup: Backup, next_values: PerAction
) -> ReturnTerm:
    """Return a term of the plain sum of rewards, which uses the backup only at its last state."""
    value = dot(backup.omega, next_values)
    return ReturnTerm(compute_td_target(reward, discount, value), value)


def compute_control_variate_term(
    reward: Scalar, discount: Scalar, backup: Backup, next_values: PerAction
) -> ReturnTerm:
    """Return a term of G = r + γ·(σρ + (1 − σ)π)·(G′ − Q) + γV (Sutton & Barto, equation 7.17)."""
    pi, action, sigma = backup.expected_policy, backup.action, backup.sigma
    target = compute_td_target(reward, discount, dot(pi, next_values))
    continuation = sigma * backup.ratio + (1 - sigma) * pick(pi, action)
    return ReturnTerm(target, pick(next_values, action), continuation)


def compute_n_step_return(
    terms: ReturnTerm, discounts: Float[Array, " n"], is_included: Bool[Array, " n"]
) -> Scalar:
    """Return the n-step return of consecutive transitions.

    Args:
        terms: The transitions' terms, each field of shape [n].
        discounts: The transitions' discounts.
        is_included: True up to the last transition to use. The first is always used.
    """
    total = terms.target[-1]
    for k in reversed(range(len(discounts) - 1)):
        correction = discounts[k] * terms.continuation[k] * (total - terms.bootstrap[k])
        total = terms.target[k] + jnp.where(is_included[k + 1], correction, 0)
    return total
