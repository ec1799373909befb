"""Lets a change inherit closeness from changes that share rare names with it, and a test from the file it tests."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from driftctl.drift.goal.distance import FileScore, Rarity
from driftctl.source.search_terms import name_term
from driftctl.system.paths import basename
from driftctl.text.builtins import is_standard_name
from driftctl.text.path_kinds import is_test, subject_of
from driftctl.text.words import stems_of_name

_ROUNDS = 3
_DECAY = 0.9
"""An inherited score is always lower than the score that it comes from."""
_DEFINED, _COMPOUND, _PLAIN = 0.95, 0.6, 0.1
"""The link strength of a function that either change defines, of a name of several words, and of any other name."""
_UNCHANGED_NAME_WEIGHT = 0.4
_TEST_LINK_STRENGTH = 0.7
_RARITY_EXPONENT = 1.5
"""Above 1, so that a fairly common name makes only a weak link."""
MAX_CHANGES_PER_NAME = 3


@dataclass(frozen=True)
class Link:
    other: FileScore
    strength: float
    name: str
    """The strongest shared name. For a test and the file that it tests, this is a slash and their common subject."""


class SharedNames:
    """Links changes by the names that they share. Only a few changes are kept for each name, so the time is linear."""

    def __init__(self, rarity: Rarity) -> None:
        self._rarity = rarity
        self._defined = cache(_function_names)
        self.names = cache(_name_weights)
        """Found on demand, because only steps that have a written goal or are off goal are linked."""

    def group_by_name(self, scores: Sequence[FileScore]) -> Mapping[str, list[FileScore]]:
        """Return the first few changes that contain each name."""
        by_name: dict[str, list[FileScore]] = defaultdict(list)
        for score in scores:
            for name in self.names(score):
                if len(by_name[name]) < MAX_CHANGES_PER_NAME:
                    by_name[name].append(score)
        return by_name

    def links(self, score: FileScore, by_name: Mapping[str, list[FileScore]]) -> Iterator[Link]:
        shared: dict[FileScore, list[tuple[float, str]]] = defaultdict(list)
        for name in self.names(score):
            for other in by_name.get(name, ()):
                if other is not score and (strength := self._strength(name, score, other)):
                    shared[other].append((strength, name))
        for other, names in shared.items():
            unrelated = math.prod(1 - strength for strength, _ in sorted(names, reverse=True)[:4])
            yield Link(other, 1 - unrelated, max(names)[1])

    def defines(self, score: FileScore, name: str) -> bool:
        return name in self._defined(score)

    def _strength(self, name: str, ours: FileScore, theirs: FileScore) -> float:
        if name.startswith("/"):  # A shared file name is a link only from a test to the file that it tests.
            return _TEST_LINK_STRENGTH * (is_test(ours.work.path) and not is_test(theirs.work.path))
        base = _COMPOUND if len(stems_of_name(name)) > 1 else _PLAIN
        if self.defines(ours, name) or self.defines(theirs, name):
            base = _DEFINED
        weight = (self.names(ours)[name] + self.names(theirs)[name]) / 2
        return float(base * weight * self._rarity(name_term(name)) ** _RARITY_EXPONENT)


def propagate_closeness(scores: Sequence[FileScore], shared_names: SharedNames) -> None:
    """Propagate closeness among one goal's changes, also backward: a helper moves closer once its caller is added."""
    original = {score: score.evidence for score in scores}
    for _ in range(_ROUNDS):
        closeness = {it: it.closeness for it in scores if it.closeness and not it.is_goal_or_plan}
        by_name = shared_names.group_by_name(sorted(closeness, key=lambda it: -closeness[it]))
        for score in scores:
            # A change that only removes code gives no support to one that mainly adds code.
            is_growth = score.work.added > score.work.removed
            links = (it for it in shared_names.links(score, by_name) if it.other.work.added or not is_growth)
            best = max(links, key=lambda it: it.strength * closeness[it.other], default=None)
            if best and (inherited := _DECAY * best.strength * closeness[best.other]) > score.evidence:
                score.evidence = inherited
                if inherited > original[score] + 0.1:
                    score.reason = _describe_link(score, best, shared_names)
                    score.is_supported = best.strength > 0.5
                is_helper = shared_names.defines(score, best.name) or is_test(score.work.path)
                if is_helper and score.is_supported and not score.requirements and not score.ruled_out:
                    score.requirements = set(best.other.requirements)


def _describe_link(score: FileScore, link: Link, shared_names: SharedNames) -> str:
    other = link.other
    if link.name.startswith("/"):
        return f"test of {basename(other.work.path)}"
    if shared_names.defines(score, link.name) == shared_names.defines(other, link.name):
        return (
            f"shares {link.name} with {basename(other.work.path) if other.step == score.step else f'step {other.step}'}"
        )
    if shared_names.defines(other, link.name):
        return f"{'tests' if is_test(score.work.path) else 'uses'} {link.name}"
    users = [name for _, name in other.work.functions]
    return f"used by {users[0] if len(users) == 1 else basename(other.work.path)}"


def _function_names(score: FileScore) -> set[str]:
    return {name for _, name in score.work.functions}


def _name_weights(score: FileScore) -> dict[str, float]:
    """A name that was added or removed weighs 1, and one that merely occurs on a changed line weighs less."""
    work = score.work
    names = {name: 1.0 if n < work.telling else _UNCHANGED_NAME_WEIGHT for n, name in enumerate(work.names)}
    for change_type, name in work.functions:
        names[name] = names.get(name, _UNCHANGED_NAME_WEIGHT) if change_type == "modified" else 1.0
    names = {name: weight for name, weight in names.items() if not is_standard_name(name)}
    return names | {f"/{subject_of(work.path)}": 1.0}
