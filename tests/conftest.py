import contextlib
import gc
import os
from unittest import mock

import jax
import pytest
from hypothesis import settings

from jaxsigma.components.base import Component
from tests.shape_checks import install_shape_checks

install_shape_checks()
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
gc.set_threshold(200_000)  # tracing allocates many objects, and few are garbage
# Tests start other processes, which need their share of a GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cpu") and jax.default_backend() != "cpu":
        pytest.skip("for CPUs only")


@pytest.fixture(autouse=True, scope="module")
def clear_jax_caches():
    """Hundreds of compiled programs would add up to gigabytes."""
    yield
    jax.clear_caches()


@pytest.fixture(autouse=True, scope="module")
def skip_optimizing(request):
    """In a module of short runs, compiling is all the cost."""
    unoptimized = request.node.get_closest_marker("unoptimized") is not None
    jax.config.update("jax_disable_most_optimizations", unoptimized)


@pytest.fixture(autouse=True)
def restore_registries():
    """A component that one test names must not stand in for another's."""
    with contextlib.ExitStack() as stack:
        for kind in Component.__subclasses__():
            stack.enter_context(mock.patch.dict(kind.registry))
            stack.enter_context(mock.patch.dict(kind.registry.conflicts))
        yield
