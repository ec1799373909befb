import signal
import time

import pytest

from driftctl.system.cpu_limit import OutOfTime, cpu_limit


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(10_000))
    return "finished"


def test_a_computation_is_stopped_only_inside_the_block():
    with pytest.raises(OutOfTime), cpu_limit(0.001):
        spin(10)
    with cpu_limit(0.05):
        pass
    assert spin(0.1) == "finished"


def test_a_program_keeps_its_own_handler():
    before = signal.signal(signal.SIGVTALRM, print)
    try:
        with cpu_limit(0.001):
            assert spin(0.03) == "finished"
        assert signal.getsignal(signal.SIGVTALRM) is print
    finally:
        signal.signal(signal.SIGVTALRM, before)
