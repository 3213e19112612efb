"""A result belongs to the user's code that produced it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsigma as js
from tests.helpers import run_command

pytestmark = pytest.mark.unoptimized


LEVEL = [0.25]


class ReadsAGlobal(js.Decay):
    def sigma(self, at):
        return LEVEL[0]


def test_a_subclass_runs_its_own_code_as_it_is_now():
    experiment = js.Experiment(
        env="cliff_walking", steps=5, runs=1, learners=[js.QSigma(sigma=ReadsAGlobal())]
    )
    for LEVEL[0] in (0.25, 0.75):
        assert experiment.run().scores("mean_sigma_used").item() == LEVEL[0]


def test_two_classes_of_one_name_are_not_taken_for_each_other():
    def schedule(level):
        return type("Mine", (js.Schedule,), {"sigma": lambda self, at: level})()

    learners = [js.QSigma(sigma=schedule(level)) for level in (0.25, 0.75)]
    results = js.Experiment(env="cliff_walking", steps=5, runs=1, learners=learners).run()
    assert results.scores("mean_sigma_used").tolist() == [[0.25], [0.75]]


def test_changed_tables_of_your_own_are_refused(tmp_path):
    def experiment(reward):
        class Mine(js.FiniteTask):
            def build(self):
                return js.tabulate(successor=[[[0]]], reward=reward, terminal=True, start=0)

        return js.Experiment(env=Mine(), steps=5, runs=1, learners=["sarsa"])

    assert experiment(3).run(tmp_path).scores().item() == 3
    with pytest.raises(js.InputError, match="has changed"):
        experiment(4).run(tmp_path)


def test_changed_native_features_of_your_own_are_refused(tmp_path):
    def experiment(size):
        class Mine(js.FiniteTask):
            def build(self):
                return js.tabulate(successor=[[[0]]], reward=1, terminal=True, start=0)

            @staticmethod
            def native_features(noise):
                return jnp.full((1, 1), size)

        return js.Experiment(env=Mine(), features="native", steps=5, runs=1, learners=["td"])

    experiment(2.0).run(tmp_path)
    with pytest.raises(js.InputError, match="has changed"):
        experiment(3.0).run(tmp_path)


GLOBALS = {}


class PaysFromTable(js.Environment):
    actions, low, high = 1, (0.0,), (10.0,)

    def reset(self, noise):
        return jnp.zeros(1)

    def step(self, state, action, noise):
        reward = jnp.asarray(GLOBALS["rewards"])[state[0].astype(jnp.int32)]
        return js.Outcome(state + 1, reward, state[0] == 9)


class BiasedWalk(js.RandomWalk):
    def target_policy(self):
        return np.tile([GLOBALS["number"], 1 - GLOBALS["number"]], (self.states, 1))


class RewardFromGlobal(js.FiniteTask):
    def build(self):
        return js.tabulate(successor=[[[0]]], reward=GLOBALS["number"], terminal=True, start=0)


class ResolvesFromGlobal(js.Constant):
    def bind(self, env):
        return js.Constant(value=GLOBALS["number"])


class CallsHost(js.Schedule):
    def sigma(self, at):
        def get_number(_):
            return np.float32(GLOBALS["number"])

        return jax.pure_callback(get_number, jnp.float32(0), at.values, vmap_method="sequential")


@pytest.mark.parametrize("backend", ["llvm", "xla"])
def test_a_changed_table_gives_new_results(backend, tmp_path):
    def get_return(directory=None):
        experiment = js.Experiment(env=PaysFromTable(), learners=["sarsa"], episodes=1, runs=1)
        return experiment.run(directory, backend=backend).scores().item()

    # XLA shares the memory of an array that is aligned to 64 bytes, and copies any other.
    memory = np.ones(300, np.float32)
    GLOBALS["rewards"] = memory[-memory.ctypes.data % 64 // 4 :][:257]
    assert get_return(tmp_path) == 10
    GLOBALS["rewards"][:] = 7
    assert get_return() == 70
    with pytest.raises(js.InputError, match="code of one of your components has changed"):
        get_return(tmp_path)
    GLOBALS["rewards"] = np.ones(257, np.float32)
    assert get_return() == get_return(tmp_path) == 10


@pytest.mark.filterwarnings("ignore::jaxsigma.BackendWarning")
@pytest.mark.parametrize(
    ("env", "learner", "score"),
    [
        (BiasedWalk(), "td", "mean_error"),
        (RewardFromGlobal(), "sarsa", "mean_return"),
        ("cliff_walking", js.QSigma(sigma=ResolvesFromGlobal()), "mean_sigma_used"),
        ("cliff_walking", js.QSigma(sigma=CallsHost()), "mean_sigma_used"),
    ],
)
def test_what_is_computed_on_the_host_is_part_of_a_result(env, learner, score, tmp_path):
    experiment = js.Experiment(env=env, learners=[learner], steps=3, runs=1)
    GLOBALS["number"] = 0.5
    before = experiment.run(tmp_path).scores(score).item()
    GLOBALS["number"] = 0.125
    assert experiment.run().scores(score).item() != before
    with pytest.raises(js.InputError, match="has changed"):
        experiment.run(tmp_path)


def test_unchanged_code_resumes_in_another_process(tmp_path):
    script = (
        "import sys, jaxsigma as js, benchmarks.own_parts as own;"
        "learners = [js.QSigma(sigma=own.Gap())];"
        "experiment = js.Experiment(env=own.Drift(), learners=learners, steps=9);"
        "print(experiment.run(sys.argv[1]).simulated)"
    )
    outputs = [run_command(tmp_path, script=script).stdout.strip() for _ in range(2)]
    assert outputs == ["20", "0"]
