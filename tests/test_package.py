"""The package's public names, and the effects of importing it."""

import inspect
import tomllib
from pathlib import Path

import numpy as np
import pytest

import jaxsigma as js
from tests.helpers import run_command

pytestmark = pytest.mark.unoptimized


def test_the_version_is_that_of_the_project():
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    assert js.__version__ == project["project"]["version"]


def test_the_tests_check_annotated_shapes():
    with pytest.raises(AssertionError, match=r"dot: values is float32\[1\], not Float\[ ?actions"):
        js.dot(np.ones(3, np.float32), np.ones(1, np.float32))


def test_public_signatures_can_be_inspected():
    for name in js.__all__:
        owner = getattr(js, name)
        members = vars(owner).values() if inspect.isclass(owner) or inspect.ismodule(owner) else []
        for member in (owner, *members):
            function = getattr(member, "__func__", member)
            if inspect.isfunction(function) and function.__module__.startswith("jaxsigma"):
                inspect.signature(function)


def test_importing_changes_no_setting_and_creates_no_array():
    script = (
        "import jax; before = dict(jax.config.values); import jaxsigma as js;"
        "[getattr(js, name) for name in js.__all__];"
        "assert jax.config.values == before and not jax.live_arrays()"
    )
    process = run_command(script=script)
    assert process.returncode == 0, process.stderr
