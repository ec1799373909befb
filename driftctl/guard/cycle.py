"""A sequence of calls goes round with the same results, or the files go back and forth between two states."""

from driftctl.guard.memory import Memory, Repetition
from driftctl.guard.wording import named
from driftctl.model.alarms import Observation
from driftctl.model.rule_settings import RuleSettings


def detect(memory: Memory, call: Observation, settings: RuleSettings) -> Repetition | None:
    return _of_calls(memory, call, settings) or _of_files(memory, call, settings) or _of_writes(memory, call, settings)


def _of_calls(memory: Memory, call: Observation, settings: RuleSettings) -> Repetition | None:
    rounds = max(2, settings.cycle_rounds)
    for length in range(2, min(settings.cycle_length, len(memory.window) // rounds) + 1):
        calls = memory.window[-length * rounds :]
        goes_round = all(later.repeats(earlier) for earlier, later in zip(calls, calls[length:], strict=False))
        if goes_round and len({it.key for it in calls}) > 1 and not any(it.polls for it in calls):
            fact = f"{length} calls, ending in {named(call)}, went round {rounds} times with the same results"
            return Repetition(calls, fact)
    return None


def _of_files(memory: Memory, call: Observation, settings: RuleSettings) -> Repetition | None:
    length = 2 * max(2, settings.cycle_file_rounds)
    trail = memory.trail[-length:]
    if memory.changed_at != memory.calls or len(trail) < length or len(set(trail)) > 2:
        return None
    fact = f"the files changed {length - 1} times between the same two states, last by {named(call)}"
    return Repetition(memory.window[-1:], fact)


def _of_writes(memory: Memory, call: Observation, settings: RuleSettings) -> Repetition | None:
    """Without snapshots every write is a new state, which ends an episode. So only the first such round counts."""
    rounds = max(2, settings.cycle_rounds)
    writes, before = memory.writes[-2 * rounds :], memory.writes[-2 * rounds - 1 : -2 * rounds]
    if not call.writes or memory.changed_at != memory.calls or len(set(writes)) != 2:
        return None
    if writes != writes[:2] * rounds or before == writes[1:2]:
        return None
    return Repetition(memory.window[-1:], f"two edits, the last by {named(call)}, took turns {rounds} times")
