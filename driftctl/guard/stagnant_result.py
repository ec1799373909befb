"""One tool gives one error to different inputs in a row."""

from itertools import takewhile

from driftctl.guard.memory import Memory
from driftctl.guard.wording import with_error
from driftctl.model.alarms import Alarm, Observation
from driftctl.model.kinds import Kind, Severity
from driftctl.model.rule_settings import RuleSettings


def detect(memory: Memory, call: Observation, settings: RuleSettings) -> Alarm | None:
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
    return Alarm(Kind.STAGNANT_RESULT, Severity.NOTE, memory.calls, with_error(fact, call), row[-1].number)


def _says_something(call: Observation) -> bool:
    words = "".join(it if it.isalpha() else " " for it in call.result_excerpt.lower()).split()
    return not set(words) <= {"exit", "exited", "code", "returncode", "status", "command", "with", "no", "output"}
