"""Expected updates: a one-step rule averaged over every transition, as in dynamic programming."""

from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsigma import exact
from jaxsigma.components.fields import derived
from jaxsigma.envs import Environment, get_tables
from jaxsigma.errors import InputError
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.learners.gradient import TDC
from jaxsigma.learners.prediction import WeightedVisit
from jaxsigma.learners.td import TD
from jaxsigma.policies import Policy
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Number, Numbers, Tree
from jaxsigma.value_functions.base import Parameters

MAX_ENTRIES = 10_000_000


class ExpectedUpdates(Learner[Tree], name="expected_updates"):
    """Each step is one sweep: the update of `rule`, averaged over the behavior's transitions.

    `rule` is td, emphatic_td, tdc, gtd2 or tdrc, at λ = 0 (Figures 11.2, 11.5 and 11.6). The first
    two can use a `network`.
    """

    rule: Learner = TD()
    transitions: Numbers = derived()

    adds_only_features = predicts = True
    linearity_reason: ClassVar[str | None] = None

    def allows_compact_storage(self) -> bool:
        return super().allows_compact_storage() and self.rule.allows_compact_storage()

    def get_step_sizes(self) -> dict[str, Number]:
        return {f"rule.{name}": value for name, value in self.rule.get_step_sizes().items()}

    def validate(self) -> None:
        super().validate()
        if not isinstance(self.rule, TD | TDC) or self.rule.lambda_ != 0:
            raise InputError("rule must be td, emphatic_td, tdc, gtd2 or tdrc, with lambda = 0")
        if not self.rule.is_linear_sgd():
            raise InputError("rule takes no optimizer, and a network is set beside it")
        self.rule.replace(network=self.network)  # raises if the rule needs linearity
        if self.rule.features or self.rule.label or np.any(self.rule.initial_weights):
            raise InputError("set label, features and initial_weights beside rule, not inside it")

    def count_outputs(self, env: Environment) -> int:
        return 1

    def bind(self, setup: Setup) -> Self:
        env = get_tables(setup.env, self.name)
        rule: Any = self.rule.to_runtime(initial_weights=self.initial_weights, network=self.network)
        rule = rule.bind(setup)
        pi, mu = (exact.policy_table(env, p.table) for p in (rule.target, rule.behavior))
        visited = exact.state_distribution(env, mu)
        probability = visited[:, None, None] * mu[..., None] * env.probability
        cell = state, action, _ = np.nonzero(probability)
        if len(state) * setup.features.size(env) > MAX_ENTRIES:
            raise InputError(f"transitions × features is past the limit of {MAX_ENTRIES:,}")
        transitions = {
            "probability": probability[cell],
            "state": state,
            "rho": pi[state, action] / mu[state, action],
            "follow_on": exact.follow_on(env, pi, mu, float(setup.gamma))[state],
            "successor": env.successor[cell],
            "reward": env.reward[cell],
            "discount": setup.gamma * ~env.terminal[cell],
        }
        return super().bind(setup).to_runtime(rule=rule, transitions=transitions)

    def init(self, task: RunContext, step: Step) -> Tree:
        return self.rule.init(task, step)

    def step(self, state: Tree, task: RunContext, step: Step) -> tuple[Tree, Decision]:
        def apply_rule(row: dict[str, Array]) -> tuple[Tree, Array]:
            fields: dict[str, Tree] = {
                "previous": WeightedVisit(task.encode(row["state"]), jnp.int32(0), row["rho"])
            }
            if hasattr(state, "follow_on"):
                fields["follow_on"] = row["follow_on"]
            transition = step._replace(
                observation=row["successor"], reward=row["reward"], discount=row["discount"]
            )
            after, decision = self.rule.step(state._replace(**fields), task, transition)
            return after, jnp.float32(decision.td_error)

        def average(before: Array, results: Array) -> Array:
            weights = jnp.expand_dims(probability, range(1, results.ndim))
            return before + jnp.sum(weights * (results - before), 0)

        probability = self.transitions["probability"]
        results, deltas = jax.vmap(apply_rule)(self.transitions)
        action = self.rule.sample_visit(task, step).action  # type: ignore[attr-defined]
        # Only the functions carry over from one sweep to the next.
        functions = {
            name: jax.tree.map(average, getattr(state, name), getattr(results, name))
            for name in ("v", "w", "h")
            if name in state._fields
        }
        return state._replace(**functions), Decision(action, jnp.sum(probability * deltas))

    def function(self, state: Tree, task: RunContext) -> Parameters:
        return self.rule.function(state, task)

    def get_evaluated_policy(self) -> Policy | None:
        return self.rule.get_evaluated_policy()

    def get_followed_policy(self) -> Policy | None:
        return self.rule.get_followed_policy()
