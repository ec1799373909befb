"""Resolving a step's name: a number, a label, or a keyword such as `last~2`."""

import re

from driftctl.storage.index.steps import StepTable
from driftctl.storage.journal.journal import Journal
from driftctl.system.errors import DriftError

STEP_NAME = re.compile(r"(?P<number>[+-]?\d+)|(?P<keyword>last|prompt|green|now)(?:~(?P<back>\d*))?", re.ASCII)


def resolve_step(name: str, last: int, step_table: StepTable, journal: Journal) -> int:
    if not (parts := STEP_NAME.fullmatch(name)):
        number = journal.step_with_label(name)
    elif parts["number"]:
        number = int(parts["number"][:20])
    else:
        back = 0 if parts["back"] is None else int(parts["back"][:20] or 1)
        number = last - back if parts["keyword"] == "last" else _resolve_keyword(parts["keyword"], back, journal)
    if number is None or not 1 <= number <= last:
        first = step_table.first()
        raise DriftError(f"There is no step {name}: the steps run from {first} to {last}. See `driftctl log`.")
    return number


def _resolve_keyword(keyword: str, back: int, journal: Journal) -> int | None:
    if keyword == "prompt":
        if back >= len(requests := journal.prompts.all()):
            raise DriftError(f"There is no such prompt: {len(requests)} recorded. `snapshot --request` records one.")
        return requests[-1 - back].step
    if keyword == "green":
        if back >= len(greens := journal.calls.passing_steps()):
            passed = f"checks passed on only {len(greens)} of the steps" if greens else "no check has passed yet"
            raise DriftError(f"There is no such green step: {passed}. `driftctl run -- COMMAND` records a check.")
        return greens[back]
    raise DriftError("`now` is the files on disk, and only `diff` takes it. Name a step from `driftctl log`.")
