"""A user's code sees numbers under `jax.disable_jit()`, and `jax.debug.print` real iterations."""

import sys

import jax
import jax.numpy as jnp
import pytest
from numpy.testing import assert_allclose

import jaxsigma as js

pytestmark = [
    pytest.mark.unoptimized,
    pytest.mark.filterwarnings("ignore::jaxsigma.BackendWarning"),
]


class Line(js.Environment):
    actions, low, high = 2, 0.0, 4.0

    def reset(self, noise):
        return jnp.float32(0)

    def step(self, state, action, noise):
        breakpoint()
        return js.Outcome(state + 1, 1.0 + action, state == 2)


class Inspected(js.Sarsa):
    def step(self, state, task, step):
        action = step.clock.step
        breakpoint()
        return super().step(
            state, task, step._replace(forced_action=step.forced_action or action % 2)
        )


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_a_breakpoint_shows_numbers(precision, monkeypatch):
    def create_agent():
        return js.Agent(Inspected(), Line(), js.Aggregation(groups=4), precision=precision)

    monkeypatch.setattr(sys, "breakpointhook", lambda: None)
    compiled, seen = create_agent(), []
    compiled.train(steps=4)

    # `int` raises for a tracer.
    monkeypatch.setattr(
        sys, "breakpointhook", lambda: seen.append(int(sys._getframe(1).f_locals["action"]))
    )
    with jax.disable_jit():
        agent = create_agent()
        agent.train(steps=4)
        assert len(seen) == 4 + 6  # the task's steps, and the learner's with two first states
        assert agent.weights.dtype == precision
        assert_allclose(agent.weights, compiled.weights, rtol=1e-6)
        agent.start(0.0)
        assert agent.observe(1, 1.0, terminal=True).td_error > 0
        assert len(agent.run_episodes(1, greedy=False)) == 3


class PrintingLine(Line):
    def step(self, state, action, noise):
        jax.debug.print("task")
        return js.Outcome(state + 1, 1.0, False)


class Printing(js.Sarsa):
    def step(self, state, task, step):
        jax.debug.print("learner")
        jax.lax.cond(step.first, lambda: jax.debug.print("first"), lambda: None)
        return super().step(state, task, step)


@pytest.mark.parametrize(
    ("simulate", "run_count"),
    [
        (lambda *parts: js.Experiment(learners=parts[:1], env=parts[1], steps=3, runs=2).run(), 2),
        (lambda *parts: js.prepare(*parts, steps=3).run(), 1),
        (lambda *parts: js.Agent(*parts).train(steps=3), 1),
    ],
    ids=["sweep", "pure run", "agent"],
)
def test_debug_print_prints_once_for_each_real_iteration(simulate, run_count, capsys):
    simulate(Printing(), PrintingLine())
    jax.effects_barrier()
    lines = capsys.readouterr().out.split()
    assert [lines.count(name) / run_count for name in ("task", "learner", "first")] == [3, 4, 1]
