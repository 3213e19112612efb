"""What a run can record."""

from jaxsigma.metrics.base import Metric, MetricContext
from jaxsigma.metrics.errors import BellmanError, Error, GreedyReturn, ProjectedBellmanError
from jaxsigma.metrics.evaluation import EvaluationReturn
from jaxsigma.metrics.observed import (
    EpisodeLength,
    EpisodeReturn,
    FirstAction,
    Reward,
    SigmaByState,
    SigmaUsed,
    TDError,
    Values,
    WeightHistory,
    Weights,
)

__all__ = [
    "BellmanError",
    "EpisodeLength",
    "EpisodeReturn",
    "Error",
    "EvaluationReturn",
    "FirstAction",
    "GreedyReturn",
    "Metric",
    "MetricContext",
    "ProjectedBellmanError",
    "Reward",
    "SigmaByState",
    "SigmaUsed",
    "TDError",
    "Values",
    "WeightHistory",
    "Weights",
]
