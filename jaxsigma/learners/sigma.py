"""The settings of the σ family: two policies, a schedule and a backup."""

from typing import Any, Literal, Self

import jax.numpy as jnp
from jax import lax

from jaxsigma.components.fields import derived
from jaxsigma.components.user_code import holds_user_code
from jaxsigma.errors import InputError
from jaxsigma.learners.base import Setup
from jaxsigma.learners.coverage import check_coverage
from jaxsigma.learners.semi_gradient import SemiGradient
from jaxsigma.policies import Boltzmann, EpsilonGreedy, Policy, is_fixed
from jaxsigma.schedules import Constant, Explore, Schedule, ScheduleState
from jaxsigma.schedules.built_in import is_constant
from jaxsigma.step import RunContext, Step
from jaxsigma.targets import BackupName, Roles
from jaxsigma.types import PerAction, Scalar


class SigmaLearner(SemiGradient):
    """A learner whose target is r + γ·Σₓ ω(x)·Q(s′, x).

    Attributes:
        backup: Which of the two policies acts, is sampled, and is averaged over.
        sigma: A schedule, or a number.
        behavior: The behavior policy μ.
        target: The target policy π.
    """

    backup: BackupName = "on_policy"
    sigma: Schedule = Constant(value=1.0)
    behavior: Policy = Boltzmann()
    target: Policy = EpsilonGreedy()

    roles: Roles = derived()
    #: The setting that holds the ε-greedy policy whose ε the schedule reads.
    epsilon_source: Literal["target", "behavior", None] = derived()

    def compute_policies(self, values: PerAction, step: Step) -> tuple[PerAction, PerAction]:
        """Return π and μ. If the backup gives μ no role, π stands in for it."""
        pi = jnp.float32(self.target.probabilities(values, step))
        mu = lax.cond(
            self.roles.uses_behavior,
            lambda: jnp.float32(self.behavior.probabilities(values, step)),
            lambda: pi,
        )
        return pi, mu

    def compute_sigma(
        self, schedule: ScheduleState, task: RunContext, step: Step, values: PerAction
    ) -> tuple[ScheduleState, Scalar]:
        """Return the schedule's new state, and σ at s′."""
        source = self.epsilon_source
        epsilon: Any = getattr(self, source).get_epsilon(step.clock) if source else 0.0
        return self.sigma.compute_sigma(schedule, task.env, step, values, epsilon)

    def get_evaluated_policy(self) -> Policy | None:
        return self.target if is_fixed(self.target) else None

    def get_followed_policy(self) -> Policy | None:
        acting = self.behavior if self.roles.acts else self.target
        return acting if is_fixed(acting) else None

    def uses_expectation(self) -> bool:
        """Whether the policy of the expectation matters even at σ = 1."""
        return False

    def validate(self) -> None:
        super().validate()
        if isinstance(self.sigma, Explore) and not self._find_epsilon_source():
            raise InputError("sigma = explore needs a target or behavior that is epsilon_greedy")

    def list_unused_settings(self) -> dict[str, str]:
        unused, roles = super().list_unused_settings(), Roles.from_name(self.backup)
        only_samples = is_constant(self.sigma, 1) and not self.uses_expectation()
        may_read_epsilon = self._find_epsilon_source() == "behavior" and (
            isinstance(self.sigma, Explore) or holds_user_code(self.sigma)
        )
        if not roles.uses_behavior and not may_read_epsilon:
            policy = "the actor" if self.target is None else "target"
            unused["behavior"] = f'{policy} chooses the actions under backup = "{self.backup}"'
        elif only_samples and self.backup in ("unified", "off_policy_acting"):
            key = "behavior" if self.backup == "unified" else "target"
            unused[key] = f'sigma is 1, so backup = "{self.backup}" takes no expectation'
        return unused

    def bind(self, setup: Setup) -> Self:
        learner, roles = super().bind(setup), Roles.from_name(self.backup)
        if roles.acts and learner.target is not None:
            check_coverage(setup.env, learner.target, learner.behavior, bool(roles.weighted))
        return learner.to_runtime(
            backup="on_policy",  # `roles` now holds it, as data
            roles=roles,
            sigma=self.sigma.bind(setup.env),
            epsilon_source=self._find_epsilon_source() or learner._find_epsilon_source(),
        )

    def _find_epsilon_source(self) -> str | None:
        keys = ("target", "behavior")
        return next((key for key in keys if isinstance(getattr(self, key), EpsilonGreedy)), None)
