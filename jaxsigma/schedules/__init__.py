"""σ schedules: how much of each backup is sampled (1) rather than expected (0)."""

from jaxsigma.schedules.base import Schedule, ScheduleContext, ScheduleState
from jaxsigma.schedules.built_in import (
    Constant,
    Count,
    Decay,
    ErrorRatio,
    Explore,
    Linear,
    Random,
)

__all__ = [
    "Constant",
    "Count",
    "Decay",
    "ErrorRatio",
    "Explore",
    "Linear",
    "Random",
    "Schedule",
    "ScheduleContext",
    "ScheduleState",
]
