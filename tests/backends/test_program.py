"""What a backend asks of its device."""

import pytest

from jaxsigma.backends.program import get_memory_limit

pytestmark = pytest.mark.unoptimized


def test_a_device_may_report_no_memory():
    class Device:
        def memory_stats(self):
            return None

    assert get_memory_limit(Device()) > 0
