"""Rules for a run that repeats itself: loops, near repeats and cycles."""

from driftctl.config.settings import Settings
from driftctl.guard.rules.call_window import CallWindow, Repetition
from driftctl.model.calls import CallSummary
from driftctl.text.phrases import shortened
from driftctl.text.similarity import sampled_jaccard
from driftctl.toolcalls.call_summary import WORD_SAMPLE
from driftctl.toolcalls.excerpts import first_part, redacted_start
from driftctl.toolcalls.tool_input import is_shell


def quote(text: str) -> str:
    return f"`{shortened(text, 80)}`"


def _no_change(window: CallWindow) -> str:
    return ", with no new change to the files" if window.sees_files else ""


def describe_call(call: CallSummary) -> str:
    excerpt = first_part(redacted_start(call.input_excerpt))
    return quote(excerpt if excerpt and is_shell(call.tool) else f"{call.tool} {excerpt}")


def with_error(message: str, call: CallSummary) -> str:
    """Append the last line of the result that mentions a failure, or else its last line."""
    text = call.result_excerpt.replace("<tool_use_error>", "").replace("</tool_use_error>", "")
    lines = [line.strip("=-_* \t") for line in text.splitlines() if any(map(str.isalpha, line))]
    errors = [line for line in lines if any(it in line.lower() for it in ("error", "fail", "not found", "fatal"))]
    return f"{message}: {quote((errors or lines)[-1])}" if lines else message


def detect_call_cycle(window: CallWindow, call: CallSummary, settings: Settings) -> Repetition | None:
    """Find a sequence of calls that repeats with the same results."""
    rounds = max(2, settings.cycle_rounds)
    for length in range(2, min(settings.cycle_length, len(window.entries) // rounds) + 1):
        calls = window.entries[-length * rounds :]
        is_cycle = all(later.repeats(earlier) for earlier, later in zip(calls, calls[length:], strict=False))
        if is_cycle and len({it.key for it in calls}) > 1 and not any(it.polls for it in calls):
            cycle = f"{length} calls, ending in {describe_call(call)}"
            return Repetition(calls, f"{cycle}, went round {rounds} times with the same results")
    return None


def detect_file_cycle(window: CallWindow, call: CallSummary, settings: Settings) -> Repetition | None:
    """Find files that alternate between two states."""
    length = 2 * max(2, settings.cycle_file_rounds)
    trail = window.trail[-length:]
    if window.changed_at != window.calls or len(trail) < length or len(set(trail)) > 2:
        return None
    message = f"the files changed {length - 1} times between the same two states, last by {describe_call(call)}"
    return Repetition(window.entries[-1:], message)


def detect_write_cycle(window: CallWindow, call: CallSummary, settings: Settings) -> Repetition | None:
    """Find two edits that alternate, with no snapshots. Each write then ends a loop, so report only the first time."""
    rounds = max(2, settings.cycle_rounds)
    writes, before = window.writes[-2 * rounds :], window.writes[-2 * rounds - 1 : -2 * rounds]
    if not call.writes or window.changed_at != window.calls or len(set(writes)) != 2:
        return None
    if writes != writes[:2] * rounds or before == writes[1:2]:
        return None
    return Repetition(window.entries[-1:], f"two edits, the last by {describe_call(call)}, took turns {rounds} times")


def detect_loop(window: CallWindow, call: CallSummary, settings: Settings) -> Repetition | None:
    """Find earlier calls with the same input and result as the latest, with no new file state in between."""
    latest = window.entries[-1]
    size = settings.loop_wait_window if latest.polls else settings.loop_window
    same = [it for it in window.entries[-size:] if latest.repeats(it)]
    if len(same) < max(2, settings.loop_wait_repeats if latest.polls else settings.loop_repeats):
        return None
    if call.failed:
        message = f"{describe_call(call)} failed the same way {len(same)} times{_no_change(window)}"
        return Repetition(same, with_error(message, call))
    return Repetition(same, f"{describe_call(call)} gave the same result {len(same)} times{_no_change(window)}")


def detect_near_repeat(window: CallWindow, call: CallSummary, settings: Settings) -> Repetition | None:
    """Find calls that differ in a word or two and keep failing with the same result."""
    latest = window.entries[-1]
    if not latest.failed or latest.polls:
        return None
    similar = [
        it
        for it in window.entries[-settings.loop_window :]
        if (it.tool, it.result, it.epoch) == (latest.tool, latest.result, latest.epoch)
        and sampled_jaccard(it.words, latest.words, WORD_SAMPLE) >= settings.loop_similarity
    ]
    if len(similar) < settings.loop_repeats or len({it.key for it in similar}) < 2:
        return None
    message = f"{len(similar)} calls much like {describe_call(call)} failed the same way{_no_change(window)}"
    return Repetition(similar, with_error(message, call))
