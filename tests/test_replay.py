"""The replay buffer's windows."""

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given, strategies as st

from jaxsigma.replay import ReplayBuffer, Transition

CAPACITY, LENGTH, MAX_COUNT = 7, 4, 24


@jax.jit
def sample_every_window(is_last, applies):
    """Add transitions whose reward is their number, and sample with evenly spaced numbers."""

    def add(buffer, flags):
        row = example._replace(reward=jnp.float32(buffer.added_count), is_last=flags[0])
        return buffer.add(row, flags[1]), None

    example = Transition(*[jnp.float32(0)] * 9)._replace(is_last=jnp.bool_(False))
    buffer, _ = jax.lax.scan(add, ReplayBuffer.create(example, CAPACITY), (is_last, applies))
    indices, is_included = buffer.sample_windows((jnp.arange(420) + 0.5) / 420, LENGTH)
    return buffer.rows.reward[indices], is_included


@given(st.lists(st.booleans(), min_size=1, max_size=MAX_COUNT // 2))
def test_no_window_crosses_an_episode_boundary_or_the_write_position(is_last):
    count, flags = len(is_last), np.zeros((2, MAX_COUNT), bool)
    flags[:, : 2 * count : 2] = is_last, [True] * count  # every other iteration adds nothing
    numbers, is_included = map(np.asarray, sample_every_window(*flags))
    for window, mask in zip(numbers.astype(int), is_included, strict=True):
        expected = [window[0]]
        while len(expected) < LENGTH and expected[-1] < count - 1 and not is_last[expected[-1]]:
            expected.append(expected[-1] + 1)
        assert window[mask].tolist() == expected
    starts, counts = np.unique(numbers[:, 0], return_counts=True)
    assert starts.tolist() == list(range(max(0, count - CAPACITY), count))
    assert len(set(counts)) == 1
