"""A schedule and an environment written as a user would, for the benchmark's last row."""

import jax.numpy as jnp

import jaxsigma as js


class Gap(js.Schedule, name="gap"):
    """Sample more where one action stands out."""

    scale: js.Positive = 1.0

    def sigma(self, at):
        gap = at.values.max() - at.values.mean()
        return gap / (gap + self.scale)


class Drift(js.Environment, name="drift"):
    """Cross the unit square while a current pushes sideways."""

    current: js.NonNegative = 0.04

    actions = 4
    low, high = (0.0, 0.0), (1.0, 1.0)

    def reset(self, noise):
        return jnp.array([0.1, 0.1])

    def step(self, state, action, noise):
        move = 0.05 * jnp.array([[1, 0], [-1, 0], [0, 1], [0, -1]])[action]
        push = self.current * (noise.uniform("current") - 0.5)
        state = jnp.clip(state + move + jnp.array([push, 0]), 0, 1)
        return js.Outcome(state, reward=-1.0, terminal=state.sum() >= 1.8)
