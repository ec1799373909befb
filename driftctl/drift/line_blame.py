"""Tracks each line's origin (the step that added it) through moves, renames and reformatting."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from driftctl.drift.history import MOVE_WINDOW
from driftctl.model.changes import ChangeOrigin, FileChange, LineDelta, LineDeltas
from driftctl.model.source import FileKind, Source, is_first_party
from driftctl.project.project import Project
from driftctl.text.lines import consecutive_ranges, is_significant, is_substantial, key_hash, significant_hashes

_MAX_COPIES = 5
"""How many recent changes are searched for a copy of a removed line."""


def compute_line_delta(step: int, file: FileChange) -> LineDelta:
    """Return the hashes of the changed lines. Imports are a last resort, since moving code changes them too."""

    def hashes(source: Source | None, lines: list[int]) -> frozenset[int]:
        if source and not source.raw and source.kind is FileKind.DATA:
            return frozenset([key_hash(source.blob)])
        if not source or not lines:
            return frozenset()
        without_imports = significant_hashes(source.keys[n] for n in lines if n not in source.imports)
        return without_imports or significant_hashes(source.keys[n] for n in lines)

    added = hashes(file.after, [line for hunk in file.hunks for line in hunk.new])
    return LineDelta(step, file.path, added, hashes(file.before, [line for hunk in file.hunks for line in hunk.old]))


class LineBlame:
    """Applies one step's changes to the index's blame table."""

    def __init__(self, project: Project, step: int) -> None:
        self._index = project.index
        self._sources = project.sources
        self._step = step
        self._recent = LineDeltas(self._index.blame.line_deltas(step - MOVE_WINDOW, step - 1))
        self._added: Counter[int] = Counter()
        self._alive: Counter[int] = Counter()
        self._origins: dict[str, list[int]] = {}
        self._lines_by_hash: dict[str, dict[int, list[int]]] = {}

    def update(self, files: Sequence[FileChange]) -> dict[str, dict[int, int]]:
        """Store the new origins, and return the origin of each deleted line, by old path and line number."""
        blame = self._index.blame
        old = {file.old_path: blame.origins(file.old_path, len(file.before.lines)) for file in files if file.before}
        self._origins = {path: [] for path in old}
        for file in files:
            if file.after:
                self._origins[file.path] = self._carry_over(file, old)
        # Counting whole hunks, not only the removed lines, stays correct when a formatter joins or splits lines.
        hunks = [(file, hunk) for file in files for hunk in file.hunks]
        self._alive.update(self._origins[file.path][line] for file, hunk in hunks for line in hunk.new)
        self._alive.subtract(old[file.old_path][line] for file, hunk in hunks for line in hunk.old)
        removed = Counter(old[file.old_path][line] for file in files for line in file.removed)
        self._added.update({origin: count + removed[origin] for origin, count in self._alive.items()})
        deleted = {file.old_path: self._record_removed(file, old[file.old_path]) for file in files if file.before}
        for file in files:
            if is_first_party(file.after):
                self._attribute_added(file)
        for path, lines in self._origins.items():
            blame.put(path, lines)
        blame.adjust_line_counts(self._step, self._added, self._alive)
        blame.rename_line_deltas((file.old_path, file.path) for file in files if file.old_path != file.path)
        deltas = (compute_line_delta(self._step, file) for file in files)
        blame.add_line_deltas(deltas, forget_before=self._step - 2 * MOVE_WINDOW)
        return deleted

    def _carry_over(self, file: FileChange, old: Mapping[str, Sequence[int]]) -> list[int]:
        before = old.get(file.old_path, ()) if file.before else ()
        lines: list[int] = []
        position = 0
        for hunk in file.hunks:
            lines += before[position : hunk.old.start]
            lines += [0] * len(hunk.new)
            position = hunk.old.stop
        lines += before[position:]
        for line, (path, old_line) in file.moved_from.items():
            lines[line] = old[path][old_line] if is_significant(file.source.keys[line]) else 0
        return lines

    def _record_removed(self, file: FileChange, origins: Sequence[int]) -> dict[int, int]:
        assert file.before
        deleted = {line: origins[line] for line in file.removed if origins[line]}

        def copies(line_hash: int) -> Iterator[LineDelta]:
            return (it for it in self._recent.additions(line_hash) if it.path not in (file.path, file.old_path))

        keys = file.before.keys
        if deleted and self._recent:
            for line in _matching_lines(file.before, file.removed, lambda it: any(copies(it))):
                line_hash = key_hash(keys[line])
                candidates = islice(copies(line_hash), _MAX_COPIES)
                if line in deleted and any(self._transfer_origin(deleted[line], line_hash, it) for it in candidates):
                    del deleted[line]
        if not file.origin.counts_as_loss:
            self._alive.update(deleted.values())
        lines = ((key_hash(keys[line]), origin) for line, origin in deleted.items())
        self._index.blame.record_deleted(self._step, file.old_path, lines, is_loss=file.origin.counts_as_loss)
        return deleted

    def _transfer_origin(self, origin: int, line_hash: int, copy: LineDelta) -> bool:
        """Give a removed line's origin to a copy that a recent step made, and return whether there is such a copy."""
        if copy.path not in self._lines_by_hash:
            blob = self._index.search.blob(copy.path)
            keys = self._sources.get(copy.path, blob).keys if blob else ()
            if copy.path not in self._origins:
                self._origins[copy.path] = self._index.blame.origins(copy.path, len(keys))
            by_hash = self._lines_by_hash[copy.path] = {}
            for line, key in enumerate(keys):
                by_hash.setdefault(key_hash(key), []).append(line)
        lines = self._origins[copy.path]
        for line in self._lines_by_hash[copy.path].get(line_hash, ()):
            if lines[line] == copy.step:
                lines[line] = origin
                self._alive[origin] += 1
                self._alive[copy.step] -= 1
                self._added[copy.step] -= 1
                return True
        return False

    def _attribute_added(self, file: FileChange) -> None:
        """Attribute added lines to this step, except deleted lines that are back, which get their old origin."""
        source, lines = file.source, self._origins[file.path]
        is_authored = file.origin is ChangeOrigin.AUTHOR
        readded = set(_matching_lines(source, file.added, self._recent.removals) if is_authored else file.added)
        for line in file.added:
            if not is_significant(key := source.keys[line]):
                continue
            since = self._step - MOVE_WINDOW if is_authored else 0
            if line in readded and (old := self._index.blame.pop_deleted(key_hash(key), file.path, since)):
                lines[line], was_loss = old
                self._alive[lines[line]] += was_loss
            elif is_authored:
                lines[line] = self._step
                self._added[self._step] += 1
                self._alive[self._step] += 1


def _matching_lines(source: Source, lines: Sequence[int], is_known: Callable[[int], object]) -> Iterator[int]:
    """Yield the lines with known hashes that form a run too long to be chance, or a run that is all of `lines`."""
    keys = source.keys
    for run in consecutive_ranges(n for n in lines if not is_significant(keys[n]) or is_known(key_hash(keys[n]))):
        if len(run) == len(lines) or is_substantial(keys[run.start : run.stop]):
            yield from run
