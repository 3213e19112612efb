"""Users' components may use any of JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsigma as js
from tests.integration.test_check import LearnsWithoutTransition

pytestmark = pytest.mark.unoptimized


def test_sorting_and_scatters_run_in_a_schedule():
    class Scattered(js.Schedule):
        def sigma(self, at):
            return jnp.sort(jnp.zeros(4).at[at.values.argmax()].set(0.5))[-1]

    settings = {"env": "cliff_walking", "episodes": 5, "runs": 2}
    scores = (
        js.Experiment(learners=[js.QSigma(sigma=[Scattered(), 0.5])], **settings).run().scores()
    )
    assert scores[0].tolist() == scores[1].tolist()


def test_your_own_part_can_call_back_into_python():
    seen = []

    class Watched(js.Schedule):
        def sigma(self, at):
            jax.debug.callback(lambda step: seen.append(int(step)), at.step.clock.step)
            return 0.5

    learners = [js.QSigma(sigma=Watched())]
    with pytest.warns(js.BackendWarning, match="debug_callback"):
        js.Experiment(env="cliff_walking", steps=3, runs=1, learners=learners).run()
    assert seen == [0, 0, 1, 2]  # the first state, and three transitions


@jax.jit
def jitted_read(basis, w, state):
    return basis.read_one(w, basis.encode_point(state), 1)


#: Each reads weights that are 70 + s in state s, under a transformation; and the right answer.
TRANSFORMED = {
    "vmap": (lambda read, w, s: jax.vmap(read, (None, 0))(w, s + jnp.arange(5)).sum(), 510),
    "grad": (lambda read, w, s: jax.grad(lambda w: read(w, s) ** 2)(w).sum(), 200),
    "scan": (lambda read, w, s: jax.lax.map(lambda i: read(w, s + i), jnp.arange(2)).sum(), 201),
    "cond": (lambda read, w, s: jax.lax.cond(s > 0, read, lambda *_: 0.0, w, s), 100),
}


@pytest.mark.parametrize("name", TRANSFORMED)
def test_your_own_learner_can_use_jaxs_transformations(name):
    use, expected = TRANSFORMED[name]

    class Reads(LearnsWithoutTransition):
        def step(self, w, task, step):
            def read(w, state):
                return task.basis.read_one(w, task.encode(state), 1)

            start = jnp.where(step.moved, 30, 0)
            found = use(read, w, start) + read(w, start) - jitted_read(task.basis, w, start)
            return w, js.Decision(jnp.int32(0), td_error=found)

    learners = [Reads(initial_weights=np.arange(4 * 70).reshape(4, 70))]
    results = js.Experiment(env="windy_gridworld", steps=5, runs=2, learners=learners).run()
    assert results.scores("mean_td_error").tolist() == [[expected, expected]]
