"""One check keeps failing with one error, although the files change in between."""

from driftctl.guard.memory import Memory
from driftctl.guard.wording import named, with_error
from driftctl.model.alarms import Alarm, Observation
from driftctl.model.kinds import Kind, Severity
from driftctl.model.rule_settings import RuleSettings

_CHECKS = 16


def detect(memory: Memory, call: Observation, settings: RuleSettings) -> Alarm | None:
    if call.check is None:
        return None
    error, first, states = memory.failures.pop(call.check, (None, 0, []))
    if call.error is None:
        return None
    if error != call.error:
        first, states = memory.calls, []
    needed = max(2, settings.failure_repeats)
    counts = memory.files not in states and len(states) < needed
    states = [*states, memory.files] if counts else states
    memory.failures = dict([*memory.failures.items(), (call.check, [call.error, first, states])][-_CHECKS:])
    if not counts or len(states) < needed:
        return None
    fact = f"{named(call)} failed with the same error {needed} times, although files changed in between"
    return Alarm(Kind.SAME_FAILURE, Severity.NOTE, memory.calls, with_error(fact, call), first)
