"""The named one-step and trace methods, each a few settings of Q(σ, λ).

In each, `behavior` acts, and is the target policy too if there is no `target`.
"""

from jaxsigma.components.fields import list_setting_names
from jaxsigma.learners.q_sigma import QSigma
from jaxsigma.learners.semi_gradient import SemiGradient
from jaxsigma.policies import EpsilonGreedy, Greedy
from jaxsigma.schedules import Constant
from jaxsigma.targets import BackupName

ON_POLICY_SETTINGS = (*list_setting_names(SemiGradient), "lambda_", "trace", "behavior")
OFF_POLICY_SETTINGS = (*ON_POLICY_SETTINGS, "target", "choose_action")
#: σ, the backup and `choose_action` of a method that backs up an expectation.
EXPECTATION: tuple[Constant, BackupName, None] = Constant(value=0.0), "off_policy_acting", None


class Sarsa(QSigma, name="sarsa"):
    """Sarsa, and Sarsa(λ) with accumulating or replacing traces (sections 6.4 and 12.7)."""

    preset_settings = ON_POLICY_SETTINGS
    behavior, target = EpsilonGreedy(), None


class ExpectedSarsa(QSigma, name="expected_sarsa"):
    """Expected Sarsa (section 6.6). At λ = 0 it chooses its action after updating, by default."""

    preset_settings = OFF_POLICY_SETTINGS
    sigma, backup, choose_action = EXPECTATION
    behavior, target = EpsilonGreedy(), None


class QLearning(QSigma, name="q_learning"):
    """Q-learning (section 6.5), and Watkins's Q(λ) when `lambda` > 0 (section 12.10)."""

    preset_settings = OFF_POLICY_SETTINGS
    sigma, backup, choose_action = EXPECTATION
    behavior, target = EpsilonGreedy(), Greedy()


class TreeBackup(QSigma, name="tree_backup"):
    """Tree Backup(λ): the trace decays by γλ·π(a′) (section 12.10)."""

    preset_settings = OFF_POLICY_SETTINGS
    sigma, backup, choose_action = EXPECTATION
    behavior, target, lambda_ = EpsilonGreedy(), None, 0.9


class Retrace(QSigma, name="retrace"):
    """Retrace(λ): the trace decays by γλ·min(1, ρ) (Munos et al. 2016)."""

    preset_settings = OFF_POLICY_SETTINGS
    sigma, backup, choose_action = EXPECTATION
    behavior, target, lambda_, continuation = EpsilonGreedy(), None, 0.9, "retrace"
