"""An experiment's specification, which is validated when it is constructed."""

import collections
import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, Self

from jaxsigma.components.axes import MAX_VARIANTS, Axis
from jaxsigma.components.base import Sweep, parse_settings, parse_value
from jaxsigma.components.fields import get_settings
from jaxsigma.components.paths import ConfigPath
from jaxsigma.components.user_code import holds_user_code
from jaxsigma.components.validation import lower_keys
from jaxsigma.config.expansion import count_points, expand_sweep, get_single_value
from jaxsigma.config.files import convert_to_data, read_toml
from jaxsigma.config.search import Search, split_search
from jaxsigma.config.settings import MAX_RUNS, RunSettings, TaskSettings
from jaxsigma.config.usage import check_settings_are_used
from jaxsigma.config.variant import DEFAULT_METRICS, Variant
from jaxsigma.envs import Environment, convert_environment
from jaxsigma.errors import InputError, create_unknown_name_error
from jaxsigma.features import Features
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.labels import format_label_part
from jaxsigma.learners import Learner
from jaxsigma.metrics import Metric
from jaxsigma.simulation import Simulation

Table = dict[str, Any]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Specification(RunSettings):
    """Learners to run on a task. The fields are the keys of an experiment file.

    A component may be an object, a name, or a table with a `name`; a list of values is an axis.

    Attributes:
        env: The task. It may also be the result of `tabulate`, `gymnasium.make` or `gymnax.make`.
        learners: One block for each method.
        features: The features of learners that have none of their own.
        gamma: The discount. The default is the task's.
        max_episode_steps: The time limit. The default is the task's.
        record: The metrics to keep.
        source: The experiment's file, which the files that it names are relative to.

    Raises:
        InputError: If any setting is invalid.
    """

    env: Environment | str | Table | Sequence[Environment | str | Table] | Any
    learners: Sequence[Learner | str | Table]
    features: Features | str | Table | Sequence[Features | str | Table] | None = None
    gamma: float | Sequence[float] | None = None
    max_episode_steps: int | Sequence[int] | None = None
    record: Sequence[Metric | str | Table] = DEFAULT_METRICS
    source: Path | None = dataclasses.field(default=None, repr=False)

    def __new__(cls, **settings: object) -> Self:
        keys = [field.name for field in dataclasses.fields(cls) if field.repr]
        for key in settings.keys() - cls.__dataclass_fields__.keys():
            raise create_unknown_name_error("key", key, keys)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        with self.path.prefix_errors():
            # Converted once, so that later changes to the caller's object have no effect.
            with ConfigPath("env").prefix_errors():
                object.__setattr__(self, "env", _convert_environments(self.env))
            super().__post_init__()
            _ = self.metrics, self.variants

    @classmethod
    def load(cls, path: str | Path, **changes: Any) -> Self:
        """Read an experiment from a TOML file.

        Args:
            path: The file.
            **changes: Top-level settings that replace the file's.
        """
        keys = [field.name for field in dataclasses.fields(cls) if field.name != "source"]
        with ConfigPath(block=str(path)).prefix_errors():
            table = lower_keys(read_toml(Path(path))) | changes
            for key in table:
                if key not in keys:
                    raise create_unknown_name_error("key", key, keys)
            for key in {"env", "learners"} - table.keys():
                raise InputError(f"needs {'a [[learners]] block' if key == 'learners' else 'env'}")
        return cls(**table, source=Path(path))

    @classmethod
    def bundled(cls, name: str, **changes: object) -> Self:
        """Read a bundled experiment, such as "paper" or "book/fig11_2", with `changes`."""
        with resources.as_file(resources.files("jaxsigma.experiments") / f"{name}.toml") as path:
            return cls.load(path).replace(source=None, **changes)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some top-level settings changed."""
        return dataclasses.replace(self, **changes)

    @property
    def path(self) -> ConfigPath:
        return ConfigPath(block=str(self.source or ""))

    @functools.cached_property
    def metrics(self) -> tuple[Metric, ...]:
        given = self.record if isinstance(self.record, list | tuple) else [self.record]
        specs = [parse_value(Metric, raw, ConfigPath("record")) for raw in given]
        metrics = [get_single_value(spec, "a metric") for spec in specs]
        for name, count in collections.Counter(metric.output_name for metric in metrics).items():
            if count > 1:
                raise InputError(f"record: {name} is listed {count} times")
        return tuple(sorted(metrics, key=lambda metric: metric.output_name))

    @functools.cached_property
    def variants(self) -> list[Variant]:
        """Every combination of the axes, block by block."""
        given = self.learners if isinstance(self.learners, list | tuple) else [self.learners]
        if not given:
            raise InputError("learners: needs at least one")
        tasks, blocks = self.parse_tasks({}, ConfigPath(directory=self._directory)), []
        for number, raw in enumerate(given, start=1):
            path = ConfigPath(block=f"learners[{number}]", directory=self._directory)
            blocks.append(split_search(parse_value(Learner, raw, path), self.seed))
        sweeps = [sweep for block in blocks for sweep in block.sweeps]
        count = count_points(tasks) * sum(map(count_points, sweeps))
        if count > MAX_VARIANTS or count * self.runs > MAX_RUNS:
            raise InputError(
                f"the sweep has {count:,} variants of {self.runs:,} runs; the limits are"
                f" {MAX_VARIANTS:,} variants and {MAX_RUNS:,} runs in all"
            )
        variants = list(_expand_variants(tasks, blocks))
        if self.features is not None and all(variant.learner.features for variant in variants):
            raise InputError("features has no effect, because every learner has its own")
        for label, count in collections.Counter(variant.label for variant in variants).items():
            if count > 1:
                raise InputError(f"label: {count} variants are {label!r}, and labels must differ")
        return variants

    @property
    def search_axes(self) -> dict[str, list[str]]:
        """The random and zipped axes of each block that has any."""
        return {each.block: each.search_keys for each in self.variants if each.search_keys}

    def simulations(self) -> list[Simulation]:
        """Return each variant as a pytree whose `run` is a pure function."""
        return self.bind_variants(self.variants, self.metrics)

    @use_default_settings()
    def bind_variants(
        self, variants: Sequence[Variant], metrics: tuple[Metric, ...] | None
    ) -> list[Simulation]:
        @functools.cache
        def refresh(component: Any) -> Any:
            """A user's code may now compute other tables than those cached on its component."""
            return component.replace() if holds_user_code(component) else component

        def bind_variant(variant: Variant) -> Simulation:
            task, learner = variant.task, variant.learner
            with self.path.prefix_errors(), ConfigPath(block=variant.label).prefix_errors():
                if any(map(holds_user_code, (task, learner.features))):
                    task = task.replace(env=refresh(task.env), features=refresh(task.features))
                    learner = learner.replace(features=refresh(learner.features))
                return variant._replace(task=task, learner=learner).create_simulation(self, metrics)

        return [bind_variant(variant) for variant in variants]

    def as_data(self) -> Table:
        """Return the experiment as JSON data, from which `Experiment(**data)` rebuilds it."""
        given = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return convert_to_data(given | {"source": None}, self._directory)

    @property
    def _directory(self) -> Path:
        return self.source.parent if self.source else Path()

    def parse_tasks(self, changes: Table, path: ConfigPath) -> TaskSettings | Sweep:
        given = {
            f.key: changes.get(f.key, getattr(self, f.name)) for f in get_settings(TaskSettings)
        }
        return parse_settings(TaskSettings, given, path)


