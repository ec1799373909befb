"""How close one file's change is to the goal, by its path and the words in its diff."""

import math
import re
from dataclasses import dataclass, field
from typing import Protocol

from driftctl.config.settings import Settings
from driftctl.drift.goal.scope import Scope
from driftctl.model.goal import FileWork, Goal
from driftctl.text.words import content_words, count_stems

_USUAL_WORDS = 60
"""A change with more words than this meets the goal's by chance, and each counts for less."""
_ENOUGH_WORDS = 3
"""No one change can be expected to hold more of a long goal's words."""
_STEEPNESS = 2.5
"""All of those words, each at full strength, give a distance of 8."""
_COMMON_WORD = 0.05
"""The weight of a word that is in every file. A rare one weighs 1."""
_IN_THE_PATH = 0.85
_IN_SCOPE, _OUTSIDE_SCOPE, _RULED_OUT = 0.45, 0.25, 0.15
_PLAIN_SUFFIX = re.compile(r"\.(?:go|py|js|ts|rs|java|md)$")
"""Most files of a project have it, so a goal that names the language is not about them all."""
_SERVES = 0.4
"""The closeness to a requirement's own words at which a change counts for it."""


class Rarity(Protocol):
    """From 0, in every file of the project, to 1, in one file or none."""

    def of_word(self, stem: str) -> float: ...
    def of_name(self, name: str) -> float: ...


@dataclass(eq=False)
class FileScore:
    step: int
    work: FileWork
    evidence: float = 0.0
    """From 0 to 1: the goal's words in it, or the support that it has from other changes."""
    reason: str = ""
    requirements: set[int] = field(default_factory=set)
    in_scope: bool | None = None
    ruled_out: str | None = None
    is_supported: bool = False
    is_about_the_goal: bool = False
    """An edit to the goal file or the plan."""

    @property
    def closeness(self) -> float:
        if self.ruled_out:
            return self.evidence * _RULED_OUT
        if self.in_scope is None:
            return self.evidence
        if self.in_scope:
            return _IN_SCOPE + (1 - _IN_SCOPE) * self.evidence
        # A test or a helper that on-goal work needs is not a detour for lying outside the named folders.
        return self.evidence * (2 * _OUTSIDE_SCOPE if self.is_supported else _OUTSIDE_SCOPE)

    @property
    def reasons(self) -> tuple[str, ...]:
        found = (self.reason,) if self.reason else ()
        if self.ruled_out:
            return (f"ruled out: {self.ruled_out}", *found)
        if self.in_scope is None:
            return found or ("none of the goal's words",)
        return (*found, "in scope") if self.in_scope else ("outside the scope", *found)


class DistanceScorer:
    """Measures against one goal. The goal's text and each requirement is a query of its own."""

    def __init__(self, goal: Goal, rarity: Rarity, settings: Settings) -> None:
        self._settings = settings
        self._scope = Scope(goal)
        texts = [" ".join([goal.text, *self._scope.prose]), *(item.text for item in goal.requirements)]
        self._spelling = {stem: word for text in reversed(texts) for stem, word in content_words(text).items()}
        self._queries = [{stem: _COMMON_WORD + rarity.of_word(stem) for stem in content_words(text)} for text in texts]
        # What a requirement shares with the title, or with most others, does not tell that it is the one served.
        shared = {
            it
            for it in self._spelling
            if it in content_words(goal.title) or sum(it in q for q in self._queries[1:]) > 2
        }
        self._own = [{it: w for it, w in query.items() if it not in shared} or query for query in self._queries]

    def read(self, step: int, work: FileWork) -> FileScore:
        if self._settings.is_plan_file(work.path):
            return FileScore(step, work, 1.0, "the plan", is_about_the_goal=True)
        if self._settings.goal_files_among([work.path]):
            return FileScore(step, work, 1.0, "the goal itself", is_about_the_goal=True)
        reading = FileScore(step, work, in_scope=self._scope.holds(work.path), ruled_out=self._scope.rules_out(work))
        strengths = self._strengths(work)
        scores = [_score(query, strengths) for query in self._queries]
        if not reading.ruled_out and 2 * work.added > work.removed:
            reading.requirements = self._served(work, strengths)
        if best := max(scores):
            number = max(reading.requirements, key=scores.__getitem__, default=scores.index(best))
            query = self._queries[number]
            met = sorted(query.keys() & strengths.keys(), key=lambda stem: (-query[stem] * strengths[stem], stem))
            words = ", ".join(f'"{self._spelling[stem]}"' for stem in met[:3])
            reading.evidence = best
            reading.reason = f"requirement {number}: {words}" if number in reading.requirements else words
        return reading

    def _served(self, work: FileWork, strengths: dict[str, float]) -> set[int]:
        """One word of several is enough only if it names the file or a new function."""
        titles = count_stems(" ".join([work.path, *(name for fate, name in work.functions if fate == "added")])).keys()
        scores = {
            number: _score(query, strengths)
            for number, query in enumerate(self._own[1:], 1)
            if len(query.keys() & strengths.keys()) >= min(2, len(query) / 2) or query.keys() & titles
        }
        return {number for number, score in scores.items() if score >= max(_SERVES, 0.6 * max(scores.values()))}

    def _strengths(self, work: FileWork) -> dict[str, float]:
        """For each of the goal's words in the change, from 0 to 1."""
        damping = 0.2 + 0.5 * math.sqrt(sum(work.words.values()) / _USUAL_WORDS)
        found = {stem: count / (count + damping) for stem in self._spelling if (count := work.words.get(stem))}
        for stem in self._spelling.keys() & count_stems(_PLAIN_SUFFIX.sub("", work.path)).keys():
            found[stem] = max(_IN_THE_PATH, found.get(stem, 0))
        return found


def _score(query: dict[str, float], strengths: dict[str, float]) -> float:
    met = sum(weight * strengths.get(stem, 0) for stem, weight in query.items())
    return 1 - math.exp(-_STEEPNESS * met / sum(sorted(query.values())[-_ENOUGH_WORDS:])) if met else 0.0
