"""The access-control task, against its exact reward rates."""

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.envs.access_control import AccessControl


@pytest.mark.parametrize(("acceptance", "expected"), [(1, 2.18141), (0.5, 1.69824)])
@pytest.mark.parametrize(("mask_actions", "offset"), [(True, 0), (False, 8)])
def test_the_reward_rates_of_fixed_policies(acceptance, expected, mask_actions, offset):
    tables = AccessControl(mask_actions=mask_actions, reward_offset=offset).tables
    policy = np.tile([1.0 - acceptance, acceptance], (44, 1))
    if mask_actions:
        policy[:4] = 1, 0
    rewards = (policy * (tables.probability * tables.reward).sum(-1)).sum(-1)
    rate = js.exact.state_distribution(tables, policy) @ rewards
    assert rate == pytest.approx(expected + offset, abs=5e-6)


def test_only_reject_is_available_without_a_free_server():
    tables = AccessControl(servers=2).tables
    assert tables.available.tolist() == [[True, False]] * 4 + [[True, True]] * 8
    assert tables.start_states.tolist() == [8, 9, 10, 11]
    assert AccessControl(mask_actions=False).tables.available is None
