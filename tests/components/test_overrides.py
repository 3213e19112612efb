"""A method that a subclass overrides either runs or is refused."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxsigma as js
from tests.helpers import run

pytestmark = pytest.mark.unoptimized


CLIFF = {"env": "cliff_walking", "steps": 30, "runs": 2}


def get_up_probabilities(self, values, step):
    return jnp.eye(4)[0]


class ReportsScaledError(js.Sarsa):
    scale: js.Positive = 1.0

    def step(self, state, task, step):
        state, decision = super().step(state, task, step)
        return state, decision._replace(td_error=self.scale + 0 * decision.td_error)


class HalvedCount(js.Count):
    def sigma(self, at):
        return super().sigma(at) / 2


@pytest.mark.parametrize("policy", [js.Greedy, js.Uniform, js.Fixed])
def test_a_policys_override_runs(policy):
    subclass = type("GoesUp", (policy,), {"probabilities": get_up_probabilities})
    behavior = subclass(table=[0, 1, 0, 0]) if policy is js.Fixed else subclass()
    results = run(js.Sarsa(behavior=behavior), **CLIFF)
    assert results.scores("mean_reward").tolist() == [[-1, -1]]  # it never meets the cliff


def test_overrides_of_presets_and_schedules_run():
    sigmas = [js.Count(threshold=2), HalvedCount(threshold=2)]
    results = run(ReportsScaledError(scale=3), js.QSigma(sigma=sigmas, alpha=0), **CLIFF)
    assert results.scores("mean_td_error")[0].tolist() == [3, 3]
    whole, halved = results.scores("mean_sigma_used")[1:]
    assert whole.all()
    np.testing.assert_allclose(halved, whole / 2)


@pytest.mark.parametrize(
    ("key", "base", "method"), [("env", js.CliffWalking, "step"), ("features", js.OneHot, "active")]
)
def test_an_override_that_would_never_run_is_refused(key, base, method):
    cls = type("Mine", (base,), {method: lambda *_: None})
    with pytest.raises(js.InputError, match=f"Mine overrides `{method}`, which is never called"):
        js.Experiment(learners=["sarsa"], **CLIFF | {key: cls()})


class NormalizesEachWeight(js.Sarsa):
    """Its change is not a multiple of the features, so Gram form would give another algorithm."""

    def step(self, state, task, step):
        updated, decision = super().step(state, task, step)
        w = state.q.w + 0.01 * jnp.sign(updated.q.w - state.q.w)
        return updated._replace(q=updated.q._replace(w=w)), decision


@pytest.mark.parametrize("lambda_", [0, 0.5])
def test_what_is_recorded_does_not_change_a_users_algorithm(lambda_):
    settings = {"env": "windy_gridworld", "features": js.RadialBasis(centers=12), "steps": 500}
    learner = NormalizesEachWeight(lambda_=lambda_)
    plain, weighted = (
        run(learner, record=["values", *extra], runs=2, **settings).dataset["values"]
        for extra in ([], ["weights"])
    )
    assert abs(plain).max() > 0.1
    np.testing.assert_array_equal(plain, weighted)


def test_compact_storage_is_inherited_only_without_new_code():
    class NewDefault(js.Sarsa):
        lambda_: js.Probability = 0.5

    class OptsIn(ReportsScaledError):
        adds_only_features = True

    class OverridesAgain(OptsIn):
        step = NormalizesEachWeight.step

    classes = js.Sarsa, NewDefault, ReportsScaledError, OptsIn, OverridesAgain
    assert [cls().allows_compact_storage() for cls in classes] == [True, True, False, True, False]
