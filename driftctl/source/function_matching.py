"""Which function became which, over all the files of one change at once. Never by line.

Sure matches come first: the same place and name, then the same body. What they reveal, such as a renamed class or a
changed call, then helps to weigh the rest.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from driftctl.model.source import Function
from driftctl.source.function_similarity import TINY, Evidence, Home

_ROUNDS = (1.0, 0.75, 0.55)
"""The least score in each round. A round's matches are evidence for the next."""


class Matcher:
    """`renamed` maps old paths to new ones."""

    def __init__(self, before: Sequence[Function], after: Sequence[Function], renamed: Mapping[str, str]) -> None:
        self._before, self._after = before, after
        self._homes: dict[Function, Home] = {it: (renamed.get(it.path, it.path), it.container) for it in before}
        self._homes.update((it, (it.path, it.container)) for it in after)
        self._old = dict.fromkeys(before)
        self._new = dict.fromkeys(after)
        self._origins: dict[Function, Function] = {}

    def match(self) -> dict[Function, Function]:
        """For each function that had an earlier version, that version."""
        home = self._homes
        self._pair(lambda it: (home[it], it.name, it.parameters, it.digest), in_order=True)
        self._pair(lambda it: (home[it], it.name, it.parameters), in_order=True)
        self._pair(lambda it: (home[it], it.name))
        self._pair(lambda it: (it.qualified, it.digest) if len(it.body) >= TINY else None)
        self._pair(lambda it: (it.name, it.digest) if len(it.body) >= TINY else None)
        self._pair(lambda it: it.digest if len(it.body) >= 2 * TINY else None)
        if self._old and self._new:
            evidence = Evidence(self._before, self._after, home)
            for least in _ROUNDS:
                self._pair_best(evidence, least)
        return self._origins

    def _link(self, old: Function, new: Function) -> None:
        self._origins[new] = old
        del self._old[old], self._new[new]

    def _pair(self, key: Callable[[Function], Hashable], *, in_order: bool = False) -> None:
        olds, news = _grouped(self._old, key), _grouped(self._new, key)
        for name, group in olds.items():
            others = news.get(name, [])
            if name is not None and len(group) == len(others) and (in_order or len(group) == 1):
                for old, new in zip(group, others, strict=True):
                    self._link(old, new)

    def _pair_best(self, evidence: Evidence, least: float) -> None:
        if not self._old or not self._new:
            return
        evidence.learn(self._origins)
        scored = [(evidence.score(old, new), old, new) for old, new in evidence.candidates(self._old, self._new)]
        for score, old, new in sorted(scored, key=lambda it: -it[0]):
            if score >= least and old in self._old and new in self._new:
                self._link(old, new)


def _grouped(functions: Iterable[Function], key: Callable[[Function], Hashable]) -> dict[Hashable, list[Function]]:
    groups = defaultdict(list)
    for function in functions:
        groups[key(function)].append(function)
    return groups
