import signal

import pytest

from tests.sandbox import Sandbox

# A shell's `&` starts the tests with SIGINT ignored, and the processes that they interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path):
    return Sandbox(tmp_path)
