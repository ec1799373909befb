"""The latest call and its result keep coming back, and the files reach no new state."""

from driftctl.guard.memory import Memory, Repetition
from driftctl.guard.wording import UNCHANGED, named, with_error
from driftctl.model.alarms import Observation
from driftctl.model.rule_settings import RuleSettings


def detect(memory: Memory, call: Observation, settings: RuleSettings) -> Repetition | None:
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
