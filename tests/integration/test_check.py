"""`js.check` names the requirement that a component breaks."""

import jax.numpy as jnp
import pytest

import jaxsigma as js
from jaxsigma.backends.llvm.rules import elementwise

pytestmark = pytest.mark.unoptimized


class TooHigh(js.Schedule):
    def sigma(self, at):
        return 1.5


class Unnormalized(js.Policy):
    def probabilities(self, values, step):
        return jnp.ones_like(values)


class LeavesBounds(js.MountainCar):
    def step(self, state, action, noise):
        return js.Outcome((state[0] + 1, state[1]), -1.0, False)


class LearnsWithoutTransition(js.Incremental):
    def init(self, task, step):
        return self.first_function(task)

    def step(self, w, task, step):
        return w + 1, js.Decision(jnp.int32(0))

    def function(self, w, task):
        return w


class ChangesDtype(LearnsWithoutTransition):
    def step(self, w, task, step):
        return w.astype(int), js.Decision(jnp.int32(0))


class OutOfRange(LearnsWithoutTransition):
    def step(self, w, task, step):
        return w, js.Decision(jnp.int32(4))


class IgnoresTerminals(js.Sarsa):
    def step(self, state, task, step):
        return super().step(state, task, step._replace(discount=task.gamma))


class EndsAtTimeLimits(js.Sarsa):
    def step(self, state, task, step):
        return super().step(state, task, step._replace(discount=task.gamma * ~step.last))


class NotANumber(js.Metric):
    def measure(self, now):
        return jnp.nan


@pytest.mark.parametrize(
    ("part", "requirement"),
    [
        (TooHigh, r"lie in \[0, 1\]"),
        (Unnormalized, "sum to 1"),
        (LeavesBounds, r"within low = .* but observation\[0\] = 0\.5\d+ at iteration 1"),
        (LearnsWithoutTransition, "must not learn unless"),
        (ChangesDtype, "shapes and dtypes"),
        (OutOfRange, "actions must be in range"),
        (IgnoresTerminals, "must not bootstrap from a terminal state"),
        (EndsAtTimeLimits, "must bootstrap at a time limit"),
        (NotANumber, "finite number"),
    ],
)
def test_broken_parts_are_caught(part, requirement):
    with pytest.raises(AssertionError, match=requirement):
        js.check(part())


@pytest.mark.parametrize("learner", [js.NStepQSigma(), js.LambdaReturn(lambda_=0.5)])
def test_built_in_learners_pass_the_check(learner):
    js.check(learner)


def test_a_task_with_many_dimensions_is_checked_with_few_features():
    class Cube(js.Environment):
        actions, low, high = 2, (0.0,) * 7, (1.0,) * 7

        def reset(self, noise):
            return noise.uniform("start", (7,))

        def step(self, state, action, noise):
            return js.Outcome(state.at[5].add(0.1 * action), -1.0, False)

    with pytest.raises(AssertionError, match=r"observation\[5\] = 1\.\d+"):
        js.check(Cube())


def test_a_learner_that_stays_busy_is_named():
    class AlwaysBusy(js.Sarsa):
        def busy(self, state):
            return True

    experiment = js.Experiment(env="random_walk", learners=[AlwaysBusy()], episodes=2)
    for start in (experiment.run, lambda: js.check(AlwaysBusy())):
        with pytest.raises(js.InputError, match="AlwaysBusy stayed busy"):
            start()


def test_a_difference_between_the_backends_is_caught(monkeypatch):
    class Drifts(js.MountainCar):
        def step(self, state, action, noise):
            return super().step(state, action, noise)._replace(reward=jnp.square(state[0]))

    monkeypatch.setitem(elementwise.FUNCTIONS, "square", lambda x: x + x)
    with pytest.raises(AssertionError, match="backends must agree, but at iteration 1, "):
        js.check(Drifts())
