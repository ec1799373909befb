"""Rules for a run that makes no progress, although its calls differ."""

from itertools import takewhile

from driftctl.config.settings import Settings
from driftctl.guard.rules.call_window import CallWindow, append_bounded
from driftctl.guard.rules.repetition import describe_call, with_error
from driftctl.model.calls import CallSummary, RuleHit
from driftctl.model.findings import Kind, Severity

_MAX_CHECKS = 16
_MAX_LINES = 2048
"""A line that was dropped or never sampled counts as new, so this limit can hide a standstill but not invent one."""


def detect_error_free_streak(window: CallWindow, call: CallSummary, settings: Settings) -> RuleHit | None:
    """Report many calls in a row without an error. It is off by default: good runs do that as often as bad ones."""
    window.streak = 0 if call.failed else window.streak + 1
    levels = {settings.streak_calls: Severity.NOTE, settings.streak_warning_calls: Severity.WARNING}
    if window.streak not in levels:
        return None
    message, first = f"{window.streak} calls in a row ended without an error", window.calls - window.streak + 1
    return RuleHit(Kind.ERROR_FREE_STREAK, levels[window.streak], window.calls, message, first)


def detect_same_failure(window: CallWindow, call: CallSummary, settings: Settings) -> RuleHit | None:
    """Report a check that keeps failing with the same error, although the files change in between."""
    if call.check is None:
        return None
    error, first, states = window.failures.pop(call.check, (None, 0, []))
    if call.error is None:
        return None
    if error != call.error:
        first, states = window.calls, []
    needed = max(2, settings.failure_repeats)
    counts = window.files not in states and len(states) < needed
    states = [*states, window.files] if counts else states
    window.failures = dict([*window.failures.items(), (call.check, [call.error, first, states])][-_MAX_CHECKS:])
    if not counts or len(states) < needed:
        return None
    message = f"{describe_call(call)} failed with the same error {needed} times, although files changed in between"
    return RuleHit(Kind.SAME_FAILURE, Severity.NOTE, window.calls, with_error(message, call), first)


def detect_stagnant_result(window: CallWindow, call: CallSummary, settings: Settings) -> RuleHit | None:
    """Report a tool that gives the same error to different inputs in a row."""
    # A search that finds nothing fails with no output, which is an answer rather than an error.
    if not call.failed or not _has_error_text(call) or window.repeated_at == window.calls:
        return None
    latest = window.entries[-1]
    same = (latest.tool, latest.result, latest.epoch, True)
    row = list(takewhile(lambda it: (it.tool, it.result, it.epoch, it.failed) == same, reversed(window.entries)))
    earlier = {it.key for it in row[1:]} - {None}
    if latest.key is None or latest.key in earlier or len(earlier) + 1 != max(2, settings.stagnant_inputs):
        return None
    message = f"{call.tool} gave the same error to {len(earlier) + 1} different inputs in a row"
    return RuleHit(Kind.STAGNANT_RESULT, Severity.NOTE, window.calls, with_error(message, call), row[-1].number)


def _has_error_text(call: CallSummary) -> bool:
    words = "".join(it if it.isalpha() else " " for it in call.result_excerpt.lower()).split()
    return not set(words) <= {"exit", "exited", "code", "returncode", "status", "command", "with", "no", "output"}


def count_new_lines(window: CallWindow, call: CallSummary) -> float:
    if not call.lines:
        return 0
    new = len(set(call.lines).difference(window.lines))
    window.lines = append_bounded(window.lines, call.lines, _MAX_LINES)
    return round(call.line_count * new / len(call.lines), 1)


def detect_standstill(window: CallWindow, call: CallSummary, settings: Settings) -> RuleHit | None:
    """Report many calls that change no file and show little that the run has not already seen."""
    since_change = [it for it in window.entries if it.number > window.changed_at and not it.polls]
    calls = since_change[-settings.standstill_calls :]
    if len(calls) < settings.standstill_calls or window.standstill_at > window.changed_at:
        return None
    lines, new = sum(it.lines for it in calls), sum(it.new_lines for it in calls)
    if new >= settings.standstill_new_share * lines:
        return None
    window.standstill_at = window.calls
    what = "changed no file" if window.sees_files else "were made"
    message = f"{len(calls)} calls {what}, and {int(100 * new / lines)}% of their output lines were new"
    return RuleHit(Kind.STANDSTILL, Severity.NOTE, window.calls, message, calls[0].number)
