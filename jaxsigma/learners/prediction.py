"""The settings of learners that evaluate a given policy."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from jaxsigma.components.capabilities import is_declared
from jaxsigma.envs import Environment, FiniteTask
from jaxsigma.errors import InputError
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.learners.coverage import check_coverage
from jaxsigma.numerics import pick
from jaxsigma.policies import Fixed, Policy, Uniform, is_fixed
from jaxsigma.step import RunContext, Step
from jaxsigma.types import Index, Scalar
from jaxsigma.value_functions.base import Encoded


class WeightedVisit(NamedTuple):
    """A state's features, the action chosen there, and its importance ratio ρ = π/μ."""

    x: Encoded
    action: Index
    rho: Scalar

    @classmethod
    def create_placeholder(cls, task: RunContext, step: Step) -> WeightedVisit:
        return cls(task.encode(step.observation), jnp.int32(0), jnp.float32(0))


class Prediction[State](Learner[State]):
    """A learner of the state values of `target`, from the actions of `behavior`.

    Both default to a finite task's own policies, or to uniform ones. A given `target` also acts,
    unless the task has a separate behavior policy.
    """

    target: Policy | None = None
    behavior: Policy | None = None

    predicts: ClassVar[bool] = True
    #: What the refusal of a policy that depends on the values recommends.
    control_alternative: ClassVar[str] = "a learner such as sarsa"

    def sample_visit(self, task: RunContext, step: Step) -> WeightedVisit:
        """Draw the next action from μ."""
        assert self.target is not None
        assert self.behavior is not None
        zeros = jnp.zeros(task.env.actions)
        action, probability = step.sample_action(self.behavior.probabilities(zeros, step))
        rho = pick(self.target.probabilities(zeros, step), action) / probability
        return WeightedVisit(task.encode(step.observation), action, rho)

    def count_outputs(self, env: Environment) -> int:
        return 1

    def get_evaluated_policy(self) -> Policy | None:
        return self.target

    def get_followed_policy(self) -> Policy | None:
        return self.behavior

    def bind(self, setup: Setup) -> Self:
        env, (target, behavior) = setup.env, self._choose_policies(setup.env)
        policies = {"target": target.bind(env), "behavior": behavior.bind(env)}
        for role, policy in policies.items():
            if not is_fixed(policy) and (env.is_finite or is_declared(policy, "ranks_actions")):
                own = " or a policy of your own that reads the observation" * (not env.is_finite)
                raise InputError(
                    f"{self.name} evaluates a given policy, so its {role} must be fixed or uniform"
                    f"{own}, not {policy.name}: for control, use {self.control_alternative}"
                )
        uses_own_policies = self.target is None and self.behavior is None
        if not (getattr(env, "is_counterexample", False) and uses_own_policies):
            check_coverage(env, policies["target"], policies["behavior"], is_weighted=True)
        return super().bind(setup).to_runtime(**policies)

    def _choose_policies(self, env: Environment) -> tuple[Policy, Policy]:
        if not isinstance(env, FiniteTask):
            return self.target or Uniform(), self.behavior or self.target or Uniform()
        own_target, own_behavior = env.target_policy(), env.behavior_policy()
        target = self.target or Fixed(table=own_target)
        is_on_policy = np.array_equal(own_target, own_behavior)
        return target, self.behavior or (target if is_on_policy else Fixed(table=own_behavior))
