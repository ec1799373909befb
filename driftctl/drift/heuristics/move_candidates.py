"""Pairs removals with additions that share a line or a function's name, where one of the two is in this step."""

from collections import defaultdict

from driftctl.drift.history import History
from driftctl.model.changes import LineDelta, StepChange
from driftctl.text.path_kinds import is_test

_MIN_REMOVED_LINES = 3
_MAX_ORIGINS = 5
"""A line of boilerplate may leave hundreds of files in one step."""


class MoveCandidates:
    def __init__(self, change: StepChange, history: History) -> None:
        self._step, self._deltas = change.number, history.line_deltas_around(change.number)
        self._own = {it.path: self._deltas.get(change.number, it.path) for it in change.authored}
        self._origins: dict[str, set[str]] = defaultdict(set)
        """The paths that each function name left."""
        self._names: dict[str, set[str]] = defaultdict(set)
        """The names of the new and changed functions in each path."""
        for old, new in ((it.before, it.after) for it in change.functions):
            if old and old.path in change.authored_by_path and not (new and new.path == old.path):
                self._origins[old.name].add(change.by_path[old.path].path)
            if new:
                self._names[new.path].add(new.name)

    def additions(self) -> list[LineDelta]:
        removed = {line for it in self._own.values() for line in it.removed}
        earlier = {it for line in removed for it in self._deltas.additions(line)}
        own = (
            it
            for it in self._own.values()
            if any(map(self._deltas.removals, it.added)) or not self._names[it.path].isdisjoint(self._origins)
        )
        return sorted(earlier.union(own), key=lambda it: (it.path, -it.step))

    def removals_for(self, addition: LineDelta) -> list[LineDelta]:
        """Return the likeliest origins first."""
        names = self._names[addition.path] if addition.step == self._step else ()
        by_name = {self._own[path] for name in names for path in self._origins.get(name, ())}
        removals = (
            it
            for it in by_name.union(*map(self._deltas.removals, addition.added))
            if it.path != addition.path and self._step in (it.step, addition.step)
            if len(it.removed) >= _MIN_REMOVED_LINES and is_test(it.path) == is_test(addition.path)
        )
        ranked = sorted(
            removals, key=lambda it: (it not in by_name, -len(it.removed & addition.added), it.path, it.step)
        )
        return ranked[:_MAX_ORIGINS]
