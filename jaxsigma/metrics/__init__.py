"""What a run can record."""

from jaxsigma.metrics.base import Metric as Metric, MetricContext as MetricContext
from jaxsigma.metrics.errors import (
    BellmanError as BellmanError,
    Error as Error,
    GreedyReturn as GreedyReturn,
    ProjectedBellmanError as ProjectedBellmanError,
)
from jaxsigma.metrics.evaluation import EvaluationReturn as EvaluationReturn
from jaxsigma.metrics.observed import (
    DiscountedReturn as DiscountedReturn,
    EpisodeLength as EpisodeLength,
    EpisodeReturn as EpisodeReturn,
    FirstAction as FirstAction,
    Info as Info,
    Reward as Reward,
    SigmaByState as SigmaByState,
    SigmaUsed as SigmaUsed,
    TDError as TDError,
    Values as Values,
    WeightHistory as WeightHistory,
    Weights as Weights,
)
from jaxsigma.metrics.optimal_action import OptimalAction as OptimalAction
from jaxsigma.metrics.planning import UpdatesToSolution as UpdatesToSolution
from jaxsigma.metrics.start_value import StartValue as StartValue
