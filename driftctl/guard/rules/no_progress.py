"""Many calls in a row end without an error. Good runs do that as often as bad ones, so it is off by default.

One check keeps failing with one error, although the files change in between.

One tool gives one error to different inputs in a row.

Many calls change no file, and show little that the run has not already seen.
"""

from itertools import takewhile

from driftctl.config.settings import Settings
from driftctl.guard.rules.call_window import CallWindow, remember
from driftctl.guard.rules.repetition import named, with_error
from driftctl.model.calls import CallSummary, RuleHit
from driftctl.model.findings import Kind, Severity


def detect_error_free_streak(memory: CallWindow, call: CallSummary, settings: Settings) -> RuleHit | None:
    """Many calls in a row end without an error. Good runs do that as often as bad ones, so it is off by default."""
    memory.streak = 0 if call.failed else memory.streak + 1
    levels = {settings.streak_calls: Severity.NOTE, settings.streak_warning_calls: Severity.WARNING}
    if memory.streak not in levels:
        return None
    fact = f"{memory.streak} calls in a row ended without an error"
    return RuleHit(Kind.ERROR_FREE_STREAK, levels[memory.streak], memory.calls, fact, memory.calls - memory.streak + 1)


_CHECKS = 16


def detect_same_failure(memory: CallWindow, call: CallSummary, settings: Settings) -> RuleHit | None:
    """One check keeps failing with one error, although the files change in between."""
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
    return RuleHit(Kind.SAME_FAILURE, Severity.NOTE, memory.calls, with_error(fact, call), first)


def detect_stagnant_result(memory: CallWindow, call: CallSummary, settings: Settings) -> RuleHit | None:
    """One tool gives one error to different inputs in a row."""
    # A search that finds nothing fails without a word, and that is an answer rather than an error.
    if not call.failed or not _says_something(call) or memory.repeated_at == memory.calls:
        return None
    latest = memory.window[-1]
    same = (latest.tool, latest.result, latest.epoch, True)
    row = list(takewhile(lambda it: (it.tool, it.result, it.epoch, it.failed) == same, reversed(memory.window)))
    earlier = {it.key for it in row[1:]} - {None}
    if latest.key is None or latest.key in earlier or len(earlier) + 1 != max(2, settings.stagnant_inputs):
        return None
    fact = f"{call.tool} gave the same error to {len(earlier) + 1} different inputs in a row"
    return RuleHit(Kind.STAGNANT_RESULT, Severity.NOTE, memory.calls, with_error(fact, call), row[-1].number)


def _says_something(call: CallSummary) -> bool:
    words = "".join(it if it.isalpha() else " " for it in call.result_excerpt.lower()).split()
    return not set(words) <= {"exit", "exited", "code", "returncode", "status", "command", "with", "no", "output"}


_LINES = 2048
"""A line that was forgotten, or never sampled, counts as new. So the limit can hide a standstill but not invent one."""


def count_new_lines(memory: CallWindow, call: CallSummary) -> float:
    if not call.lines:
        return 0
    new = len(set(call.lines).difference(memory.lines))
    memory.lines = remember(memory.lines, call.lines, _LINES)
    return round(call.line_count * new / len(call.lines), 1)


def detect_standstill(memory: CallWindow, call: CallSummary, settings: Settings) -> RuleHit | None:
    """Many calls change no file, and show little that the run has not already seen."""
    calls = [it for it in memory.window if it.number > memory.changed_at and not it.polls][-settings.standstill_calls :]
    if len(calls) < settings.standstill_calls or memory.standstill_at > memory.changed_at:
        return None
    lines, new = sum(it.lines for it in calls), sum(it.new_lines for it in calls)
    if new >= settings.standstill_new_share * lines:
        return None
    memory.standstill_at = memory.calls
    fact = f"{len(calls)} calls changed no file, and {int(100 * new / lines)}% of their output lines were new"
    return RuleHit(Kind.STANDSTILL, Severity.NOTE, memory.calls, fact, calls[0].number)
