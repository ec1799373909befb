"""The checks that the user has named, in the goal's `Done when` or in settings."""

import re
from collections.abc import Iterable, Iterator

from driftctl.guard.shell import Stage, parse, program

Declared = tuple[Stage, ...]

PASSING_ON = {"tail", "tee", "cat"}
"""Filters that leave the end of their input as it is."""

_SPAN = re.compile(r"(`+)(.+?)\1(?!`)")
# Here success is not an exit status of 0, so the status would be read the wrong way round.
_INVERTED = re.compile(
    r"\s*(?:(?:should|must|still) )?"
    r"(?:fails?|(?:finds?|prints?|returns?|shows?) no(?:thing)?|is empty|exits? (?:with )?[1-9])\b",
    re.IGNORECASE,
)
_VERDICT = re.compile(
    r"\s+(?:(?:should|must|still) )?(?:pass(?:es)?|succeeds?|works?|(?:is|are|stays) (?:green|clean)"
    r"|(?:exits?|returns?) (?:with )?(?:status |code )?(?:0|zero)|runs (?:clean(?:ly)?|green|without \w+)"
    r"|(?:ist )?grün(?: ist)?|läuft(?: durch)?|besteht)\b\.?",
    re.IGNORECASE,
)


def declared_checks(done_when: Iterable[str], commands: Iterable[str]) -> list[Declared]:
    lines = [*(command for line in done_when for command in _commands_in(line)), *commands]
    return [stages for line in lines if (stages := _unmasked(parse(line.strip().removeprefix("$ ")).stages))]


def _commands_in(line: str) -> Iterator[str]:
    """Prose that is no command does no harm: nothing that is run will match it."""
    spans = list(_SPAN.finditer(line))
    yield from (span[2] for span in spans if not _INVERTED.match(line, span.end()))
    if not spans:
        yield line
        for clause in (line, *re.split(r",\s+(?:and\s+)?|\s+(?:and|und)\s+", line)):
            yield re.sub(r"""^["“](.*)["”]$""", r"\1", re.sub(r"(?i)^run(?:ning)?\s+", "", _VERDICT.split(clause)[0]))


def _unmasked(stages: Declared) -> Declared:
    """Naming `pytest | tail` as a check does not make its exit status mean anything."""
    while len(stages) > 1 and program(stages[-1].words) in (*PASSING_ON, "head", "true", ":"):
        stages = stages[:-1]
    return stages
