"""Figure 8.8's computation: expected updates on random tasks, with no interaction to simulate."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from jaxsigma.agent import prepare
from jaxsigma.agent.compilation import Caller
from jaxsigma.numerics import find_best, pick, sample_index, set_at
from jaxsigma.simulation import Simulation
from jaxsigma.types import Flag, Index, Scalar

TERMINATION_PROBABILITY, EPSILON = 0.1, 0.1
#: The policy is evaluated after these multiples of the number of states, in updates.
UPDATES_PER_STATE = (0, 0.25, 0.5, 1, 2, 3, 5, 10, 20)
#: Evaluation omits the rewards after this many steps, whose weight is 0.9⁸⁰ = 0.0002.
HORIZON = 80

type ActionValues = Float[Array, "states 2"]
#: Q, and the state and action of the next update.
type Carry = tuple[ActionValues, Index, Index]


class BranchingTask(NamedTuple):
    """Each pair's equally likely successors, and its expected reward."""

    successors: Int[Array, "states 2 branching"]
    rewards: ActionValues

    @classmethod
    def sample(cls, rng: np.random.Generator, state_count: int, branching: int) -> BranchingTask:
        """Draw a task in which every transition's reward, a terminal one's too, is from N(0, 1)."""
        shape = (state_count, 2, branching)
        rewards = (1 - TERMINATION_PROBABILITY) * rng.normal(size=shape).mean(-1)
        rewards += TERMINATION_PROBABILITY * rng.normal(size=shape[:2])
        successors = rng.integers(state_count, size=shape, dtype=np.int32)
        return cls(*jax.device_put((successors, rewards.astype(np.float32))))

    def evaluate_greedy_policy(self, q: ActionValues) -> Scalar:
        """Return the value of state 0 under the greedy policy, which splits ties equally."""
        policy = find_best(q) / find_best(q).sum(1, keepdims=True)

        def sweep(_: Index, values: Float[Array, " states"]) -> Float[Array, " states"]:
            next_values = (1 - TERMINATION_PROBABILITY) * pick(values, self.successors).mean(-1)
            return jnp.sum(policy * (self.rewards + next_values), 1)

        return lax.fori_loop(0, HORIZON, sweep, jnp.zeros(len(q)))[0]


def _plan(
    _simulation: Simulation,
    task: BranchingTask,
    uniforms: Float[Array, "updates 3"],
    is_on_policy: Flag,
) -> Float[Array, " points"]:
    state_count, _, branching = task.successors.shape

    def update(time: Index, carry: Carry) -> Carry:
        (q, state, action), draws = carry, pick(uniforms, time)
        successors = pick(task.successors, state, action)
        next_value = (1 - TERMINATION_PROBABILITY) * pick(q, successors).max(1).mean()
        q = set_at(q, (state, action), pick(task.rewards, state, action) + next_value)

        state = pick(successors, jnp.int32(draws[0] * branching))
        state = jnp.where(draws[1] < TERMINATION_PROBABILITY, 0, state)
        is_best = find_best(pick(q, state))
        action = sample_index(EPSILON / 2 + (1 - EPSILON) * is_best / is_best.sum(), draws[2])
        in_order = jnp.divmod((time + 1) % q.size, 2)
        return (
            q,
            jnp.where(is_on_policy, state, in_order[0]),
            jnp.where(is_on_policy, action, in_order[1]),
        )

    def advance(carry: Carry, times: Int[Array, " 2"]) -> tuple[Carry, Scalar]:
        carry = lax.fori_loop(times[0], times[1], update, carry)
        return carry, task.evaluate_greedy_policy(carry[0])

    ends = np.multiply(UPDATES_PER_STATE, state_count).astype(np.int32)
    first_action = jnp.int32(is_on_policy & (uniforms[-1, 2] < 0.5))  # no update uses that draw
    start = jnp.zeros((state_count, 2)), jnp.int32(0), first_action
    return lax.scan(advance, start, jnp.column_stack([np.r_[0, ends[:-1]], ends]))[1]


@functools.cache
def compute_start_values(
    state_count: int, branching: int, task_count: int
) -> Float[np.ndarray, "tasks 2 points"]:
    """Return the greedy policy's start values, for on-policy and then for uniform updates."""
    # `llvm` runs these loops much faster than XLA. `Caller` needs a simulation, which is unused.
    call = functools.partial(Caller(prepare("sarsa", "dyna_maze", steps=1)).call, backend="llvm")
    rng, values = np.random.default_rng([state_count, branching]), []
    for _ in range(task_count):
        task = BranchingTask.sample(rng, state_count, branching)
        uniforms = rng.random((int(UPDATES_PER_STATE[-1]) * state_count, 3), np.float32)
        values.append([call(_plan, task, uniforms, flag) for flag in np.array([True, False])])
    return np.array(values, float)
