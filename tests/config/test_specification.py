"""Experiments as files and as objects: axes and labels."""

import json

import jax
import numpy as np
import pytest

import jaxsigma as js

pytestmark = pytest.mark.unoptimized


TOP = 'env = "windy_gridworld"\nepisodes = 3\nruns = 2\n'


Q_SIGMA = '[[learners]]\nname = "q_sigma"\n'


def load(tmp_path, text):
    (path := tmp_path / "experiment.toml").write_bytes(text.encode())
    return js.Experiment.load(path)


def get_keys(experiment):
    return {variant.label: variant.compute_key(experiment) for variant in experiment.variants}


def test_a_file_and_python_give_the_same_variants(tmp_path):
    axes = "alpha = { log = [0.1, 0.4], count = 3 }\n"
    axes += 'sigma = [1, { name = "count", threshold = [2, 3] }]'
    learner = js.QSigma(
        sigma=[1.0, js.Count(threshold=js.sweep(2, 3))], alpha=js.log_range(0.1, 0.4, 3)
    )
    written = js.Experiment(env=js.WindyGridworld(), episodes=3, runs=2, learners=[learner])
    assert get_keys(load(tmp_path, TOP + Q_SIGMA + axes)) == get_keys(written)
    assert list(get_keys(written))[:3] == [
        "q_sigma/alpha=0.1/sigma=1",
        "q_sigma/alpha=0.1/count/sigma.threshold=2",
        "q_sigma/alpha=0.1/count/sigma.threshold=3",
    ]
    assert get_keys(js.Experiment(**json.loads(json.dumps(written.as_data())))) == get_keys(written)


def test_any_setting_can_be_an_axis():
    experiment = js.Experiment(
        env=js.WindyGridworld(noise=np.array([0, 0.1]), kings_moves=[False, True]),
        features=["one_hot", js.TileCoding(tiles=range(2, 4))],
        gamma=js.linear_range(0.9, 1, 2),
        episodes=1,
        learners=[
            js.NStepSarsa(n=js.log_range(1, 4, 3), behavior=js.EpsilonGreedy(epsilon=[0, 1]))
        ],
    )
    assert len(set(get_keys(experiment).values())) == 4 * 3 * 2 * 3 * 2


def test_an_array_is_swept_only_as_values():
    def labels(weights):
        learner = js.TD(initial_weights=weights)
        return list(
            get_keys(js.Experiment(env=js.RandomWalk(states=2), steps=1, learners=[learner]))
        )

    assert labels([1, 2]) == ["td"]
    assert labels(js.sweep([1, 2], 0)) == ["td/initial_weights=[1, 2]", "td/initial_weights=0"]


def test_labels():
    learners = [js.Sarsa(label="mine"), "sarsa", js.Sarsa(alpha=0.2), {"name": ["td", "tdc"]}]
    experiment = js.Experiment(env="random_walk", steps=1, learners=learners)
    assert list(get_keys(experiment)) == ["mine", "sarsa", "sarsa (2)", "td", "tdc"]


def test_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "clean.txt").write_text("S.#\n..G")
    (tmp_path / "messy.txt").write_bytes("\ufeff\r\n s . #  \r\n\r\n..g\t\r\n\r\n".encode())
    clean = (
        'env = { name = "gridworld", file = "clean.txt" }\nepisodes = 3\n'
        + Q_SIGMA
        + 'backup = "unified"'
    )
    messy = (
        clean.replace("clean", "messy").replace("q_sigma", "Q_Sigma").replace("unified", "Unified")
    )
    messy = "\ufeff" + messy.replace("episodes", "Episodes").replace("\n", "  \r\n\r\n")
    assert get_keys(load(tmp_path, messy)) == get_keys(load(tmp_path, clean))


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_a_jax_key_as_the_seed_is_refused(make_key):
    with pytest.raises(js.InputError, match="seed: should be an integer, not a JAX random key"):
        js.Experiment(env="random_walk", steps=1, learners=["td"], seed=make_key(0))
