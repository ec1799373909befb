"""Calls and results, in the few words that a one-line message has room for.

A sequence of calls goes round with the same results, or the files go back and forth between two states.

The latest call and its result keep coming back, and the files reach no new state.

Calls that differ in a word or two keep failing with the same result.
"""

from driftctl.config.settings import Settings
from driftctl.guard.rules.call_window import CallWindow, Repetition
from driftctl.model.calls import CallSummary
from driftctl.text.similarity import sampled_jaccard
from driftctl.toolcalls.call_summary import WORD_SAMPLE
from driftctl.toolcalls.tool_input import is_shell

_QUOTED = 80
UNCHANGED = ", with no new change to the files"


def quote(text: str) -> str:
    line = " ".join(text.split())
    return f"`{line if len(line) <= _QUOTED else line[: _QUOTED - 1] + '…'}`"


def named(call: CallSummary) -> str:
    is_command = call.input_excerpt and is_shell(call.tool)
    return quote(call.input_excerpt if is_command else f"{call.tool} {call.input_excerpt}")


def with_error(message: str, call: CallSummary) -> str:
    """With the last line of the result that speaks of a failure, or else the last line."""
    text = call.result_excerpt.replace("<tool_use_error>", "").replace("</tool_use_error>", "")
    lines = [line.strip("=-_* \t") for line in text.splitlines() if any(map(str.isalpha, line))]
    telling = [line for line in lines if any(it in line.lower() for it in ("error", "fail", "not found", "fatal"))]
    return f"{message}: {quote((telling or lines)[-1])}" if lines else message


def detect_cycle(memory: CallWindow, call: CallSummary, settings: Settings) -> Repetition | None:
    """A sequence of calls goes round with the same results, or the files go back and forth between two states."""
    return _of_calls(memory, call, settings) or _of_files(memory, call, settings) or _of_writes(memory, call, settings)


def _of_calls(memory: CallWindow, call: CallSummary, settings: Settings) -> Repetition | None:
    rounds = max(2, settings.cycle_rounds)
    for length in range(2, min(settings.cycle_length, len(memory.window) // rounds) + 1):
        calls = memory.window[-length * rounds :]
        goes_round = all(later.repeats(earlier) for earlier, later in zip(calls, calls[length:], strict=False))
        if goes_round and len({it.key for it in calls}) > 1 and not any(it.polls for it in calls):
            fact = f"{length} calls, ending in {named(call)}, went round {rounds} times with the same results"
            return Repetition(calls, fact)
    return None


def _of_files(memory: CallWindow, call: CallSummary, settings: Settings) -> Repetition | None:
    length = 2 * max(2, settings.cycle_file_rounds)
    trail = memory.trail[-length:]
    if memory.changed_at != memory.calls or len(trail) < length or len(set(trail)) > 2:
        return None
    fact = f"the files changed {length - 1} times between the same two states, last by {named(call)}"
    return Repetition(memory.window[-1:], fact)


def _of_writes(memory: CallWindow, call: CallSummary, settings: Settings) -> Repetition | None:
    """Without snapshots every write is a new state, which ends an episode. So only the first such round counts."""
    rounds = max(2, settings.cycle_rounds)
    writes, before = memory.writes[-2 * rounds :], memory.writes[-2 * rounds - 1 : -2 * rounds]
    if not call.writes or memory.changed_at != memory.calls or len(set(writes)) != 2:
        return None
    if writes != writes[:2] * rounds or before == writes[1:2]:
        return None
    return Repetition(memory.window[-1:], f"two edits, the last by {named(call)}, took turns {rounds} times")


def detect_loop(memory: CallWindow, call: CallSummary, settings: Settings) -> Repetition | None:
    """The latest call and its result keep coming back, and the files reach no new state."""
    latest = memory.window[-1]
    if latest.polls:
        same = [it for it in memory.window[-settings.loop_wait_window :] if latest.repeats(it)]
    else:
        same = [it for it in memory.window[-settings.loop_window :] if latest.repeats(it)]
    if len(same) < max(2, settings.loop_wait_repeats if latest.polls else settings.loop_repeats):
        return None
    if call.failed:
        fact = f"{named(call)} failed the same way {len(same)} times{UNCHANGED}"
        return Repetition(same, with_error(fact, call))
    return Repetition(same, f"{named(call)} gave the same result {len(same)} times{UNCHANGED}")


def detect_near_repeat(memory: CallWindow, call: CallSummary, settings: Settings) -> Repetition | None:
    """Calls that differ in a word or two keep failing with the same result."""
    latest = memory.window[-1]
    if not latest.failed or latest.polls:
        return None
    alike = [
        it
        for it in memory.window[-settings.loop_window :]
        if (it.tool, it.result, it.epoch) == (latest.tool, latest.result, latest.epoch)
        and sampled_jaccard(it.words, latest.words, WORD_SAMPLE) >= settings.loop_similarity
    ]
    if len(alike) < settings.loop_repeats or len({it.key for it in alike}) < 2:
        return None
    fact = f"{len(alike)} calls much like {named(call)} failed the same way{UNCHANGED}"
    return Repetition(alike, with_error(fact, call))
