"""An experiment's settings apart from its learners: those of every run, and those of a task."""

import dataclasses
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from jaxsigma.components.base import Component, parse_value
from jaxsigma.components.fields import get_fields
from jaxsigma.components.paths import ConfigPath
from jaxsigma.config.expansion import get_single_value
from jaxsigma.envs import Environment
from jaxsigma.errors import InputError
from jaxsigma.features import Features
from jaxsigma.metrics.base import Weighting
from jaxsigma.types import Duration, Probability, Unit

MAX_RUNS = 10_000_000
#: Curves get at most this many points, unless `record_every` asks for more.
DEFAULT_POINTS = {"episode": 10_000, "step": 1000}
MAX_POINTS = 1_000_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The settings that all of an experiment's variants share.

    Attributes:
        episodes: Each run's budget, in episodes.
        steps: Each run's budget, in steps. Give either this or `episodes`.
        runs: The number of independent runs of each variant.
        seed: An integer from 0 to 2⁶³ − 1.
        record_every: The episodes or steps in each point of a curve.
        score: The main score of `best`, plots and the report, such as "mean_episode_length".
        error_weighting: How states are weighted in the value error.
        precision: "auto" uses float64 where float32 would lose small updates.
    """

    episodes: Duration | None = None
    steps: Duration | None = None
    runs: Annotated[int, Interval(ge=1, le=MAX_RUNS)] = 20
    seed: Annotated[int, Interval(ge=0, le=2**63 - 1)] = 0
    record_every: Duration | None = None
    score: str | None = None
    error_weighting: Weighting = "behavior"
    precision: Literal["auto", "float32", "float64"] = "auto"

    def __post_init__(self) -> None:
        dtype = str(getattr(self.seed, "dtype", ""))
        if dtype.startswith("key<") or (dtype == "uint32" and np.shape(self.seed) == (2,)):
            raise InputError(
                "seed: should be an integer, not a JAX random key: give 0 for jax.random.key(0)"
            )
        for field in get_fields(RunSettings):
            value = parse_value(field.annotation, getattr(self, field.name), ConfigPath(field.key))
            object.__setattr__(self, field.name, get_single_value(value, "this", field.key))
        if (self.episodes is None) == (self.steps is None):
            raise InputError("set one budget: either episodes or steps")
        if self.budget > MAX_POINTS * self.every:
            raise InputError(f"record_every: a curve can have at most {MAX_POINTS:,} points")

    @property
    def unit(self) -> Unit:
        return "step" if self.episodes is None else "episode"

    @property
    def budget(self) -> int:
        return self.episodes or self.steps or 0

    @property
    def every(self) -> int:
        return self.record_every or -(-self.budget // DEFAULT_POINTS[self.unit])


class TaskSettings(Component):
    """One value of each setting, apart from the learner's, that may differ between variants."""

    env: Environment
    features: Features | None = None
    gamma: Probability | None = None
    max_episode_steps: Duration | None = None
