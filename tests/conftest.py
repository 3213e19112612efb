import contextlib
import gc
import os
from unittest import mock

import jax
import pytest
from hypothesis import settings

from jaxsigma.components.base import Component
from tests import compilation
from tests.shape_checks import install_shape_checks

#: Here `unoptimized` applies only to XLA: these test the real code generation, or have long runs.
OPTIMIZED_KERNEL_PATHS = (
    "tests/backends/",
    "tests/integration/test_docs.py",
    "tests/learners/test_base.py",
    "tests/learners/test_deep.py",
    "tests/learners/test_semi_gradient.py",
)
#: These have the longest files. If they run first, xdist's workers finish together.
FIRST_PATHS = ("tests/backends/", "tests/execution/", "tests/integration/", "tests/learners/")

gc.set_threshold(200_000)  # tracing allocates many objects, and few are garbage
install_shape_checks()
compilation.share_compiled_programs()
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# Tests start other processes, which need their share of a GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Workers and subprocesses already fill the cores, and OpenBLAS's idle threads spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cpu") and jax.default_backend() != "cpu":
        pytest.skip("for CPUs only")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(FIRST_PATHS))


@pytest.fixture(autouse=True, scope="module")
def configure_compilation(request):
    """In a module of short runs, compiling is all the cost."""
    with contextlib.ExitStack() as stack:
        if request.node.get_closest_marker("unoptimized"):
            stack.enter_context(compilation.disable_xla_optimizations())
            if not request.node.nodeid.startswith(OPTIMIZED_KERNEL_PATHS):
                stack.enter_context(compilation.disable_kernel_optimizations())
        yield
    compilation.limit_executable_count()


@pytest.fixture(autouse=True)
def restore_registries():
    """A component that one test names must not stand in for another's."""
    with contextlib.ExitStack() as stack:
        for kind in Component.__subclasses__():
            stack.enter_context(mock.patch.dict(kind.registry))
            stack.enter_context(mock.patch.dict(kind.registry.conflicts))
        yield
