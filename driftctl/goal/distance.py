"""How far each step is from the goal, by its paths and the words in its diff. It ranks and explains, no more."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from driftctl.goal.scope import Scope
from driftctl.model.goal import FileWork, Goal, StepWork
from driftctl.model.settings import Settings
from driftctl.text.words import content_words, count_stems

_USUAL_WORDS = 60
"""A change with more words than this meets the goal's by chance, and each counts for less."""
_ENOUGH_WORDS = 3
"""No one change can be expected to hold more of a long goal's words."""
_IN_SCOPE, _OUTSIDE_SCOPE, _RULED_OUT = 0.45, 0.3, 0.15


class Rarity(Protocol):
    """From 0, in every file of the project, to 1, in one file or none."""

    def of_word(self, stem: str) -> float: ...
    def of_name(self, name: str) -> float: ...


@dataclass(eq=False)
class Reading:
    """How close one file's change is to the goal, from 0 to 1, and why."""

    step: int
    work: FileWork
    closeness: float
    reasons: list[str] = field(default_factory=list)


class Ruler:
    """Measures against one goal."""

    def __init__(self, goal: Goal, rarity: Rarity, settings: Settings) -> None:
        self._rarity = rarity
        self._settings = settings
        self._scope = Scope(goal)
        self._queries = {0: content_words(" ".join([goal.text, *self._scope.prose]))}
        self._queries.update((n, content_words(item.text)) for n, item in enumerate(goal.requirements, 1))
        wanted = {stem for query in self._queries.values() for stem in query}
        self._unwanted = {item: content_words(item).keys() - wanted for item in goal.not_part}

    def read(self, step: int, work: FileWork) -> Reading:
        if self._settings.is_plan_file(work.path) or self._settings.goal_files_among([work.path]):
            return Reading(
                step, work, 1.0, ["the plan" if self._settings.is_plan_file(work.path) else "the goal itself"]
            )
        titles = count_stems(" ".join([work.path, *(name for _, name in work.functions)]))
        damping = 0.3 + 0.7 * math.sqrt(sum(work.words.values()) / _USUAL_WORDS)

        def strength(stem: str) -> float:
            count = work.words.get(stem, 0)
            return 1.0 if stem in titles else count / (count + damping / 2)

        reading = Reading(step, work, 0.0)
        for number, query in self._queries.items():
            weights = {stem: 0.1 + self._rarity.of_word(stem) for stem in query}
            met = {stem: weight * strength(stem) for stem, weight in weights.items() if strength(stem)}
            enough = sum(sorted(weights.values())[-_ENOUGH_WORDS:])
            if met and (closeness := 1 - math.exp(-2.5 * sum(met.values()) / enough)) > reading.closeness:
                words = ", ".join(f'"{query[stem]}"' for stem in sorted(met, key=lambda it: -met[it])[:3])
                reading.closeness, reading.reasons = closeness, [f"requirement {number}: {words}" if number else words]
        self._apply_scope(
            reading, {stem for stems in self._unwanted.values() for stem in stems if strength(stem) > 0.6}
        )
        return reading

    def _apply_scope(self, reading: Reading, present: set[str]) -> None:
        path = reading.work.path
        by_words = (item for item, stems in self._unwanted.items() if stems and len(stems & present) > len(stems) / 2)
        if item := self._scope.rules_out(path) or next(by_words, None):
            reading.closeness *= _RULED_OUT
            reading.reasons.insert(0, f"ruled out: {item}")
        elif self._scope.holds(path):
            reading.closeness = _IN_SCOPE + (1 - _IN_SCOPE) * reading.closeness
            reading.reasons.append("in scope")
        elif self._scope.holds(path) is False:
            reading.closeness *= _OUTSIDE_SCOPE
            reading.reasons.insert(0, "outside the scope")
        elif not reading.reasons:
            reading.reasons.append("none of the goal's words")


def step_distance(work: StepWork, readings: Sequence[Reading]) -> tuple[int, tuple[str, ...]]:
    """Each file counts by the root of its size, so that one large file does not speak for all."""
    if not readings:
        return 50, ("no text to go by",)
    weights = [math.sqrt(1 + it.work.size) if it.work.own else 0.5 for it in readings]
    closeness = sum(weight * it.closeness for weight, it in zip(weights, readings, strict=True)) / sum(weights)
    typical = min(readings, key=lambda it: abs(it.closeness - closeness))
    return round(100 * (1 - closeness)), tuple(typical.reasons)
