"""A change inherits closeness from those that it shares rare names with, and a test from its source."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from driftctl.drift.goal.distance import FileScore, Rarity
from driftctl.model.goal import FileWork
from driftctl.system.paths import basename
from driftctl.text.builtins import is_given
from driftctl.text.path_kinds import is_test, subject_of
from driftctl.text.words import stems_of_name

_ROUNDS = 3
_DECAY = 0.9
"""Support is never as good as the evidence that it comes from."""
_DEFINED, _COMPOUND, _PLAIN = 0.95, 0.6, 0.1
"""How far a shared name is a link: a function of one of the two, a name of several words, and any other."""
_UNCHANGED = 0.4
_TEST = 0.7
_RARE = 1.5
"""The power of a name's rarity, so that a fairly common name is hardly a link."""
_PARTNERS = 3


@dataclass(frozen=True)
class Link:
    other: FileScore
    strength: float
    name: str
    """The strongest of the shared names, or empty for a test and its source."""


class SharedNames:
    """The names that each change has. Only a few holders of each are tried, so the work is linear."""

    def __init__(self, readings: Sequence[FileScore], rarity: Rarity) -> None:
        self._rarity = rarity
        self._defined = {it: {name for _, name in it.work.functions} for it in readings}
        self.names = {it: self._weighed(it) for it in readings}

    def holders(self, readings: Sequence[FileScore]) -> Mapping[str, list[FileScore]]:
        """For each name, the first few of the readings that have it."""
        found: dict[str, list[FileScore]] = defaultdict(list)
        for reading in readings:
            self.enter(reading, found)
        return found

    def enter(self, reading: FileScore, holders: dict[str, list[FileScore]], *, latest: bool = False) -> None:
        for name in self.names[reading]:
            if latest:
                holders[name] = [reading, *holders.get(name, ())][:_PARTNERS]
            elif len(holders[name]) < _PARTNERS:
                holders[name].append(reading)

    def links(self, reading: FileScore, holders: Mapping[str, list[FileScore]]) -> Iterator[Link]:
        shared: dict[FileScore, list[tuple[float, str]]] = defaultdict(list)
        for name in self.names[reading]:
            for other in holders.get(name, ()):
                if other is not reading and (strength := self._strength(name, reading, other)):
                    shared[other].append((strength, name))
        for other, names in shared.items():
            doubt = 1.0
            for strength, _ in sorted(names, reverse=True)[:4]:
                doubt *= 1 - strength
            yield Link(other, 1 - doubt, max(names)[1])

    def defines(self, reading: FileScore, name: str) -> bool:
        return name in self._defined[reading]

    def _weighed(self, reading: FileScore) -> dict[str, float]:
        """1 for a name that came or went, and less for one that only stands on a changed line."""
        work = reading.work
        names = {name: 1.0 if position < work.telling else _UNCHANGED for position, name in enumerate(work.names)}
        names.update(
            (name, 1.0 if fate != "modified" else max(_UNCHANGED, names.get(name, 0))) for fate, name in work.functions
        )
        return {name: weight for name, weight in names.items() if not is_given(name)} | {
            f"/{subject_of(work.path)}": 1.0
        }

    def _strength(self, name: str, ours: FileScore, theirs: FileScore) -> float:
        if name.startswith("/"):  # Sharing a file, or a file's name, is no link. Testing it is.
            return _TEST * (is_test(ours.work.path) and not is_test(theirs.work.path))
        kind = _COMPOUND if len(stems_of_name(name)) > 1 else _PLAIN
        if self.defines(ours, name) or self.defines(theirs, name):
            kind = _DEFINED
        weight = (self.names[ours][name] + self.names[theirs][name]) / 2
        return float(kind * weight * self._rarity.of_name(name) ** _RARE)


def spread_support(readings: Sequence[FileScore], ties: SharedNames) -> None:
    """Among changes under one goal, in either direction of time: a helper moves closer when its caller arrives."""
    own = {reading: reading.evidence for reading in readings}
    for _ in range(_ROUNDS):
        givers = {it: it.closeness for it in readings if it.closeness and not it.is_about_the_goal}
        holders = ties.holders(sorted(givers, key=lambda it: -givers[it]))
        for reading in readings:
            # Taking code out says nothing for the step that put it in.
            links = (it for it in ties.links(reading, holders) if it.other.work.added or not _is_growth(reading.work))
            best = max(links, key=lambda it: it.strength * givers[it.other], default=None)
            if best and (inherited := _DECAY * best.strength * givers[best.other]) > reading.evidence:
                reading.evidence = inherited
                if inherited > own[reading] + 0.1:
                    reading.reason = _describe(reading, best, ties)
                    reading.is_supported = best.strength > 0.5
                serves_it = ties.defines(reading, best.name) or is_test(reading.work.path)
                if serves_it and reading.is_supported and not reading.requirements and not reading.ruled_out:
                    reading.requirements = set(best.other.requirements)


def _is_growth(work: FileWork) -> bool:
    return work.added > work.removed


def _describe(reading: FileScore, link: Link, ties: SharedNames) -> str:
    other = link.other
    if link.name.startswith("/"):
        return f"tests {basename(other.work.path)}"
    if ties.defines(reading, link.name) == ties.defines(other, link.name):
        return f"like {basename(other.work.path) if other.step == reading.step else f'step {other.step}'}: {link.name}"
    if ties.defines(other, link.name):
        return f"{'tests' if is_test(reading.work.path) else 'uses'} {link.name}"
    users = [name for _, name in other.work.functions]
    return f"used by {users[0] if len(users) == 1 else basename(other.work.path)}"
