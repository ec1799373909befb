"""Which step each line came from, kept up through moves, renames and reformatting."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from driftctl.drift.history import MOVE_WINDOW
from driftctl.model.changes import ChangeOrigin, FileChange, LineDelta, TrafficLog
from driftctl.model.source import FileKind, Source, is_first_party
from driftctl.project.project import Project
from driftctl.storage.index.blame import GoneLine
from driftctl.storage.index.index import Index
from driftctl.text.lines import is_substantial, is_telling, key_hash, runs, telling_hashes

_COPIES = 5
"""Places that are tried for the copy of one line."""


def traffic_of(step: int, file: FileChange) -> LineDelta:
    """Imports are left out, because a move needs new ones at both ends."""

    def hashes(source: Source | None, lines: list[int]) -> frozenset[int]:
        if source and not source.raw and source.nature is FileKind.DATA:
            return frozenset([key_hash(source.blob)])
        if not source or not lines:
            return frozenset()
        imports = source.imports
        return telling_hashes(source.keys[n] for n in lines if n not in imports) or telling_hashes(
            source.keys[n] for n in lines
        )

    arrived = hashes(file.after, [line for hunk in file.hunks for line in hunk.new])
    return LineDelta(step, file.path, arrived, hashes(file.before, [line for hunk in file.hunks for line in hunk.old]))


class LineOrigins:
    """One step's effect on the origins of lines."""

    def __init__(self, project: Project, step: int) -> None:
        self._index: Index = project.index
        self._sources = project.sources
        self._step = step
        self._recent = TrafficLog(self._index.blame.traffic(step - MOVE_WINDOW, step - 1))
        self._added: Counter[int] = Counter()
        self._alive: Counter[int] = Counter()
        self._new: dict[str, list[int]] = {}
        self._copied_lines: dict[str, dict[int, list[int]]] = {}

    def update(self, files: Sequence[FileChange]) -> dict[str, dict[int, int]]:
        """Returns the origin of each line that was lost."""
        origins = self._index.blame
        old = {file.old_path: origins.of(file.old_path, len(file.before.lines)) for file in files if file.before}
        for path in old:
            self._new[path] = []
        for file in files:
            if file.after:
                self._new[file.path] = self._carried(file, old)
        # Counting what is there, rather than what was removed, stays right when a formatter joins or splits lines.
        hunks = [(file, hunk) for file in files for hunk in file.hunks]
        self._alive.update(self._new[file.path][line] for file, hunk in hunks for line in hunk.new)
        self._alive.subtract(old[file.old_path][line] for file, hunk in hunks for line in hunk.old)
        removed = Counter(old[file.old_path][line] for file in files for line in file.removed)
        self._added.update({origin: count + removed[origin] for origin, count in self._alive.items()})
        lost = {file.old_path: self._lose(file, old[file.old_path]) for file in files if file.before}
        for file in files:
            if is_first_party(file.after):
                self._claim(file)
        for path, lines in self._new.items():
            origins.put(path, lines)
        origins.adjust(self._step, self._added, self._alive)
        origins.rename_traffic((file.old_path, file.path) for file in files if file.old_path != file.path)
        origins.add_traffic(
            (traffic_of(self._step, file) for file in files), forget_before=self._step - 2 * MOVE_WINDOW
        )
        return lost

    def _carried(self, file: FileChange, old: Mapping[str, Sequence[int]]) -> list[int]:
        before = old.get(file.old_path, ()) if file.before else ()
        lines: list[int] = []
        at = 0
        for hunk in file.hunks:
            lines += before[at : hunk.old.start]
            lines += [0] * len(hunk.new)
            at = hunk.old.stop
        lines += before[at:]
        for line, (path, old_line) in file.carried.items():
            lines[line] = old[path][old_line] if is_telling(file.source.keys[line]) else 0
        return lines

    def _lose(self, file: FileChange, origins: Sequence[int]) -> dict[int, int]:
        assert file.before
        lost = {line: origins[line] for line in file.removed if origins[line]}

        def copies(line: int) -> Iterator[LineDelta]:
            return (it for it in self._recent.arrivals(line) if it.path not in (file.path, file.old_path))

        for line in (
            _lines_among(file.before, file.removed, lambda it: any(copies(it))) if lost and self._recent else ()
        ):
            line_hash = key_hash(file.before.keys[line])
            if line in lost and any(
                self._hand_over(lost[line], line_hash, it) for it in islice(copies(line_hash), _COPIES)
            ):
                del lost[line]
        charged = file.maker not in (ChangeOrigin.GIT, ChangeOrigin.UNWATCHED)
        if not charged:
            self._alive.update(lost.values())
        keys = file.before.keys
        self._index.blame.record_deleted(
            GoneLine(key_hash(keys[n]), it, self._step, file.old_path, charged) for n, it in lost.items()
        )
        return lost

    def _hand_over(self, origin: int, line_hash: int, copy: LineDelta) -> bool:
        """The line was copied just before it was removed here, so the copy is now the line."""
        if copy.path not in self._copied_lines:
            blob = self._index.search.blob(copy.path)
            keys = self._sources.get(copy.path, blob).keys if blob else ()
            if copy.path not in self._new:
                self._new[copy.path] = self._index.blame.of(copy.path, len(keys))
            places = self._copied_lines[copy.path] = {}
            for line, key in enumerate(keys):
                places.setdefault(key_hash(key), []).append(line)
        lines = self._new[copy.path]
        for line in self._copied_lines[copy.path].get(line_hash, ()):
            if lines[line] == copy.step:
                lines[line] = origin
                self._alive[origin] += 1
                self._alive[copy.step] -= 1
                self._added[copy.step] -= 1
                return True
        return False

    def _claim(self, file: FileChange) -> None:
        """New lines are this step's, unless they are old ones coming back."""
        source, lines = file.source, self._new[file.path]
        is_authored = file.maker is ChangeOrigin.AUTHOR
        returning = set(_lines_among(source, file.added, self._recent.departures) if is_authored else file.added)
        for line in file.added:
            if not is_telling(key := source.keys[line]):
                continue
            since = self._step - MOVE_WINDOW if is_authored else 0
            if line in returning and (gone := self._index.blame.pop_deleted(key_hash(key), file.path, since)):
                lines[line] = gone.origin
                self._alive[gone.origin] += gone.charged
            elif is_authored:
                lines[line] = self._step
                self._added[self._step] += 1
                self._alive[self._step] += 1


def _lines_among(source: Source, lines: Sequence[int], is_known: Callable[[int], object]) -> Iterator[int]:
    """Those whose hashes are known, in runs too long to be chance, or that are all there is."""
    keys = source.keys
    for run in runs(n for n in lines if not is_telling(keys[n]) or is_known(key_hash(keys[n]))):
        if len(run) == len(lines) or is_substantial(keys[run.start : run.stop]):
            yield from run
