"""Checks of what a learner and a task return. A compiled run records a fault, and stops."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsigma.envs import Environment
from jaxsigma.envs.observations import format_types
from jaxsigma.errors import InputError
from jaxsigma.numerics import pick
from jaxsigma.step import Decision, Step
from jaxsigma.types import MAX_STEPS, Flag, Index, Tree

#: A TD error or a parameter larger than this means that the run has diverged.
MAX_MAGNITUDE = 1e15
#: A learner may stay busy for this many iterations in a row, plus one for each step so far.
MAX_BUSY_ITERATIONS = 2**17

#: The value of a fault that has not occurred.
NO_FAULT = -0x5EED_FA17
MESSAGES = {
    "action": "the learner {learner} chose action {value}, which its state does not have: an action"
    " must be in range({env.actions}), and among those in `step.allowed`",
    "observation": "the task {env.name} returned the observation {value}, but its state_count is"
    " {env.state_count}",
    "stalled": "the learner {learner} stayed busy for {value:,} iterations in a row: `busy` must"
    " become false",
    "too_long": f"a run exceeded the limit of {MAX_STEPS:,} steps: use a smaller budget",
}


class Fault(NamedTuple):
    """For each cause of stopping a run, the invalid value, or else `NO_FAULT`."""

    observation: Index
    action: Index
    stalled: Index
    too_long: Index

    @classmethod
    def create(cls) -> Fault:
        return cls(*[jnp.int32(NO_FAULT)] * len(cls._fields))

    @property
    def has_occurred(self) -> Flag:
        return (jnp.stack(self) != NO_FAULT).any()

    def add(self, name: str, applies: Flag, value: Index) -> Fault:
        return self._replace(**{name: jnp.where(applies, jnp.int32(value), getattr(self, name))})

    def check_step(self, env: Environment, step: Step, action: Index, is_done: Flag) -> Fault:
        """Add a fault for an invalid observation or action. Once `is_done`, no action is needed."""
        is_valid = (action >= 0) & (action < env.actions)
        if step.allowed is not None:
            is_valid &= pick(jnp.asarray(env.allowed(step.observation), bool), action)
        fault = self.add("action", ~(is_done | is_valid), action)
        if env.is_finite or env.state_count is None:
            return fault
        # A terminal state's values are never used.
        is_read = (step.first | (step.discount > 0) | ~is_done) & (self.observation == NO_FAULT)
        is_outside = step.observation.astype(jnp.uint32) >= env.state_count
        return fault.add("observation", is_read & is_outside, step.observation)

    def raise_error(self, env: Environment, learner_name: str) -> None:
        """On the host, raise `InputError` if a fault has occurred."""
        for name, value in self._asdict().items():
            if int(value) != NO_FAULT:
                message = MESSAGES[name].format(env=env, learner=learner_name, value=int(value))
                raise InputError(message)


def is_bounded(tree: Tree) -> Flag:
    """Whether every float in `tree` is at most `MAX_MAGNITUDE` in size, and so is not NaN."""
    is_valid = jnp.bool_(True)
    for leaf in jax.tree.leaves(tree):
        if jnp.issubdtype(jnp.result_type(leaf), jnp.floating):
            is_valid &= jnp.all(jnp.abs(leaf) <= MAX_MAGNITUDE)
    return is_valid


def check_decision(learner_name: str, decision: Decision) -> None:
    """Raise `InputError` unless a learner's result holds scalars, with an integer action."""
    if not isinstance(decision, Decision):
        raise InputError(f"{learner_name}.step must return its state and a js.Decision")
    if not isinstance(decision.info, dict | None):
        raise InputError(f"{learner_name}.step must return info as a dict of scalars")
    for name, value in (decision._asdict() | {"info": None} | (decision.info or {})).items():
        array = None if value is None else jnp.asarray(value)
        if array is not None and array.ndim:
            raise InputError(
                f"{learner_name}.step must return {name!r} as a scalar, not {format_types(array)}"
            )
    if (dtype := jnp.result_type(decision.action)).kind not in "iub":
        raise InputError(f"{learner_name}.step must return an integer action, not one of {dtype}")
