"""The messages that several modules share."""

import dataclasses
import re

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.catalog import KINDS
from jaxsigma.components.fields import get_settings
from jaxsigma.errors import SETTING_ADVICE, create_unknown_name_error, validate_integer


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("learning_rate", "`alpha`"),
        ("lr", "`alpha`"),
        ("discount", "top-level `gamma`"),
        ("gamma", "top-level `gamma`"),
        ("total_timesteps", "top-level `steps`"),
        ("train_freq", "`update_period`"),
        ("tau", "no setting for a soft target update"),
        ("num_envs", "no such setting"),
    ],
)
def test_another_librarys_name_leads_to_ours(name, advice):
    with pytest.raises(js.InputError, match=advice) as refusal:
        js.DQN(**{name: 1})
    assert "Did you mean" not in str(refusal.value)


def test_a_top_level_key_gets_the_same_advice(tmp_path):
    (path := tmp_path / "a.toml").write_text("Total_Timesteps = 5e5")
    with pytest.raises(js.InputError, match="top-level `steps`"):
        js.Experiment.load(path)


def test_only_settings_get_advice():
    assert "Did you mean lrs?" in str(create_unknown_name_error("label", "lr", ["lrs"]))


def test_the_advice_names_only_settings_that_exist():
    classes = [cls for kind in KINDS.values() for cls in kind.registry.values()]
    known = {field.key for cls in classes for field in get_settings(cls)}
    known |= {field.name for field in dataclasses.fields(js.Experiment)}
    assert set(re.findall("`(.*?)`", " ".join(SETTING_ADVICE.values()))) <= known


def test_an_integer_argument_is_any_whole_number_in_range():
    assert repr([validate_integer("n", n, 1) for n in (1, 1e4, np.int8(3))]) == "[1, 10000, 3]"
    for value in (0, 2.5, True, "2", None, np.nan, np.inf):
        with pytest.raises(js.InputError, match="n: should be 1 to 9,"):
            validate_integer("n", value, 1, 9)
