"""The evidence that one function became another, when neither its name nor its body says so outright."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from itertools import groupby

from driftctl.model.source import Function
from driftctl.text.similarity import name_likeness, token_likeness
from driftctl.text.words import stems_of_name

Home = tuple[str, str]
"""A path and a container."""

TINY = 8
"""Bodies of fewer tokens, such as `return None`, are the same by chance."""
_CANDIDATES = 8
_COMMON = 40
"""A feature that more functions than this share is not followed up. That keeps the matching near linear."""
_SWAPS = 8
"""A caller that lost or gained more names than this says nothing of which became which."""


class Evidence:
    def __init__(self, before: Sequence[Function], after: Sequence[Function], homes: Mapping[Function, Home]) -> None:
        self._before, self._after, self._homes = before, after, homes
        self._spread = Counter(token for it in (*before, *after) for token in set(it.body))
        self._total = len(before) + len(after) + 20
        self._bags: dict[Function, dict[str, float]] = {}
        self._bodies: dict[tuple[Function, Function], float] = {}
        self._old_homes = {homes[it] for it in before}
        self._new_homes = {homes[it] for it in after}
        self._studied: set[Function] = set()
        self._swaps: dict[str, set[str]] = defaultdict(set)
        self._moves: dict[Home, Counter[Home]] = defaultdict(Counter)
        self._gaps: dict[Function, tuple[Function | Home, Function | Home, int]] = {}

    def learn(self, origins: Mapping[Function, Function]) -> None:
        """From the matches so far: calls that changed name, where functions went, and who stands next to whom."""
        for new, old in origins.items():
            if new in self._studied:
                continue
            self._studied.add(new)
            if self._homes[old] != self._homes[new]:
                self._moves[self._homes[old]][self._homes[new]] += 1
            if old.digest != new.digest:
                lost, gained = set(old.body).difference(new.body), set(new.body).difference(old.body)
                lost, gained = lost & old.calls, gained & new.calls
                for name in lost if max(len(lost), len(gained)) <= _SWAPS else ():
                    self._swaps[name] |= gained
        self._gaps = {}
        self._note_gaps(self._before, {old: old for old in origins.values()})
        self._note_gaps(self._after, origins)

    def candidates(self, olds: Collection[Function], news: Collection[Function]) -> Iterator[tuple[Function, Function]]:
        holders: dict[Hashable, list[Function]] = defaultdict(list)
        for old in olds:
            homes = (self._homes[old], *self._moves.get(self._homes[old], ()))
            names = (old.name, *sorted(self._swaps.get(old.name, ())))
            for feature in self._features(old, homes, names):
                holders[feature].append(old)
        for new in news:
            votes: dict[Function, float] = defaultdict(float)
            for feature in self._features(new, [self._homes[new]], [new.name]):
                if len(found := holders.get(feature, ())) <= _COMMON:
                    for old in found:
                        votes[old] += (1 if isinstance(feature, str) else 4) / len(found)
            for old in sorted(votes, key=lambda it: -votes[it])[:_CANDIDATES]:
                yield old, new

    def score(self, old: Function, new: Function) -> float:
        old_home, new_home = self._homes[old], self._homes[new]
        if old_home == new_home and old.name == new.name:  # Overloads.
            return 1.0 + self._body(old, new) + token_likeness(("(", *old.parameters), ("(", *new.parameters))
        follows = new_home in self._moves.get(old_home, ())
        # A class that is gone, and whose methods turn up in a new one, was renamed.
        renamed_home = follows and old_home not in self._new_homes and new_home not in self._old_homes
        near = old_home == new_home or renamed_home
        names = name_likeness(old.name, new.name)
        if old.name == old.container.rpartition(".")[2] and new.name == new.container.rpartition(".")[2]:
            names = 1.0 if near or follows else names  # Constructors are named after their class.
        body = self._body(old, new)
        size = min(1.0, (min(len(old.body), len(new.body)) + 4) / (2 * TINY))
        headers = token_likeness(_anonymous(old), _anonymous(new))
        score = 0.75 * body * size + 0.25 * names + 0.1 * headers
        if old.name == new.name or names == 1:
            score += 0.35 if renamed_home else 0.2 if follows or old.container == new.container else 0.05
        if new.name in self._swaps.get(old.name, ()):
            score += 0.25
        if near:
            score += 0.05 + self._position(old, new)
        elif not follows and old.name != new.name:
            score -= 0.1
        return score - 0.15 * (old.nested != new.nested)

    def _features(self, function: Function, homes: Sequence[Home], names: Sequence[str]) -> Iterator[Hashable]:
        yield from self._bag(function)
        yield from (("name", name) for name in names)
        yield from ((home, name) for home in homes for name in (*names, *stems_of_name(function.name)))
        before, after, _ = self._gaps[function]
        yield from (("before", before), ("after", after))

    def _note_gaps(self, functions: Sequence[Function], anchors: Mapping[Function, Function]) -> None:
        """For each unmatched function: the matched ones on either side in its home, and how many share that gap."""
        by_home = defaultdict(list)
        for function in functions:
            by_home[self._homes[function]].append(function)
        for home, members in by_home.items():
            runs = [list(run) for _, run in groupby(members, anchors.__contains__)]
            for position, run in enumerate(runs):
                if run[0] not in anchors:
                    before = anchors[runs[position - 1][-1]] if position else home
                    after = anchors[runs[position + 1][0]] if position + 1 < len(runs) else home
                    self._gaps.update(dict.fromkeys(run, (before, after, len(run))))

    def _position(self, old: Function, new: Function) -> float:
        (old_before, old_after, olds), (new_before, new_after, news) = self._gaps[old], self._gaps[new]
        sides = (old_before == new_before) + (old_after == new_after)
        return 0.05 * sides + 0.05 * (sides == 2 and olds == news == 1)

    def _body(self, old: Function, new: Function) -> float:
        """Rare words count most, and their order for a little."""
        if (old, new) not in self._bodies:
            ours, theirs = self._bag(old), self._bag(new)
            shared = sum(min(weight, theirs[token]) for token, weight in ours.items() if token in theirs)
            sizes = sorted((sum(ours.values()), sum(theirs.values())))
            words = (1.4 * shared / sum(sizes) + 0.3 * shared / sizes[0]) if shared else float(not sizes[1])
            self._bodies[old, new] = 0.7 * words + 0.3 * token_likeness(("{", *old.body, "}"), ("{", *new.body, "}"))
        return self._bodies[old, new]

    def _bag(self, function: Function) -> Mapping[str, float]:
        if function not in self._bags:
            counts = Counter(token for token in function.body if token[-1].isalnum() or token[-1] in '_"')
            self._bags[function] = {
                token: math.sqrt(count) * math.log(1 + self._total / self._spread[token])
                for token, count in counts.items()
            }
        return self._bags[function]


def _anonymous(function: Function) -> list[str]:
    return ["", *(token for token in function.header if token != function.name)]
