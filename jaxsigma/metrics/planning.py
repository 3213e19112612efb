"""The computation that a learner needs to solve a task."""

from typing import ClassVar

import jax.numpy as jnp
from jax import lax

from jaxsigma.features import Features
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.metrics.base import Metric, MetricContext, Timing, Weighting
from jaxsigma.metrics.evaluation import follow_policy, has_greedy_policy, start_evaluation
from jaxsigma.policies import mask_unavailable
from jaxsigma.random import Noise
from jaxsigma.step import RunContext, Step
from jaxsigma.stepper import Stepper
from jaxsigma.types import Duration, Flag, Index, Scalar


class UpdatesToSolution(Metric, name="updates_to_solution"):
    """The updates until a greedy episode first terminates within `max_steps` (Example 8.4).

    That is tested at the end of each episode of training, with ties going to the lowest action. A
    step counts as `info.update_count` updates, or as 1 if the learner does not report that. A run
    that never passes the test records NaN.
    """

    max_steps: Duration

    timing: ClassVar[Timing] = "end"
    higher_is_better: ClassVar[bool | None] = False

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        return self.to_runtime() if has_greedy_policy(learner, setup.env.bind()) else None

    def prepare(self, task: RunContext, features: Features, noise: Noise) -> tuple[Index, Flag]:
        return jnp.int32(0), jnp.bool_(False)

    def accumulate(self, context: MetricContext) -> tuple[Index, Flag]:
        (count, is_solved), step = context.prepared, context.step
        added = jnp.int32((context.decision.info or {}).get("update_count", step.moved))
        return count + jnp.where(is_solved, 0, added), lax.cond(
            step.last & ~is_solved, lambda: self._test_greedy_episode(context), lambda: is_solved
        )

    def measure(self, context: MetricContext) -> Scalar:
        count, is_solved = context.prepared
        return jnp.where(is_solved, count, jnp.nan)

    def _test_greedy_episode(self, context: MetricContext) -> Flag:
        task, clock = context.task, context.step.clock

        def choose_action(step: Step) -> tuple[Index, Scalar]:
            x = task.encode(step.observation)
            preferences = context.learner.get_preferences(context.state, task, x)
            return jnp.int32(jnp.argmax(mask_unavailable(preferences, step))), jnp.float32(1)

        def take_step(carry: tuple[Stepper, Flag]) -> tuple[Stepper, Flag]:
            stepper, transition = follow_policy(
                task.env, choose_action, clock, self.max_steps, carry[0]
            )
            return stepper, transition.terminal

        start = start_evaluation(task.env, context.env_state, context.step.noise, jnp.int32(0))
        return lax.while_loop(
            lambda c: ~c[0].is_episode_done, take_step, (start, jnp.bool_(False))
        )[1]
