"""The named one-step and trace methods, each a setting of Q(σ, λ)."""

from typing import Any, Self

from jaxsigma.components.fields import derived
from jaxsigma.learners.base import Setup, needs_trace
from jaxsigma.learners.q_sigma import ActionTiming, QSigma
from jaxsigma.learners.semi_gradient import SemiGradient
from jaxsigma.policies import EpsilonGreedy, Greedy, Policy
from jaxsigma.schedules import Constant, Schedule
from jaxsigma.targets import BackupName, Continuation, StaticRoles
from jaxsigma.types import Probability
from jaxsigma.value_functions.base import TraceKind


class PresetSettings(SemiGradient):
    """The settings that presets can have, in the order in which labels show them."""

    lambda_: Any = None
    trace: Any = None
    behavior: Any = None


class Preset(QSigma, PresetSettings):
    """Q(σ, λ) with a fixed σ. `behavior` acts, and is the target too if there is no other."""

    lambda_: Probability = 0.0
    trace: TraceKind = "accumulating"
    behavior: Policy = EpsilonGreedy()

    backup: BackupName = derived("on_policy")
    sigma: Schedule = derived(Constant(value=0.0))
    target: Policy = derived()
    continuation: Continuation = derived("omega")
    choose_action: ActionTiming = derived("before")

    def fill_settings(self) -> Self:
        """Return the same method, with every setting of `q_sigma`."""
        default = "before" if needs_trace(self.lambda_) else "after"
        return self.to_runtime(
            backup="on_policy" if self.target is None else "off_policy_acting",
            target=self.target or self.behavior,
            choose_action=self.choose_action or default,
        )

    def validate(self) -> None:
        QSigma.validate(self.fill_settings())

    def list_unused_settings(self) -> dict[str, str]:
        return {k: v for k, v in super().list_unused_settings().items() if k != "behavior"}

    def bind(self, setup: Setup) -> Self:
        learner = self.fill_settings()
        roles = StaticRoles.from_name(learner.backup)
        return QSigma.bind(learner, setup).to_runtime(roles=roles, sigma=self.sigma)


class Sarsa(Preset, name="sarsa"):
    """Sarsa, and Sarsa(λ) with accumulating or replacing traces (sections 6.4 and 12.7)."""

    sigma: Schedule = derived(Constant(value=1.0))


class ExpectedSarsa(Preset, name="expected_sarsa"):
    """Expected Sarsa (section 6.6). At λ = 0 it chooses its action after updating, by default."""

    target: Policy | None = None  # type: ignore[assignment]
    choose_action: ActionTiming | None = None  # type: ignore[assignment]


class QLearning(ExpectedSarsa, name="q_learning"):
    """Q-learning (section 6.5), and Watkins's Q(λ) when `lambda` > 0 (section 12.10)."""

    target: Policy | None = Greedy()


class TreeBackup(ExpectedSarsa, name="tree_backup"):
    """Tree Backup(λ): the trace decays by γλ·π(a′) (section 12.10)."""

    lambda_: Probability = 0.9


class Retrace(TreeBackup, name="retrace"):
    """Retrace(λ): the trace decays by γλ·min(1, ρ) (Munos et al. 2016)."""

    continuation: Continuation = derived("retrace")