def _convert_environments(value: object) -> Any:
    value = convert_environment(value)  # first, since gymnax.make returns a pair
    if isinstance(value, list | tuple):
        return [_convert_environments(item) for item in value]
    if isinstance(value, Axis):
        return Axis(tuple(_convert_environments(value.values)))
    if isinstance(value, dict) and value.keys() == {"values"}:
        return {"values": _convert_environments(value["values"])}
    return value


def _expand_variants(tasks: object, blocks: list[Search]) -> Iterator[Variant]:
    task_points = list(expand_sweep(tasks))
    # For each learner name, the unlabelled blocks that have it.
    unlabelled: dict[str, list[int]] = collections.defaultdict(list)
    for number, block in enumerate(blocks, start=1):
        points = [point for sweep in block.sweeps for point in expand_sweep(sweep)]
        with ConfigPath(block=f"learners[{number}]").prefix_errors():
            check_settings_are_used([point.value for point in points])
        for learner, own in points:
            name = learner.label or learner.name
            if not learner.label:
                numbers = unlabelled[name]
                numbers += [number] * (number not in numbers)
                name += f" ({len(numbers)})" * (len(numbers) > 1)
            if re.search(r"[\x00-\x1f\x7f-\x9f]", name) or "label" in own:
                raise InputError(
                    f"learners[{number}].label: must be one line of text, not {name!r}"
                )
            for shared, common in task_points:
                swept = own | common
                shown = {k: v for k, v in swept.items() if k != "name" or learner.label}
                label = "/".join([name, *(format_label_part(*item) for item in shown.items())])
                yield Variant(label, name, swept, shared, learner, block.keys)
