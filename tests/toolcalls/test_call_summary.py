import pytest

from driftctl.model.calls import ToolUse
from driftctl.toolcalls.call_summary import summarize_call


def are_alike(template, values, *, failed):
    calls = [ToolUse("Bash", {"command": "./call"}, template.format(it), failed) for it in values]
    return len({summarize_call(it).result for it in calls}) == 1


@pytest.mark.parametrize(
    "ids",
    [
        ("9f86d081884c7d65", "1234567890123456"),
        ("123e4567-e89b-12d3-a456-426614174000", "00000000-1111-4222-8333-ABCDEFABCDEF"),
        ("req_011CUx7Kq9mZpT4vRw2bNs8e", "req_011CVa2Lm3nXoP5qSt6uWy9z"),
    ],
)
def test_a_random_id_is_ignored_in_a_failure_and_as_a_request_id(ids):
    assert are_alike("No such key ({})", ids, failed=True)
    assert are_alike('{{"items": [], "request_id": "{}"}}', ids, failed=False)
    assert not are_alike("Created {}", ids, failed=False)


@pytest.mark.parametrize("values", [("41", "42"), ("20260101", "20260102"), ("test_sha256_a", "test_sha256_b")])
def test_other_differences_between_failures_count(values):
    assert not are_alike("failed: {}", values, failed=True)
