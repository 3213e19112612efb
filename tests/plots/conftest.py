import pytest

from tests.synthetic_results import build_method_sweep


@pytest.fixture(scope="module")
def sweep():
    return build_method_sweep()
