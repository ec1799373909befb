"""Scores how close one file's change is to the goal, from its path and the words in its diff."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from driftctl.drift.goal.scope import Scope, name_stems
from driftctl.model.goal import Asked, FileWork, Goal
from driftctl.source.search_terms import word_term
from driftctl.text.words import content_words, count_stems

_TYPICAL_WORD_COUNT = 60
"""A change with more words than this is likely to contain goal words by chance, so each match counts for less."""
_FULL_MATCH_WORDS = 3
"""Matching this many words is a full match, because one change rarely contains more of a long goal."""
_STEEPNESS = 2.5
"""With this value, a full match gives a distance of 8."""
_COMMON_WORD_WEIGHT = 0.05
"""The weight of a word that is in every file. A rare one weighs 1."""
_PATH_WORD_STRENGTH = 0.85
_IN_SCOPE, _OUTSIDE_SCOPE, _RULED_OUT = 0.45, 0.25, 0.15
_LANGUAGE_SUFFIX = re.compile(r"\.(?:go|py|js|ts|rs|java|md)$")
"""Removed from paths, so that a goal that names the language does not match every source file."""
_MIN_REQUIREMENT_SCORE = 0.4
"""A change serves a requirement if it scores at least this against the requirement's distinctive words."""

Rarity = Callable[[str], float]
"""How rare a search term is: from 0 if it is in every file of the project, to 1 if it is in one file or none."""


@dataclass(eq=False)
class FileScore:
    step: int
    work: FileWork
    evidence: float = 0.0
    """From 0 to 1: how well the change matches the goal's words, or the score inherited from a related change."""
    reason: str = ""
    requirements: set[int] = field(default_factory=set)
    in_scope: bool | None = None
    ruled_out: str | None = None
    is_supported: bool = False
    is_goal_or_plan: bool = False
    asked: Asked | None = None

    @property
    def closeness(self) -> float:
        """Work is far only when it is far from both the written goal and its prompt."""
        return max(self._goal_closeness, self._prompt_closeness)

    @property
    def _prompt_closeness(self) -> float:
        is_excluded = self.ruled_out or self.in_scope is False
        return self.asked.closeness if self.asked and (self.asked.is_direct or not is_excluded) else 0.0

    @property
    def _goal_closeness(self) -> float:
        if self.ruled_out:
            return self.evidence * _RULED_OUT
        if self.in_scope is None:
            return self.evidence
        if self.in_scope:
            return _IN_SCOPE + (1 - _IN_SCOPE) * self.evidence
        # A test or helper that on-goal work needs is penalized less for being outside the scope.
        return self.evidence * (2 * _OUTSIDE_SCOPE if self.is_supported else _OUTSIDE_SCOPE)

    def reasons(self, *, off_goal: bool) -> tuple[str, ...]:
        if off_goal and not self.ruled_out and self.in_scope is None:
            return ("nothing asked for this" if self.asked else "not in the goal",)
        if self.asked and not off_goal and self._prompt_closeness > self._goal_closeness:
            return (self.asked.reason,)
        matches = (self.reason,) if self.reason and not off_goal else ()
        if self.ruled_out:
            return (f"ruled out: {self.ruled_out}", *matches)
        if self.in_scope is None:
            return matches or ("not in the goal",)
        return (*matches, "in scope") if self.in_scope else ("outside the scope", *matches)


class DistanceScorer:
    """Scores changes against one goal. Query 0 is the goal's text, and query n is requirement n."""

    def __init__(self, goal: Goal, rarity: Rarity) -> None:
        self._scope = Scope(goal)
        texts = [" ".join([goal.text, *self._scope.prose]), *(item.text for item in goal.requirements)]
        self._spelling = {stem: word for text in reversed(texts) for stem, word in content_words(text).items()}
        weights = {stem: _COMMON_WORD_WEIGHT + rarity(word_term(stem)) for stem in self._spelling}
        self._queries = [{stem: weights[stem] for stem in content_words(text)} for text in texts]
        # A word that is also in the title, or in more than two requirements, does not show which one a change serves.
        counts = Counter(stem for query in self._queries[1:] for stem in query)
        shared = {*content_words(goal.title), *(stem for stem, count in counts.items() if count > 2)}
        self._distinctive = [{it: query[it] for it in query if it not in shared} or query for query in self._queries]

    def score_file(self, step: int, work: FileWork) -> FileScore:
        in_scope, ruled_out = self._scope.contains(work.path), self._scope.find_exclusion(work)
        result = FileScore(step, work, in_scope=in_scope, ruled_out=ruled_out)
        strengths = self._word_strengths(work)
        scores = [_score_query(query, strengths) for query in self._queries]
        if not ruled_out and 2 * work.added > work.removed:
            result.requirements = self._served_requirements(work, strengths)
        if best := max(scores):
            number = max(result.requirements, key=scores.__getitem__, default=scores.index(best))
            query = self._queries[number]
            matched = sorted(query.keys() & strengths.keys(), key=lambda stem: (-query[stem] * strengths[stem], stem))
            words = ", ".join(self._spelling[stem] for stem in matched[:3])
            result.evidence = best
            result.reason = f"{f'requirement {number}' if number in result.requirements else 'the goal'} says {words}"
        return result

    def _served_requirements(self, work: FileWork, strengths: dict[str, float]) -> set[int]:
        """One matching word out of several is enough only if it is in the path or the name of a new function."""
        names = name_stems(work)
        scores = {
            number: _score_query(query, strengths)
            for number, query in enumerate(self._distinctive[1:], 1)
            if len(query.keys() & strengths.keys()) >= min(2, len(query) / 2) or query.keys() & names
        }
        threshold = max(_MIN_REQUIREMENT_SCORE, 0.6 * max(scores.values(), default=0))
        return {number for number, score in scores.items() if score >= threshold}

    def _word_strengths(self, work: FileWork) -> dict[str, float]:
        """Return how prominent each goal word is in the change, from 0 to 1."""
        damping = 0.2 + 0.5 * math.sqrt(sum(work.words.values()) / _TYPICAL_WORD_COUNT)
        strengths = {stem: count / (count + damping) for stem in self._spelling if (count := work.words.get(stem))}
        for stem in self._spelling.keys() & count_stems(_LANGUAGE_SUFFIX.sub("", work.path)).keys():
            strengths[stem] = max(_PATH_WORD_STRENGTH, strengths.get(stem, 0))
        return strengths


def _score_query(query: dict[str, float], strengths: dict[str, float]) -> float:
    matched = sum(weight * strengths.get(stem, 0) for stem, weight in query.items())
    return 1 - math.exp(-_STEEPNESS * matched / sum(sorted(query.values())[-_FULL_MATCH_WORDS:])) if matched else 0.0
