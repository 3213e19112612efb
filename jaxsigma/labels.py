"""The names of swept settings: how they appear in labels, and which of them change the task."""

from typing import Any

#: Settings that define the task. Scores are not comparable along their axes.
TASK_SETTINGS = ("env", "gamma", "max_episode_steps")
STEP_SIZES = ("alpha", "actor_alpha", "beta", "rule.alpha", "rule.beta")


def format_label_part(key: str, value: Any) -> str:
    """Return a name as it is, and any other value as `key=value`."""
    is_name = isinstance(value, str) and value[:1].isalpha() and value not in ("true", "false")
    return value if is_name else f"{key}={str(value).removesuffix('.0')}"


def is_task_axis(axis: str) -> bool:
    """Whether a dotted key, such as `env.noise`, is part of the task."""
    return axis.partition(".")[0] in TASK_SETTINGS
