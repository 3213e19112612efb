"""The objects, other than environments, that `env=` accepts."""

import sys
from typing import Any

from jaxsigma.envs.finite import TabulatedTask
from jaxsigma.envs.gymnasium_task import convert_gymnasium
from jaxsigma.envs.gymnax import Gymnax, is_gymnax_environment
from jaxsigma.envs.tables import TabularMDP


def convert_environment(value: object) -> Any:
    """Convert the result of `tabulate`, `gymnasium.make` or `gymnax.make` to an `Environment`.

    Args:
        value: Any value of `env=`. A gymnax environment may be alone or paired with its params.

    Returns:
        The task, or `value` itself if it is none of those.
    """
    if type(value) is TabularMDP:
        return TabulatedTask.from_tables(value)
    if "gymnasium" in sys.modules and isinstance(value, sys.modules["gymnasium"].Env):
        return convert_gymnasium(value)
    if is_gymnax_environment(value):
        return Gymnax(env=value)
    if type(value) is tuple and list(map(is_gymnax_environment, value)) == [True, False]:
        return Gymnax(env=value[0], params=value[1])
    return value
