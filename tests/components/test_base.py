"""The three stages of a component: sweep, configuration and runtime pytree."""

import pickle

import jax
import numpy as np
import pytest
from hypothesis import given, strategies as st

import jaxsigma as js


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: js.Sarsa(alpha=-1), "sarsa.alpha: should be greater than or equal to 0, not -1"),
        (lambda: js.Sarsa(alpha=[0.1, -1]), "sarsa.alpha: should be greater"),
        (lambda: js.Sarsa().replace(lambda_=2), "sarsa.lambda: should be less"),
        (lambda: js.Sarsa(sigma=0.5), "unknown sarsa setting 'sigma'"),
        (lambda: js.QSigma(sigma=js.Greedy()), "unknown schedule 'greedy'"),
        (lambda: js.QSigma(sigma=None), "sigma: needs a name"),
        (lambda: js.QSigma(choose_action="after"), "needs sigma = 0"),
        (lambda: js.Fixed(), "needs the setting table"),
        (lambda: js.log_range(0, 1, 3), "positive ends"),
    ],
)
def test_an_invalid_setting_fails_where_it_is_written(create, message):
    with pytest.raises(js.InputError, match=message):
        create()


@given(st.floats(0, 1), st.floats(0, 1))
def test_configurations_compare_by_value(first, second):
    short = js.QSigma(sigma=first, target="greedy", initial_weights=[first, 1])
    full = js.QSigma(
        sigma=js.Constant(value=second), target=js.Greedy(), initial_weights=np.array([second, 1])
    )
    assert (short == full) == (len({short, full}) == 1) == (first == second)
    assert pickle.loads(pickle.dumps(short)) == short


def test_other_classes_and_arrays_are_unequal():
    assert js.TDC() != js.GTD2()
    assert js.Fixed(table=[0.5, 0.5]) != js.Fixed(table=[[0.5, 0.5]])


def test_a_setting_with_an_axis_makes_a_sweep():
    sweep = js.QSigma(target=js.EpsilonGreedy(epsilon=[0.1, 0.2]))
    assert isinstance(sweep, js.Sweep)
    assert sweep.settings["target"].settings["epsilon"] == js.sweep(0.1, 0.2) == js.Axis((0.1, 0.2))
    assert sweep.replace(target="greedy") == js.QSigma(target="greedy")


def test_a_tracer_is_not_validated():
    assert jax.jit(lambda alpha: js.Sarsa(alpha=alpha).alpha)(-1.0) == -1


def test_replace_starts_from_the_settings_as_given():
    assert js.Gridworld(map="S.").replace(map="SG") == js.Gridworld(map="SG")


def test_a_missing_method_is_named():
    class Incomplete(js.Schedule):
        pass

    with pytest.raises(TypeError, match="sigma"):
        Incomplete()


def define_schedule(class_name, level, name="mine"):
    return type(class_name, (js.Schedule,), {"sigma": lambda self, at: level}, name=name)


@pytest.mark.parametrize("name", ["mine", "decay"])
def test_a_name_that_two_classes_claim_is_refused(name):
    first = define_schedule("First", 0.25, name)
    define_schedule("Second", 0.75, name)
    with pytest.raises(js.InputError, match=r"ambiguous, since .*First and .*Second"):
        js.QSigma(sigma=name)
    assert type(js.QSigma(sigma=first()).sigma) is first


def test_a_class_that_is_defined_again_replaces_itself():
    old, new = (define_schedule("Mine", level) for level in (0.25, 0.75))
    assert js.QSigma(sigma="mine").sigma == new() != old()
