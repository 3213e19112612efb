"""Whether a task terminates, for the learners that need a continuing one."""

from jaxsigma import exact
from jaxsigma.components.capabilities import is_declared
from jaxsigma.components.runtime import cache_by_identity
from jaxsigma.envs import Environment, find_tables
from jaxsigma.errors import InputError


@cache_by_identity
def can_terminate(env: Environment) -> bool | None:
    """Whether a terminal transition can be reached, or None if only runs can show that."""
    if (tables := find_tables(env)) is not None:
        return bool((tables.terminal & (tables.probability > 0))[exact.reachable(tables)].any())
    if is_declared(env, "is_continuing"):
        return False
    return is_declared(env, "is_episodic") or None


def require_continuing(env: Environment, needed_by: str) -> None:
    """Raise `InputError` that names `needed_by`, unless `env` is known never to terminate."""
    if (result := can_terminate(env)) is not False:
        cause = "terminates" if result else "does not declare is_continuing = True"
        raise InputError(f"{needed_by} needs a continuing task, but {env.name} {cause}")
