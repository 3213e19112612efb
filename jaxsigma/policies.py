"""Policies: from action values to probabilities."""

import abc
import collections
import weakref
from typing import ClassVar, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np

from jaxsigma.components.base import Component
from jaxsigma.components.capabilities import is_declared, list_overrides
from jaxsigma.components.runtime import is_number
from jaxsigma.debugging import has_effects
from jaxsigma.envs import Environment, find_tables
from jaxsigma.envs.tabulation import check_distributions
from jaxsigma.errors import InputError
from jaxsigma.features.base import evaluate_eagerly
from jaxsigma.numerics import find_best, interpolate, pick, softmax
from jaxsigma.random import Noise
from jaxsigma.step import Clock, Step, create_idle_step
from jaxsigma.types import (
    DecayRate,
    Duration,
    Numbers,
    PerAction,
    Positive,
    Probability,
    Scalar,
    Unit,
)

#: Checking compiles a program, so each class is checked once on a task, not for each variant.
_checked_tasks = collections.defaultdict[type, weakref.WeakSet[Environment]](weakref.WeakSet)


class Policy(Component):
    """A rule for acting. Define `probabilities`."""

    #: Whether it ranks actions by their values, and so may take any of them. A subclass that
    #: defines any method must declare it again.
    ranks_actions: ClassVar[bool] = False

    def bind(self, env: Environment) -> Policy:
        """Return the runtime form of this policy. Raise `InputError` if it does not fit `env`."""
        policy = self.to_runtime()
        if not is_declared(self, "ranks_actions") and env not in _checked_tasks[type(self)]:
            _check_probabilities(policy, env.bind())
            _checked_tasks[type(self)].add(env)
        return policy

    @abc.abstractmethod
    def probabilities(self, values: PerAction, step: Step) -> PerAction:
        """Return each action's probability, which is 0 where `step.allowed` is false.

        Args:
            values: The action values, of shape [actions]. A prediction learner passes zeros.
            step: The time step, with its `observation`.
        """


def _check_probabilities(policy: Policy, env: Environment) -> None:
    """Raise `InputError` unless `policy` gives a distribution in the task's first state."""

    @jax.jit
    def compute() -> PerAction:
        noise, clock = Noise.of(0), Clock(jnp.int32(0), jnp.int32(0))
        step = create_idle_step(env, env.observe(env.reset(noise)), noise, clock)
        return jnp.asarray(policy.probabilities(noise.normal("values", (env.actions,)), step))

    is_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((policy, env)))
    if is_traced or has_effects(compute):
        return
    probabilities = evaluate_eagerly(compute)
    is_distribution = (probabilities >= 0).all() and abs(probabilities.sum() - 1) < 1e-3
    if probabilities.shape != (env.actions,) or not is_distribution:
        raise InputError(
            f"{policy.name}.probabilities must give {env.actions} numbers, one for each of the"
            f" task's actions, that are not negative and sum to 1, not {probabilities}"
        )


def mask_unavailable(values: PerAction, step: Step) -> PerAction:
    """Return `values` with −∞ for the actions that this state lacks."""
    return values if step.allowed is None else jnp.where(step.allowed, values, -jnp.inf)


def compute_epsilon_greedy(values: PerAction, step: Step, epsilon: Scalar | float) -> PerAction:
    is_best = find_best(mask_unavailable(values, step))
    is_allowed = jnp.ones_like(values) if step.allowed is None else jnp.float32(step.allowed)
    share, best_share = epsilon / is_allowed.sum(), (1 - epsilon) / is_best.sum()
    return is_allowed * share + is_best * best_share


