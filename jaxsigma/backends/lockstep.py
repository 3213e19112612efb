"""Making a batch of jobs on XLA pay once for a costly branch that each of them takes now and then.

Under `vmap`, every job computes a `cond`'s branch whenever any job takes it. So a job whose next
step takes a costly branch waits, unchanged, until every other job waits too. Then all take that
step together. Each job makes the same steps as it would alone.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import ClosedJaxpr, JaxprEqn, jaxpr_as_fun

from jaxsigma.backends.interpreter import bind_equation, evaluate_jaxpr
from jaxsigma.backends.program import MIN_COMPUTE_BOUND_TERM_COUNT, TracedProgram, count_terms

JOB_AXIS = "jobs"
#: XLA copies the results of a `cond` even if they are unchanged, which is costly from this size.
MIN_COSTLY_SIZE = 4096

type EquationRule = Callable[[Any, list[Array]], Sequence[Array]]


class Progress(NamedTuple):
    state: list[Array]
    step_count: Array
    is_done: Array
    is_waiting: Array


def list_costly_conds(program: TracedProgram) -> list[Any]:
    """Return the conds of a step that are worth waiting for, if any has large matrix products."""
    conds = [each for each in program.step.eqns if each.primitive.name == "cond"]
    computing = [each for each in conds if count_terms(each) >= MIN_COMPUTE_BOUND_TERM_COUNT]
    copying = [each for each in conds if sum(v.aval.size for v in each.outvars) >= MIN_COSTLY_SIZE]
    return computing and computing + copying


def skip_branches(equation: JaxprEqn, inputs: list[Array]) -> Sequence[Array]:
    """Apply an equation, but skip the other branches of a `cond` if all jobs take its first."""
    if equation.primitive.name != "cond":
        return bind_equation(equation, *inputs)
    return lax.cond(
        _test_any_job(jnp.asarray(inputs[0]) > 0),
        lambda: bind_equation(equation, *inputs),
        lambda: _take_first_branch(equation, inputs),
    )


def run_in_lockstep(
    program: TracedProgram, context: list[Array], state: list[Array]
) -> list[Array]:
    """Return one job's final state, under a `vmap` over `JOB_AXIS`."""
    costly = set(map(id, list_costly_conds(program)))

    def omit_costly_branches(equation: JaxprEqn, inputs: list[Array]) -> Sequence[Array]:
        return (_take_first_branch if id(equation) in costly else _apply_equation)(equation, inputs)

    def needs_costly_branch(state: list[Array]) -> Array:
        indices = []

        def record_index(equation: JaxprEqn, inputs: list[Array]) -> Sequence[Array]:
            if id(equation) not in costly:
                return bind_equation(equation, *inputs)
            indices.append(inputs[0])
            return _take_first_branch(equation, inputs)

        # XLA removes whatever the indices do not depend on.
        evaluate_jaxpr(program.step, [*context, *state], record_index)
        return jnp.stack(indices).max() > 0

    def take_step(progress: Progress, is_active: Array, rule: EquationRule) -> Progress:
        state = _evaluate_masked(program.step, context, progress.state, is_active, rule)
        count = progress.step_count + is_active
        is_due = is_active & (count == program.chunk_length)
        *state, is_done = _evaluate_masked(
            program.checkpoint, context, state, is_due, skip_branches
        )
        is_done = progress.is_done | (is_due & is_done)
        return Progress(
            state, jnp.where(is_due, 0, count), is_done, is_done | needs_costly_branch(state)
        )

    def take_round(progress: Progress) -> Progress:
        progress = lax.while_loop(
            lambda p: _test_any_job(~p.is_waiting),
            lambda p: take_step(p, ~p.is_waiting, omit_costly_branches),
            progress,
        )
        return take_step(progress, ~progress.is_done, _apply_equation)

    start = Progress(state, jnp.int32(0), jnp.bool_(False), needs_costly_branch(state))
    return lax.while_loop(lambda p: _test_any_job(~p.is_done), take_round, start).state


def _apply_equation(equation: Any, inputs: list[Array]) -> Sequence[Array]:
    """Write a vector times a matrix as a sum, since XLA is slow at a batch of such products."""
    is_product = equation.params.get("dimension_numbers") == (((0,), (0,)), ((), ()))
    avals = [variable.aval for variable in (*equation.invars, *equation.outvars)]
    if is_product and [(a.ndim, a.dtype) for a in avals] == [(n, jnp.float32) for n in (1, 2, 1)]:
        return [jnp.sum(inputs[0][:, None] * inputs[1], 0)]
    return skip_branches(equation, inputs)


def _test_any_job(flag: Array) -> Array:
    return lax.pmax(flag.astype(jnp.int32), JOB_AXIS) > 0


def _take_first_branch(equation: JaxprEqn, inputs: list[Array]) -> Sequence[Array]:
    return jaxpr_as_fun(equation.params["branches"][0])(*inputs[1:])


def _evaluate_masked(
    jaxpr: ClosedJaxpr,
    context: list[Array],
    state: list[Array],
    is_active: Array,
    rule: EquationRule,
) -> list[Array]:
    """Evaluate `jaxpr`, whose first outputs are the next `state`, or leave it unless `is_active`.

    Selecting a whole replay buffer would copy it, so an inactive job drops its writes instead.
    """
    #: By id: an array, and the array that it equals in an inactive job.
    origins: dict[int, tuple[Array, Array]] = {}

    def get_origin(array: Array) -> Array:
        return origins.get(id(array), (array, array))[1]

    def apply_masked(equation: JaxprEqn, inputs: list[Array]) -> Sequence[Array]:
        name = equation.primitive.name
        sources: list[Array | None] = []
        if name == "scatter" and equation.params["mode"] == lax.GatherScatterMode.FILL_OR_DROP:
            if inputs[1].size:
                inputs[1] = jnp.where(is_active, inputs[1], jnp.iinfo(inputs[1].dtype).max)
                sources = [inputs[0]]
        elif name == "cond":
            inputs[0], first = jnp.where(is_active, inputs[0], 0), equation.params["branches"][0]
            passed = dict(zip(map(id, first.invars), inputs[1:], strict=True))
            sources = [passed.get(id(variable)) for variable in first.outvars]
        outputs = rule(equation, inputs)
        for output, source in zip(outputs, sources, strict=False):
            if source is not None and output is not source:
                origins[id(output)] = output, get_origin(source)
        return outputs

    outputs = evaluate_jaxpr(jaxpr, [*context, *state], apply_masked)
    for index, (old, new) in enumerate(zip(state, outputs, strict=False)):
        if get_origin(new) is not old:
            outputs[index] = jnp.where(is_active, new, old)
    return outputs
