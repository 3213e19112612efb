"""The settings of the σ family: two policies, a schedule and a backup."""

from typing import ClassVar, Literal, Self

import jax.numpy as jnp
from jax import lax

from jaxsigma.components.capabilities import is_declared
from jaxsigma.components.fields import derived, list_setting_names
from jaxsigma.envs import Environment
from jaxsigma.errors import InputError
from jaxsigma.learners.base import Setup
from jaxsigma.learners.coverage import check_coverage
from jaxsigma.learners.semi_gradient import SemiGradient
from jaxsigma.policies import Boltzmann, EpsilonGreedy, Policy, is_fixed
from jaxsigma.schedules import Constant, Explore, Schedule, ScheduleState
from jaxsigma.schedules.built_in import is_constant
from jaxsigma.step import RunContext, Step
from jaxsigma.targets import BackupName, Roles, StaticRoles
from jaxsigma.types import PerAction, Scalar


class SigmaLearner[State](SemiGradient[State]):
    """A learner whose target is r + γ·Σₓ ω(x)·Q(s′, x).

    Attributes:
        backup: Which of the two policies acts, is sampled, and is averaged over.
        sigma: A schedule, or a number.
        behavior: The behavior policy μ.
        target: The target policy π, or None for `behavior`.
    """

    backup: BackupName = "on_policy"
    sigma: Schedule = Constant(value=1.0)
    behavior: Policy = Boltzmann()
    target: Policy | None = EpsilonGreedy()

    roles: Roles = derived()
    #: The setting that holds the ε-greedy policy whose ε the schedule reads.
    epsilon_source: Literal["target", "behavior", None] = derived()

    #: Whether its methods read `roles` in place of `backup`, so that all backups share a program.
    reads_only_roles: ClassVar[bool] = False

    def compute_policies(self, values: PerAction, step: Step) -> tuple[PerAction, PerAction]:
        """Return π and μ. If the backup gives μ no role, π stands in for it."""
        pi = jnp.float32((self.target or self.behavior).probabilities(values, step))
        return pi, self.compute_behavior(values, step, pi)

    def compute_behavior(self, values: PerAction, step: Step, pi: PerAction) -> PerAction:
        return lax.cond(
            self.roles.uses_behavior,
            lambda: jnp.float32(self.behavior.probabilities(values, step)),
            lambda: pi,
        )

    def compute_sigma(
        self, schedule: ScheduleState, task: RunContext, step: Step, values: PerAction
    ) -> tuple[ScheduleState, Scalar]:
        """Return the schedule's new state, and σ at s′."""
        source = self.epsilon_source
        epsilon = getattr(self, source).get_epsilon(step.clock) if source else 0.0
        return self.sigma.compute_sigma(schedule, task.env, step, values, epsilon)

    def get_evaluated_policy(self) -> Policy | None:
        return self.target if is_fixed(self.target) else None

    def get_followed_policy(self) -> Policy | None:
        acting = self.behavior if self.roles.acts else self.target
        return acting if is_fixed(acting) else None

    def has_one_policy(self) -> bool:
        """Whether `behavior` is also the target policy, which makes every backup on-policy."""
        return self.target is None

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
        ignores_epsilon = is_declared(self.sigma, "ignores_epsilon")
        may_read_epsilon = self._find_epsilon_source() == "behavior" and not ignores_epsilon
        if self.has_one_policy():
            unused["backup"] = "there is no target policy"
        elif not roles.uses_behavior and not may_read_epsilon:
            policy = "the actor" if self.target is None else "target"
            unused["behavior"] = f'{policy} chooses the actions under backup = "{self.backup}"'
        elif only_samples and self.backup in ("unified", "off_policy_acting"):
            key = "behavior" if self.backup == "unified" else "target"
            unused[key] = f'sigma is 1, so backup = "{self.backup}" takes no expectation'
        return unused

    def bind(self, setup: Setup) -> Self:
        learner, backup = super().bind(setup), "on_policy" if self.has_one_policy() else self.backup
        roles = (Roles if self._has_setting("backup") else StaticRoles).from_name(backup)
        if roles.acts and learner.target is not None:
            check_coverage(setup.env, learner.target, learner.behavior, bool(roles.weighted))
        return learner.to_runtime(
            roles=roles,
            target=learner.behavior if self.has_one_policy() else learner.target,
            sigma=self.sigma.bind(setup.env),
            epsilon_source=self._find_epsilon_source() or learner._find_epsilon_source(),
        )

    def generalize(self, env: Environment) -> Self:
        return (
            super()
            .generalize(env)
            .to_runtime(
                backup=None if is_declared(self, "reads_only_roles") else self.backup,
                sigma=self.sigma.generalize(env) if self._has_setting("sigma") else self.sigma,
            )
        )

    def _has_setting(self, name: str) -> bool:
        """What a preset fixes is compiled into its program, which makes that faster."""
        return name in list_setting_names(type(self))

    def _find_epsilon_source(self) -> str | None:
        keys = ("target", "behavior")
        return next((key for key in keys if isinstance(getattr(self, key), EpsilonGreedy)), None)
