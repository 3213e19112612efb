"""Batch updating (section 6.3): the limit of replaying all the transitions so far.

LSTD solves for that limit directly. A state that was never visited keeps its initial value.
"""

from jaxsigma.components.fields import list_setting_names
from jaxsigma.learners.lstd import LSTD

BATCH_SETTINGS = list_setting_names(LSTD, without=("lambda_",))


class BatchTD(LSTD, name="batch_td"):
    """Batch TD(0), which is LSTD(0). In a table, the values of the empirical Markov chain."""

    preset_settings = BATCH_SETTINGS


class BatchMonteCarlo(LSTD, name="batch_monte_carlo"):
    """Batch Monte Carlo, which is LSTD(1): the least-squares fit to the return of every visit."""

    preset_settings = BATCH_SETTINGS
    lambda_ = 1.0
