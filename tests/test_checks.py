"""`js.check` takes one instance, also of a learner whose parameters are a pytree."""

import pytest

import jaxsigma as js

pytestmark = pytest.mark.unoptimized


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (js.Sarsa, "not <class"),
        (js.Sarsa(alpha=[0.1, 0.2]), "not a sweep: give each setting one value"),
        ("sarsa", "not 'sarsa'"),
        (js.Adam(), "not Adam"),
    ],
)
def test_what_cannot_be_checked_is_refused(part, message):
    with pytest.raises(js.InputError, match=message):
        js.check(part)


@pytest.mark.slow
def test_a_network_that_bootstraps_from_terminal_states_is_caught():
    class IgnoresTerminals(js.TD):
        def step(self, state, task, step):
            return super().step(state, task, step._replace(discount=task.gamma))

    with pytest.raises(AssertionError, match="must not bootstrap from a terminal state"):
        js.check(IgnoresTerminals(network=js.MLP(hidden_sizes=[4]), alpha=0.1))
