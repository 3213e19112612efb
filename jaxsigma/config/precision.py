"""Choosing float64 where float32 would stall."""

from typing import Literal

from jaxsigma.envs import Environment, find_tables
from jaxsigma.learners.base import Learner
from jaxsigma.types import Number

#: The largest relative error that `auto` accepts from updates that are too small to register.
MAX_STALL_ERROR = 1e-3
#: The least number of steps that an undiscounted value is taken to look ahead.
MIN_UNDISCOUNTED_HORIZON = 10


def choose_precision(
    learner: Learner, env: Environment, gamma: Number
) -> Literal["float32", "float64"]:
    """An update α·δ is lost once it is below 2⁻²⁴ of the value, where δ ≈ error/horizon."""
    if not learner.is_linear_sgd():
        return "float32"
    step_sizes = learner.get_step_sizes().values()
    if not all(isinstance(number, int | float) for number in (gamma, *step_sizes)):
        return "float32"  # a tracer
    if not (alpha := min(filter(None, step_sizes), default=0)):
        return "float32"
    end_rate = 1 - gamma
    if gamma == 1:
        end_rate = 1 / MIN_UNDISCOUNTED_HORIZON
        if tables := find_tables(env):
            # A state that can only end the episode may be one that no run enters.
            ends = (tables.probability * tables.terminal).sum(-1)
            end_rate = min(end_rate, ends[(ends < 1).any(1)].max(initial=0) or ends.max())
    return "float64" if MAX_STALL_ERROR * alpha * end_rate < 2**-24 else "float32"
