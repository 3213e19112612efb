"""The access-control queuing task."""

import numpy as np

from jaxsigma.envs.finite import FiniteTask
from jaxsigma.envs.tables import TabularMDP
from jaxsigma.envs.tabulation import check_size, tabulate
from jaxsigma.types import Probability, Real, Size

PRIORITIES = (1, 2, 4, 8)


class AccessControl(FiniteTask, name="access_control"):
    """Example 10.2: reject (0) or accept (1) each step's customer. It never ends.

    A customer's priority is 1, 2, 4 or 8, with equal probability. Accepting pays the priority and
    occupies a server. The state is 4 × the free servers + the priority's index.

    Attributes:
        servers: The number of servers, which are all free at first.
        release_probability: The probability that each busy server becomes free after a decision.
        mask_actions: Whether reject is the only action when no server is free. If not, accepting
            then acts as rejecting.
        reward_offset: A constant that is added to every reward.
    """

    servers: Size = 10
    release_probability: Probability = 0.06
    mask_actions: bool = True
    reward_offset: Real = 0.0

    def build(self) -> TabularMDP:
        priority_count = len(PRIORITIES)
        state_count = priority_count * (self.servers + 1)
        check_size(state_count, 2, state_count)
        free, priority = np.divmod(np.arange(state_count), priority_count)
        is_accepted = np.outer(free > 0, (False, True))

        # Row k is the distribution of the free servers after the releases, given k before them.
        next_free, released = np.zeros((self.servers + 1,) * 2), np.ones(1)
        for count in range(self.servers, -1, -1):
            next_free[count, count:] = released
            released = np.convolve(
                released, (1 - self.release_probability, self.release_probability)
            )
        return tabulate(
            successor=np.arange(state_count),
            probability=next_free[free[:, None] - is_accepted][..., free] / priority_count,
            reward=(is_accepted * np.take(PRIORITIES, priority)[:, None] + self.reward_offset)[
                ..., None
            ],
            start=(free == self.servers) / priority_count,
            coordinates=np.column_stack([free, priority]),
            available=is_accepted | (True, False) if self.mask_actions else None,
        )
