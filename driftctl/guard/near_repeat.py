"""Calls that differ in a word or two keep failing with the same result."""

from driftctl.guard.memory import Memory, Repetition
from driftctl.guard.observe import WORD_SAMPLE
from driftctl.guard.wording import UNCHANGED, named, with_error
from driftctl.model.alarms import Observation
from driftctl.model.rule_settings import RuleSettings
from driftctl.text.similarity import sampled_jaccard


def detect(memory: Memory, call: Observation, settings: RuleSettings) -> Repetition | None:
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
