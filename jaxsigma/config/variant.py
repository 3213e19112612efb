"""One point of a sweep, and how it becomes a simulation."""

from typing import Annotated, Any, Literal, NamedTuple

from annotated_types import Interval

from jaxsigma import exact
from jaxsigma.components.base import Component, parse_value
from jaxsigma.components.description import compute_digest
from jaxsigma.components.paths import ConfigPath
from jaxsigma.components.runtime import cache_by_identity
from jaxsigma.config.precision import choose_precision
from jaxsigma.envs import Environment, find_tables, require_bounds
from jaxsigma.errors import InputError
from jaxsigma.features import Features, OneHot
from jaxsigma.features.raw import RawObservation
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.metrics import EpisodeLength, EpisodeReturn, Error, Metric, Reward, SigmaUsed, TDError
from jaxsigma.metrics.base import Weighting
from jaxsigma.metrics.recorder import Recorder
from jaxsigma.simulation import MAX_STEPS, Simulation
from jaxsigma.types import Duration, Probability, Unit

MAX_RUNS = 10_000_000
DEFAULT_EPISODE_STEPS = 10_000
#: Curves get at most this many points, unless `record_every` asks for more.
DEFAULT_POINTS = {"episode": 10_000, "step": 1000}
MAX_POINTS = 1_000_000
DEFAULT_METRICS = (EpisodeReturn(), EpisodeLength(), SigmaUsed(), TDError())
_ONE_HOT, _RAW_INPUT = OneHot(), RawObservation()


class Protocol(Component):
    """The settings that all of an experiment's variants share."""

    seed: Annotated[int, Interval(ge=0, le=2**63 - 1)] = 0
    runs: Annotated[int, Interval(ge=1, le=MAX_RUNS)] = 20
    episodes: Duration | None = None
    steps: Duration | None = None
    record_every: Duration | None = None
    error_weighting: Weighting = "behavior"
    precision: Literal["auto", "float32", "float64"] = "auto"

    def validate(self) -> None:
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


class Conditions(Component):
    """The settings, apart from the learner's, that may differ between variants."""

    env: Environment
    features: Features | None = None
    gamma: Probability | None = None
    max_episode_steps: Duration | None = None


class Variant(NamedTuple):
    """A learner under some conditions, with every setting at one value."""

    label: str
    #: The label of its block, without the swept values.
    block: str
    swept: dict[str, Any]
    conditions: Conditions
    learner: Learner
    #: The random and zipped axes of its block.
    search_keys: list[str]

    @property
    def features(self) -> Features:
        """The learner's own, or the experiment's, or else the default for the task and function."""
        given = self.learner.features or self.conditions.features
        if given is None and self.learner.network is not None:
            return _ONE_HOT if self.conditions.env.is_finite else _RAW_INPUT
        return given or _get_default_features(self.conditions.env)

    @property
    def gamma(self) -> Any:
        return self.conditions.env.gamma if self.conditions.gamma is None else self.conditions.gamma

    def get_time_limit(self, protocol: Protocol) -> Any:
        """Return `max_episode_steps`, or else the task's limit, or else the budget's default."""
        env, given = self.conditions.env, self.conditions.max_episode_steps
        if given is not None:
            return given
        # A budget of steps ends every run, so only one of episodes needs a limit by default.
        default = DEFAULT_EPISODE_STEPS if protocol.unit == "episode" else MAX_STEPS + 1
        return env.get_time_limit() or default

    def describe_settings(self, protocol: Protocol) -> dict[str, Any]:
        """Return all that determines this variant's runs, with the defaults filled in."""
        learner = {k: v for k, v in self.learner.summary.items() if k not in ("label", "features")}
        return {
            "env": self.conditions.env.summary,
            "features": self.features.summary,
            "gamma": self.gamma,
            "max_episode_steps": self.get_time_limit(protocol),
            "learner": learner,
        }

    def compute_key(self, protocol: Protocol) -> str:
        return compute_digest(self.describe_settings(protocol))

    def create_simulation(self, protocol: Protocol, metrics: tuple[Metric, ...]) -> Simulation:
        """Bind this variant to its task. Raise `InputError` if any part does not fit."""
        env, limit = self.conditions.env, self.get_time_limit(protocol)
        features = _bind_features(self.features, env)
        setup = Setup(env, features, self.gamma, min(limit, protocol.steps or limit))
        learner = self.learner.bind(setup)
        is_endless = protocol.unit == "step" and limit > protocol.budget and not _can_end(env)
        required = [Error()] * learner.predicts + [Reward()] * is_endless
        recorded = {metric.name: metric for metric in (*required, *metrics)}
        bound = {n: m.bind(setup, learner, protocol.error_weighting) for n, m in recorded.items()}
        recorder = Recorder(
            metrics={name: metric for name, metric in bound.items() if metric is not None},
            unit=protocol.unit,
            budget=protocol.budget,
            every=protocol.every,
        )
        precision = protocol.precision
        if precision == "auto":
            precision = choose_precision(learner, env.bind(), self.gamma)
        return Simulation(
            env=env.bind(),
            features=features,
            learner=learner,
            gamma=self.gamma,
            max_episode_steps=limit,
            recorder=recorder,
            precision=precision,
            is_endless=is_endless,
        )


@cache_by_identity
def _get_default_features(env: Environment) -> Features:
    return parse_value(Features, env.default_features, ConfigPath().join("default_features"))


@cache_by_identity
def _can_end(env: Environment) -> bool:
    """False for a finite task in which no terminal transition can be reached."""
    if (tables := find_tables(env)) is None:
        return True
    return bool((tables.terminal & (tables.probability > 0))[exact.reachable(tables)].any())


@cache_by_identity
def _bind_features(features: Features, env: Environment) -> Features:
    if features is not _RAW_INPUT:
        require_bounds(env, features.name)
    return features.bind(env)
