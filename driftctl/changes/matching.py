"""Which function became which, over all the files of one change at once. Never by line."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from driftctl.model.source import Function
from driftctl.text.similarity import name_likeness

TINY = 8
"""Bodies of fewer tokens, such as `return None`, are the same by chance."""
_CANDIDATES = 8
_COMMON = 40


class Matcher:
    """`renamed` maps old paths to new ones."""

    def __init__(self, before: Sequence[Function], after: Sequence[Function], renamed: Mapping[str, str]) -> None:
        self._before, self._after = before, after
        self._renamed = renamed
        self._old = dict.fromkeys(before)
        self._new = dict.fromkeys(after)
        self.origins: dict[Function, Function] = {}

    def match(self) -> dict[Function, Function]:
        """For each function that had an earlier version, that version."""
        self._pair(lambda it: (self._home(it), it.name, it.parameters, it.digest), in_order=True)
        self._pair(lambda it: (self._home(it), it.name, it.parameters), in_order=True)
        self._pair(lambda it: (self._home(it), it.name))
        self._pair(lambda it: (it.name, it.digest) if len(it.body) >= TINY else None)
        self._pair(lambda it: it.digest if len(it.body) >= TINY else None)
        self._pair_similar()
        return self.origins

    def _home(self, function: Function) -> tuple[str, str]:
        path = self._renamed.get(function.path, function.path) if function in self._old else function.path
        return path, function.container

    def _link(self, old: Function, new: Function) -> None:
        self.origins[new] = old
        del self._old[old], self._new[new]

    def _pair(self, key: Callable[[Function], Hashable], *, in_order: bool = False) -> None:
        olds, news = _grouped(self._old, key), _grouped(self._new, key)
        for name, group in olds.items():
            others = news.get(name, [])
            if name is not None and len(group) == len(others) and (in_order or len(group) == 1):
                for old, new in zip(group, others, strict=True):
                    self._link(old, new)

    def _pair_similar(self) -> None:
        if not self._old or not self._new:
            return
        bags = {it: Counter(token for token in it.body if len(token) > 1) for it in (*self._old, *self._new)}
        spread = Counter(token for it in (*self._before, *self._after) for token in set(it.body))
        weights = {
            token: math.log(1 + (len(self._before) + len(self._after) + 20) / count) for token, count in spread.items()
        }
        scored = []
        for position, (old, new) in enumerate(self._candidates(bags)):
            shared = sum(weights[token] * count for token, count in (bags[old] & bags[new]).items())
            whole = sum(weights[token] * count for token, count in (bags[old] + bags[new]).items())
            score = 2 * shared / (whole or 1) + 0.3 * name_likeness(old.name, new.name)
            if self._home(old) == self._home(new) and old.name == new.name:
                score += 1
            if score >= 0.7:
                scored.append((-score, position, old, new))
        for _, _, old, new in sorted(scored):
            if old in self._old and new in self._new:
                self._link(old, new)

    def _candidates(self, bags: Mapping[Function, Counter[str]]) -> Iterator[tuple[Function, Function]]:
        holders = defaultdict(list)
        for old in self._old:
            for feature in (*bags[old], ("name", old.name), (self._home(old), old.name)):
                holders[feature].append(old)
        for new in self._new:
            votes: dict[Function, float] = defaultdict(float)
            for feature in (*bags[new], ("name", new.name), (self._home(new), new.name)):
                if len(olds := holders.get(feature, ())) <= _COMMON:
                    for old in olds:
                        votes[old] += 1 / len(olds)
            for old in sorted(votes, key=lambda it: -votes[it])[:_CANDIDATES]:
                yield old, new


def _grouped(functions: Iterable[Function], key: Callable[[Function], Hashable]) -> dict[Hashable, list[Function]]:
    groups = defaultdict(list)
    for function in functions:
        groups[key(function)].append(function)
    return groups
