"""One point of a sweep, and how it becomes a simulation."""

from typing import Any, NamedTuple

from jaxsigma.components.base import parse_value
from jaxsigma.components.description import compute_digest
from jaxsigma.components.paths import ConfigPath
from jaxsigma.components.runtime import cache_by_identity
from jaxsigma.config.precision import choose_precision
from jaxsigma.config.settings import RunSettings, TaskSettings
from jaxsigma.config.usage import check_needs_no_episodes
from jaxsigma.envs import Environment, require_bounds
from jaxsigma.features import Features, OneHot
from jaxsigma.features.raw import RawObservation
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.learners.termination import can_terminate
from jaxsigma.metrics import EpisodeLength, EpisodeReturn, Error, Metric, Reward, SigmaUsed, TDError
from jaxsigma.metrics.recorder import Recorder
from jaxsigma.simulation import Simulation
from jaxsigma.types import MAX_STEPS, Number

DEFAULT_EPISODE_STEPS = 10_000
DEFAULT_METRICS = (EpisodeReturn(), EpisodeLength(), SigmaUsed(), TDError())
_ONE_HOT, _RAW_INPUT = OneHot(), RawObservation()


class Variant(NamedTuple):
    """A learner on a task, with every setting at one value."""

    label: str
    #: The label of its block, without the swept values.
    block: str
    swept: dict[str, Any]
    task: TaskSettings
    learner: Learner
    #: The random and zipped axes of its block.
    search_keys: list[str]

    @property
    def features(self) -> Features:
        """The learner's own, or the experiment's, or else the default for the task and function."""
        given = self.learner.features or self.task.features
        if given is None and self.learner.network is not None:
            return _ONE_HOT if self.task.env.state_count else _RAW_INPUT
        return given or _get_default_features(self.task.env)

    @property
    def gamma(self) -> Number:
        return self.task.env.gamma if self.task.gamma is None else self.task.gamma

    def get_time_limit(self, settings: RunSettings) -> int:
        """Return `max_episode_steps`, or else the task's limit, or else the budget's default."""
        env, given = self.task.env, self.task.max_episode_steps
        if given is not None:
            return given
        # A budget of steps ends every run, so only one of episodes needs a limit by default.
        default = DEFAULT_EPISODE_STEPS if settings.unit == "episode" else MAX_STEPS + 1
        return env.get_time_limit() or default

    def describe_settings(self, settings: RunSettings) -> dict[str, Any]:
        """Return all that determines this variant's runs, with the defaults filled in."""
        learner = {k: v for k, v in self.learner.summary.items() if k not in ("label", "features")}
        return {
            "env": self.task.env.summary,
            "features": self.features.summary,
            "gamma": self.gamma,
            "max_episode_steps": self.get_time_limit(settings),
            "learner": learner,
        }

    def compute_key(self, settings: RunSettings) -> str:
        return compute_digest(self.describe_settings(settings))

    def create_simulation(
        self, settings: RunSettings, metrics: tuple[Metric, ...] | None
    ) -> Simulation:
        """Bind this variant, to record `metrics` and those that it needs, or nothing if None.

        Raises:
            InputError: If any part does not fit the task.
        """
        env, limit = self.task.env, self.get_time_limit(settings)
        features = _bind_features(self.features, env)
        setup = Setup(
            env=env,
            features=features,
            gamma=self.gamma,
            max_episode_length=min(limit, settings.steps or limit),
            evaluation_limit=get_evaluation_limit(limit),
        )
        learner = self.learner.bind(setup)
        can_end = settings.unit == "episode" or limit <= settings.budget or can_terminate(env)
        if can_end is False and metrics is not None:
            check_needs_no_episodes(self.learner, env.name)
        has_true_values = learner.predicts and not env.has_persistent_state
        required = [Error()] * has_true_values + [Reward()] * (
            not can_end or learner.is_differential
        )
        recorded = {} if metrics is None else {m.output_name: m for m in (*required, *metrics)}
        bound = {n: m.bind(setup, learner, settings.error_weighting) for n, m in recorded.items()}
        recorder = Recorder(
            metrics={name: metric for name, metric in bound.items() if metric is not None},
            unit=settings.unit,
            budget=settings.budget,
            every=settings.every,
        )
        precision = settings.precision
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
            is_endless=can_end is False,
        )


def get_evaluation_limit(time_limit: int) -> int:
    """Return the limit on an episode in which nothing is learned, which no budget ends."""
    return time_limit if time_limit <= MAX_STEPS else DEFAULT_EPISODE_STEPS


@cache_by_identity
def _get_default_features(env: Environment) -> Features:
    default = env.default_features or ("one_hot" if env.state_count else "tile_coding")
    return parse_value(Features, default, ConfigPath("default_features"))


@cache_by_identity
def _bind_features(features: Features, env: Environment) -> Features:
    if features is not _RAW_INPUT:
        require_bounds(env, features.name)
    return features.bind(env)
