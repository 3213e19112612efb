"""A batch on XLA pays once for work with a period, and each job's result is its own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

import jaxsigma as js
from jaxsigma.backends import lockstep, xla
from jaxsigma.execution.plan import Hardware, Plan

pytestmark = pytest.mark.unoptimized

PERIOD, STEP_COUNT, RUN_COUNT = 10, 300, 8


def test_a_batch_updates_once_a_period_and_matches_single_runs(monkeypatch):
    learner = js.DQN(
        network=js.MLP(hidden_sizes=[64, 64]),
        optimizer="sgd",
        behavior=js.Boltzmann(),
        learning_starts=PERIOD,
        update_period=PERIOD,
        target_update_period=5 * PERIOD,
        buffer_size=100,
    )
    settings = {"steps": STEP_COUNT, "runs": RUN_COUNT, "record": ["td_error", "weights"]}
    plan = Plan(js.Experiment(env="cartpole", learners=[learner], **settings))
    (batch,) = plan.create_batches(np.ones((1, RUN_COUNT), bool), Hardware(1))
    block, program, device = batch.build(), plan.groups[0].program, jax.devices()[0]
    arguments = jax.tree.leaves(block.shared), jax.tree.leaves(block.jobs), RUN_COUNT

    update, calls = lockstep.list_costly_conds(program.traced)[0], []
    bind_equation = lockstep.bind_equation

    def count_updates(equation, *inputs):
        if equation is update:
            jax.debug.callback(lambda: calls.append(1))
        return bind_equation(equation, *inputs)

    monkeypatch.setattr(lockstep, "bind_equation", count_updates)
    batched = xla.CompiledProgram(program.traced, device, RUN_COUNT).run(*arguments)
    assert len(calls) == STEP_COUNT // PERIOD
    for actual, expected in zip(
        batched, program.compile("llvm", device).run(*arguments), strict=True
    ):
        assert_allclose(actual, expected, rtol=1e-3, atol=1e-5)
    assert len(set(batched[0])) > 1  # the runs' episodes end at different steps


def test_a_masked_step_changes_nothing_and_selects_no_buffer():
    def step(buffer, table, count):
        buffer = buffer.at[count].set(1.0, mode="drop")
        table = lax.cond(count > 0, lambda: table + 1, lambda: table)
        return buffer, table, count + 1

    state = [jnp.zeros(7), jnp.zeros(5), jnp.int32(2)]

    def evaluate(is_active):
        rule = lambda equation, inputs: lockstep.bind_equation(equation, *inputs)  # noqa: E731
        return lockstep._evaluate_masked(jax.make_jaxpr(step)(*state), [], state, is_active, rule)

    for is_active, expected in ((True, step(*state)), (False, state)):
        jax.tree.map(assert_array_equal, evaluate(is_active), list(expected))
    equations = jax.make_jaxpr(evaluate)(True).eqns
    assert [e.primitive.name for e in equations if e.outvars[0].aval.size > 1] == [
        "scatter",
        "cond",
    ]


@pytest.mark.parametrize(("memory", "width"), [(2**27, 4), (2**31, 64), (2**37, 4096)])
def test_a_batch_fits_the_devices_memory(memory, width):
    class Device:
        platform = "gpu"

        def memory_stats(self):
            return {"bytes_limit": memory}

    program = Plan(js.Experiment(env="cartpole", learners=["dqn"], steps=2000)).groups[0].program
    assert xla.choose_width(program.traced, Device(), program.state_bytes) == width
