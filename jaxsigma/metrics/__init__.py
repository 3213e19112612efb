"""What a run can record."""

from jaxsigma.metrics.base import Metric, MetricContext
from jaxsigma.metrics.errors import BellmanError, Error, GreedyReturn, ProjectedBellmanError
from jaxsigma.metrics.evaluation import EvaluationReturn
from jaxsigma.metrics.observed import (
    DiscountedReturn,
    EpisodeLength,
    EpisodeReturn,
    FirstAction,
    Info,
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
    "DiscountedReturn",
    "EpisodeLength",
    "EpisodeReturn",
    "Error",
    "EvaluationReturn",
    "FirstAction",
    "GreedyReturn",
    "Info",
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
