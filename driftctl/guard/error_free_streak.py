"""Many calls in a row end without an error. Good runs do that as often as bad ones, so it is off by default."""

from driftctl.guard.memory import Memory
from driftctl.model.alarms import Alarm, Observation
from driftctl.model.kinds import Kind, Severity
from driftctl.model.rule_settings import RuleSettings


def detect(memory: Memory, call: Observation, settings: RuleSettings) -> Alarm | None:
    memory.streak = 0 if call.failed else memory.streak + 1
    levels = {settings.streak_calls: Severity.NOTE, settings.streak_warning_calls: Severity.WARNING}
    if memory.streak not in levels:
        return None
    fact = f"{memory.streak} calls in a row ended without an error"
    return Alarm(Kind.ERROR_FREE_STREAK, levels[memory.streak], memory.calls, fact, memory.calls - memory.streak + 1)
