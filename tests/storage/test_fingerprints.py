"""Comparing the stored fingerprints of users' code."""

import json

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.storage.comparability import get_fingerprint
from tests.storage.helpers import FORMAT2

STORED = js.Results.load(FORMAT2 / "finished").dataset


def build_part(seed, fingerprints, **attributes):
    experiment = json.dumps(json.loads(STORED.experiment) | {"seed": seed})
    dataset = STORED.assign_attrs(experiment=experiment, **attributes)
    return js.Results(
        dataset.assign_coords(fingerprint=("variant", np.array(fingerprints, object)))
    )


def test_a_fingerprint_is_comparable_only_under_equal_versions():
    dataset = build_part(0, ["", "ab", "cd"]).dataset
    assert [get_fingerprint(dataset, i, STORED.attrs) for i in range(3)] == [None, "ab", "cd"]
    for name in ("jax", "jaxsigma"):
        assert get_fingerprint(dataset, 1, STORED.attrs | {name: "9.0"}) is None
    assert get_fingerprint(STORED, 1, STORED.attrs) is None


def test_one_label_with_two_fingerprints_is_refused():
    parts = [build_part(0, ["", "ab", "cd"]), build_part(1, ["", "ab", "ef"])]
    with pytest.raises(js.InputError, match="'twin' has different fingerprints"):
        js.Results.merge(parts)
    with pytest.raises(js.InputError, match="in results 2 and 3, 'twin'"):
        js.Results.merge([build_part(2, ["", "gh", "ij"], jax="9.0"), *parts])


@pytest.mark.parametrize("fingerprints", [["", "", ""], ["", "ab", "cd"]])
def test_merged_results_keep_their_fingerprints(tmp_path, fingerprints):
    js.Results.merge([build_part(seed, fingerprints) for seed in (0, 1)]).save(tmp_path)
    assert js.Results.load(tmp_path).dataset.fingerprint.values.tolist() == fingerprints


def test_fingerprints_of_other_jax_versions_are_not_compared():
    parts = [build_part(0, ["", "ab", "cd"]), build_part(1, ["", "ef", "gh"], jax="9.0")]
    merged = js.Results.merge(parts)
    assert merged.scores().shape == (3, 40)
    assert get_fingerprint(merged.dataset, 1, STORED.attrs) is None
