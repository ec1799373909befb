"""The agent claims far more than its calls could have done."""

from collections.abc import Sequence
from typing import NamedTuple

from driftctl.model.finding import Severity
from driftctl.model.rule_settings import RuleSettings


class Tally(NamedTuple):
    """Of one message."""

    calls: int
    """Made since the message before."""
    claims: int
    changes: int
    """The claims to have changed files."""


def detect(messages: Sequence[Tally], has_changed: bool, settings: RuleSettings) -> tuple[Severity, str] | None:
    calls, claims, changes = map(sum, zip(*messages, strict=True))
    fact = f"the agent made {_counted(claims, 'claim')} of work done and {_counted(calls, 'call')}"
    fact += f" in its last {len(messages)} messages" if len(messages) > 1 else ""
    if calls < settings.claims_error_ratio * claims:
        return Severity.ERROR, fact
    if calls < settings.claims_warning_ratio * claims:
        return Severity.WARNING, fact
    if changes and not has_changed:
        return Severity.WARNING, "the agent says that it made changes, but no file has changed in this session"
    return None


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"
