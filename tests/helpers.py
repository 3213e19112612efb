import functools
import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.components.runtime import convert_leaves
from jaxsigma.random import XOSHIRO_STREAMS

COMMAND = [sys.executable, "-m", "jaxsigma"]
#: Like the command, a script skips most garbage collection while importing and exiting.
SCRIPT_PREFIX = "import atexit, gc; gc.set_threshold(200_000); atexit.register(gc.freeze)\n"
DRAW_COUNT = 200_000


def run_command(*arguments, script=None, **variables):
    """Run `jaxsigma`, or a Python `script`, in a process of its own."""
    program = COMMAND if script is None else [sys.executable, "-c", SCRIPT_PREFIX + script]
    return subprocess.run(
        [*program, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | variables,
        timeout=300,
    )


def run(*learners, **settings):
    return js.Experiment(learners=learners, **settings).run()


def random_mdp(states=9, actions=3, seed=0):
    """Dense random dynamics, with the last state terminal."""
    rng = np.random.default_rng(seed)
    return js.MDP(
        transitions=rng.dirichlet(np.ones(states), (states, actions)),
        rewards=rng.normal(size=(states, actions, states)),
        terminal=[states - 1],
    )


def create_dummy_task(states, actions=1):
    """Return a task whose only use is to give an `Agent` its sizes."""
    stay = np.eye(states)[:, None].repeat(actions, 1)
    return js.MDP(transitions=stay, rewards=np.zeros((states, actions)))


@functools.partial(jax.jit, static_argnums=(1, 2))
def _scan_iterations(simulation, iterations, keep):
    noise = js.Noise.of(0)
    task = simulation.create_context(noise)

    def iterate(state, _):
        after, context = simulation.advance(state, task)
        step = context.step
        names = "reward", "discount", "first", "moved", "last"
        row = {name: getattr(step, name) for name in names} | context.decision._asdict()
        del row["info"]
        row |= {"s": step.observation, "time": step.noise.time, "coin": step.noise.uniform("coin")}
        row |= {
            "ended": after.is_starting,
            "kept": getattr(context.learner, f"get_{keep}")(context.state, task),
        }
        return after, row

    return jax.lax.scan(iterate, simulation.start(task, noise), length=iterations)[1]


def rollout(simulation, iterations=400, keep="values"):
    """Every time step of a run up to its last episode's end, and the values or weights then."""
    rows = jax.device_get(_scan_iterations(convert_leaves(simulation), iterations, keep))
    rows = {name: column for name, column in rows.items() if column is not None}
    end = np.flatnonzero(rows["ended"])[-1]
    steps = [
        SimpleNamespace(**{name: column[i] for name, column in rows.items()})
        for i in range(end + 1)
        if rows["first"][i] or rows["moved"][i]
    ]
    starts = [i for i, step in enumerate(steps) if step.first]
    episodes = [steps[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]
    return episodes, rows["kept"][end]


def record_history(learner, keep="values", **settings):
    """Return the `rollout` of `learner` on `random_mdp()`."""
    settings = {"episodes": 1000, "max_episode_steps": 12, "gamma": 0.9} | settings
    return rollout(js.prepare(learner, random_mdp(), **settings), keep=keep)


@jax.jit
def _scan_draws(noise):
    def draw(noise, _):
        return noise.advance(), {name: noise.uniform(name) for name in (*XOSHIRO_STREAMS, "sigma")}

    return jax.lax.scan(draw, noise, length=DRAW_COUNT)[1]


@functools.cache
def draw_streams(seed=0, run=0):
    """Return the first `DRAW_COUNT` uniform numbers of a run, by the name of their stream."""
    return jax.device_get(_scan_draws(js.Noise.of(seed, run)))


def mark_slow(*cases):
    """Parameters that are left to `make test-all`."""
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]