class EpsilonGreedy(Policy, name="epsilon_greedy"):
    """Every action gets ε/|A|, and those tied for the best share the rest.

    ε is `epsilon`·`decay`ᵏ after k episodes, or after k steps if `per` is "step", and at least
    `final_epsilon`. Alternatively, it moves linearly from `epsilon` to `final_epsilon` over
    `anneal_steps` steps, and stays there.
    """

    epsilon: Probability = 0.1
    decay: DecayRate = 1.0
    per: Unit | None = None
    final_epsilon: Probability | None = None
    anneal_steps: Duration | None = None

    ranks_actions = True

    def validate(self) -> None:
        epsilon, final, has_decay = self.epsilon, self.final_epsilon, not is_number(self.decay, 1)
        if self.anneal_steps is not None:
            if final is None:
                raise InputError("final_epsilon and anneal_steps must be given together")
            if has_decay:
                raise InputError("give either decay or anneal_steps, not both")
            if self.per == "episode":
                raise InputError(
                    'per = "episode" conflicts with anneal_steps, which counts steps: omit per, or'
                    " give decay instead of anneal_steps"
                )
        elif final is not None and not has_decay:
            raise InputError("final_epsilon must be given together with decay or anneal_steps")
        elif isinstance(final, float) and isinstance(epsilon, float) and final > epsilon:
            raise InputError(
                f"final_epsilon = {final} is the lower bound of a decay, so it cannot exceed"
                f" epsilon = {epsilon}"
            )

    def list_unused_settings(self) -> dict[str, str]:
        if self.anneal_steps is not None:
            return {}
        keys = ["per"] * (self.per == "step")  # "episode" only states the default
        if is_number(self.epsilon, 0):
            return dict.fromkeys(["decay", *keys], "epsilon is 0")
        return dict.fromkeys(keys, "decay is 1") if is_number(self.decay, 1) else {}

    def get_epsilon(self, clock: Clock) -> Scalar:
        if self.anneal_steps is not None:
            return interpolate(self.epsilon, self.final_epsilon, clock.step, self.anneal_steps)
        epsilon = jnp.asarray(self.epsilon * self.decay ** clock.get_elapsed(self.per or "episode"))
        return epsilon if self.final_epsilon is None else jnp.maximum(epsilon, self.final_epsilon)

    def probabilities(self, values: PerAction, step: Step) -> PerAction:
        return compute_epsilon_greedy(values, step, self.get_epsilon(step.clock))


class Greedy(Policy, name="greedy"):
    """The actions tied for the best, with equal probabilities."""

    ranks_actions = True

    def bind(self, env: Environment) -> Policy:
        if not is_declared(self, "ranks_actions"):
            return super().bind(env)
        return EpsilonGreedy(epsilon=0.0).bind(env)  # to share its compiled program

    def probabilities(self, values: PerAction, step: Step) -> PerAction:
        return compute_epsilon_greedy(values, step, 0.0)


class Boltzmann(Policy, name="boltzmann"):
    """The softmax of the values divided by `temperature`."""

    temperature: Positive = 1.0

    ranks_actions = True

    def probabilities(self, values: PerAction, step: Step) -> PerAction:
        return softmax(mask_unavailable(values, step), jnp.maximum(self.temperature, 1e-37))


class Fixed(Policy, name="fixed"):
    """Given probabilities, whatever the values. `table` is [actions] or [states, actions]."""

    table: Numbers

    is_tabular: ClassVar[bool] = True

    def bind(self, env: Environment) -> Policy:
        tables, table, actions = find_tables(env), np.asarray(self.table, float), env.bind().actions
        shapes = [(actions,), (env.state_count, actions)][: 2 if env.state_count else 1]
        if table.shape not in shapes:
            expected = " or ".join(str(list(shape)) for shape in shapes)
            raise InputError(f"the policy's table must be {expected}, not {list(table.shape)}")
        check_distributions(table, "the policy's probabilities", ("state",))
        if tables:
            for state, action in np.argwhere((table > 0) & (tables.uniform_policy() == 0))[:1]:
                raise InputError(f"the policy takes action {action}, which state {state} lacks")
        is_constant = table.ndim == 2 and np.all(table == table[0])
        return self.to_runtime(table=table[0] if is_constant else table)

    def probabilities(self, values: PerAction, step: Step) -> PerAction:
        if np.ndim(self.table) == 1:
            return jnp.asarray(self.table)
        return pick(self.table, step.observation)


class Uniform(Policy, name="uniform"):
    """Equal probabilities for the actions that a state has."""

    is_uniform: ClassVar[bool] = True

    def bind(self, env: Environment) -> Policy:
        tables, has_masks = find_tables(env), type(env).allowed is not Environment.allowed
        if not is_declared(self, "is_uniform") or (has_masks and not tables):
            return super().bind(env)
        table = tables.uniform_policy() if tables else np.full(env.actions, 1 / env.actions)
        return Fixed(table=table).bind(env)

    def probabilities(self, values: PerAction, step: Step) -> PerAction:
        return compute_epsilon_greedy(jnp.zeros_like(values), step, 1.0)


def is_fixed(policy: Policy | None) -> TypeGuard[Fixed]:
    """Whether a policy's probabilities are those of its table."""
    return isinstance(policy, Fixed) and "probabilities" not in list_overrides(
        type(policy), "is_tabular"
    )


def is_greedy(policy: Policy) -> bool:
    """Whether a runtime policy is known never to explore."""
    if type(policy) is not EpsilonGreedy:
        return False
    final = policy.epsilon if policy.final_epsilon is None else policy.final_epsilon
    return is_number(policy.epsilon, 0) and is_number(final, 0)
