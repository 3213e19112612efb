"""σ schedules: how much of each backup is sampled (1) rather than expected (0)."""

from jaxsigma.schedules.base import (
    Schedule as Schedule,
    ScheduleContext as ScheduleContext,
    ScheduleState as ScheduleState,
)
from jaxsigma.schedules.built_in import (
    Constant as Constant,
    Count as Count,
    Decay as Decay,
    ErrorRatio as ErrorRatio,
    Explore as Explore,
    Linear as Linear,
    Random as Random,
)
