"""Compares the project's lines with those at an earlier step, to recognize a move of any number of steps."""

from collections.abc import Collection, Iterable
from functools import cached_property

from driftctl.drift.heuristics.moves import MOVED_SHARE
from driftctl.drift.history import History
from driftctl.model.changes import FileChange
from driftctl.model.source import FileKind, Source
from driftctl.text.lines import significant_hashes, smallest_hashes, total_length

_MAX_PATHS, _SAMPLE_SIZE = 100, 48
_MIN_LINES = 3
"""Fewer lines turn up in another file by chance."""


class NetLines:
    def __init__(self, history: History, since: int) -> None:
        self._history, self._since = history, since

    def lost_from(self, file: FileChange) -> list[int]:
        """Return a sample of the lines that the file had at the earlier step or just now, and no longer has."""
        had = _line_hashes([file.before, self._earlier_version(file.old_path)])
        return smallest_hashes(had - _line_hashes([file.after]), _SAMPLE_SIZE)

    def have_moved(self, lost: Collection[int]) -> bool:
        """Whether files have gained most of these lines since the earlier step."""
        if len(lost) < _MIN_LINES:
            return False
        return total_length(self._gained.intersection(lost)) >= MOVED_SHARE * total_length(lost)

    @cached_property
    def _gained(self) -> set[int]:
        gained: set[int] = set()
        for path in self._history.paths_changed_since(self._since, _MAX_PATHS):
            if source := self._history.current_source(path):
                gained |= _line_hashes([source]) - _line_hashes([self._earlier_version(path)])
        return gained

    def _earlier_version(self, path: str) -> Source | None:
        earlier = [it.change for it in self._history.versions(path) if it.step <= self._since]
        if not earlier or earlier[-1].path != path or not (entry := earlier[-1].after):
            return None
        return self._history.source(path, entry.blob)


def _line_hashes(sources: Iterable[Source | None]) -> set[int]:
    """Leave out imports and comments, which moved code seldom keeps as they were."""
    return set(
        significant_hashes(
            key
            for source in filter(None, sources)
            for line, key in enumerate(source.keys)
            if source.kind is not FileKind.CODE or (source.code.shape_of(line) and line not in source.imports)
        )
    )
