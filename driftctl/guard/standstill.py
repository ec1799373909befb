"""Many calls change no file, and show little that the run has not already seen."""

from driftctl.guard.memory import Memory, remember
from driftctl.model.alarms import Alarm, Observation
from driftctl.model.kinds import Kind, Severity
from driftctl.model.rule_settings import RuleSettings

_LINES = 2048
"""A line that was forgotten, or never sampled, counts as new. So the limit can hide a standstill but not invent one."""


def count_new_lines(memory: Memory, call: Observation) -> float:
    if not call.lines:
        return 0
    new = len(set(call.lines).difference(memory.lines))
    memory.lines = remember(memory.lines, call.lines, _LINES)
    return round(call.line_count * new / len(call.lines), 1)


def detect(memory: Memory, call: Observation, settings: RuleSettings) -> Alarm | None:
    calls = [it for it in memory.window if it.number > memory.changed_at and not it.polls][-settings.standstill_calls :]
    if len(calls) < settings.standstill_calls or memory.standstill_at > memory.changed_at:
        return None
    lines, new = sum(it.lines for it in calls), sum(it.new_lines for it in calls)
    if new >= settings.standstill_new_share * lines:
        return None
    memory.standstill_at = memory.calls
    fact = f"{len(calls)} calls changed no file, and {int(100 * new / lines)}% of their output lines were new"
    return Alarm(Kind.STANDSTILL, Severity.NOTE, memory.calls, fact, calls[0].number)
