"""Tracks each line's origin through moves, renames, reformatting and restores, and counts each step's kept lines.

Blank lines and lone brackets are not counted, so a step that only removes or moves lines has no kept share. An edit of
a line is the words that it added, and is kept while half of them are left. Lines left behind by `git switch` are kept.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import groupby
from operator import itemgetter

from driftctl.drift.history import LONG_MOVE_WINDOW, MOVE_WINDOW
from driftctl.drift.line_alignment import LineAligner
from driftctl.drift.stored_origins import carry_over, line_origins
from driftctl.model.changes import ChangeOrigin, FileChange, LineDelta, once_per_change
from driftctl.model.line_origins import Block, LineOrigin
from driftctl.model.source import FileKind, Source, is_first_party
from driftctl.project.project import Project
from driftctl.source.block_matching import BlockMatch, BlockMatcher, anchor_lines
from driftctl.source.edited_lines import credit_edits, credits_moved, edited_lines
from driftctl.text.lines import consecutive_ranges, is_significant, is_substantial, key_hash, significant_hashes

_MIN_LONG_MOVE = 120
"""Code of this many characters, without layout, is not written twice by chance."""
_MAX_COPY_FILES = 20
"""How many recently changed files are searched for copies of the removed lines."""


def compute_line_delta(step: int, file: FileChange) -> LineDelta:
    return LineDelta(step, file.path, *changed_line_hashes(file))


@once_per_change
def changed_line_hashes(file: FileChange) -> tuple[frozenset[int], frozenset[int]]:
    """Hash the new lines and the old. Imports are a last resort, since moving code changes them too."""

    def hashes(source: Source | None, lines: list[int]) -> frozenset[int]:
        if source and not source.raw and source.kind is FileKind.DATA:
            return frozenset([key_hash(source.blob)])
        if not source or not lines:
            return frozenset()
        without_imports = significant_hashes(source.keys[n] for n in lines if n not in source.imports)
        return without_imports or significant_hashes(source.keys[n] for n in lines)

    added = hashes(file.after, [line for hunk in file.hunks for line in hunk.new])
    return added, hashes(file.before, [line for hunk in file.hunks for line in hunk.old])


class LineBlame:
    """Applies one step's changes to the index's blame table."""

    def __init__(self, project: Project, step: int) -> None:
        self._project = project
        self._table = project.index.blame
        self._step = step
        self._added: Counter[int] = Counter()
        self._alive: Counter[int] = Counter()
        self._old: dict[str, list[LineOrigin]] = {}
        self._new: dict[str, tuple[Source, list[LineOrigin]]] = {}
        self._removed_blocks: dict[int, Block] = {}
        self._moved_to: dict[str, set[str]] = defaultdict(set)

    def update(self, files: Sequence[FileChange]) -> dict[str, dict[int, int]]:
        """Store the new origins. Return the last step that worked on each deleted line, by old path and line."""
        self._old = {it.old_path: line_origins(self._project, it.before, self._step) for it in files if it.before}
        edited = {file: edited_lines(file) for file in files}
        removed = {file: {*file.removed, *edited[file].values()} for file in files}
        for file in files:
            self._carry_over(file, edited[file])
        # Lines that were only moved or reformatted are not lost, even if a formatter has joined or split them.
        for file in files:
            old = self._old.get(file.old_path, [])
            moved = _credited_steps(old[n] for hunk in file.hunks for n in hunk.old if n not in removed[file])
            self._added.subtract(moved)
            self._alive.subtract(moved + _credited_steps(old[line] for line in removed[file]))
        self._table.rename_line_deltas((file.old_path, file.path) for file in files if file.old_path != file.path)
        aligner = LineAligner(self._step, files)
        for file in (it for it in files if it.after):
            self._credit(file, returned=self._follow_returns(file, sorted({*file.added, *edited[file]})))
            self._align(file, aligner)
        self._follow_copies(removed)
        for file in files:
            self._follow_edited_moves(file, removed[file])
        self._store(files, removed)
        return {
            file.old_path: {n: old[n].credits[-1].step for n in file.removed if n in removed[file] and old[n].credits}
            for file in files
            for old in [self._old.get(file.old_path, [])]
            if file.before
        }

    def _carry_over(self, file: FileChange, edited: dict[int, int]) -> None:
        """Keep the origins of the lines that are unchanged, moved or reformatted. The rest get this step."""
        if not file.after:
            return
        origins = carry_over(self._old[file.old_path] if file.before else [], file.hunks, self._own_origin(file))
        moved = file.moved_from.keys() - edited.keys()
        for line in moved:
            path, old_line = file.moved_from[line]
            self._moved_to[path].add(file.path)
            origin = self._old[path][old_line]
            origins[line] = origin if is_significant(file.after.keys[line]) else origin._replace(credits=())
        # A formatter that wraps a statement puts its closing bracket on a new line.
        for line in file.added:
            if line - 1 in moved and not file.after.keys[line] and file.after.lines[line].strip():
                origins[line] = origins[line - 1]._replace(credits=())
        for counts in (self._added, self._alive) if moved else ():
            counts.update(_credited_steps(origins[line] for line in moved))
        self._new[file.path] = (file.after, origins)

    def _follow_returns(self, file: FileChange, added: Sequence[int]) -> set[int]:
        """Give the added lines that an earlier step removed their old origins, and return those lines."""
        (source, origins), found = self._new[file.path], set[int]()
        if not (runs := list(consecutive_ranges(added))):
            return found
        anchors = {key_hash(source.keys[line]) for run in runs for line in anchor_lines(source.keys, run)}
        since = self._step - LONG_MOVE_WINDOW if file.origin is ChangeOrigin.AUTHOR else 0
        ids = {}
        for block_id in sorted(self._table.removed_blocks(anchors, file.path, since), reverse=True):
            if block_id not in self._removed_blocks:
                self._removed_blocks[block_id] = self._table.removed_block(block_id)
            ids[self._removed_blocks[block_id]] = block_id
        matcher, taken = BlockMatcher(sorted(ids, key=lambda it: it.path != file.path)), set()
        for run in runs if ids else ():
            for lines, block, offset in matcher.take(source.keys, run, partial(self._is_return, file, run)):
                origins[lines.start : lines.stop] = returned = block.origins[offset : offset + len(lines)]
                self._alive.update(_credited_steps(returned if block.is_loss else ()))
                found.update(lines)
                taken.add(block)
        for block in taken:
            self._table.update_removed_block(ids[block], block)
        return found

    def _is_return(self, file: FileChange, run: range, match: BlockMatch) -> bool:
        """Whether the added lines are the removed ones, and not new lines that happen to be equal."""
        keys, is_same_file = file.source.keys, match.block.path in (file.path, file.old_path)
        if is_same_file and file.origin in (ChangeOrigin.RESTORE, ChangeOrigin.STASH):
            return True
        is_recent = file.origin is not ChangeOrigin.AUTHOR or self._step - match.block.step <= LONG_MOVE_WINDOW
        if is_same_file and is_recent and len(match.lines) in (len(run), len(match.block.hashes)):
            return file.origin is not ChangeOrigin.AUTHOR or any(is_significant(keys[n]) for n in match.lines)
        return _is_move(keys, run, match, self._step - match.block.step)

    def _align(self, file: FileChange, aligner: LineAligner) -> None:
        """Correct which step last changed each line. The credits stay, because they were counted by the step's diff."""
        origins, own = self._new[file.path][1], self._own_origin(file)
        for line, old in aligner.align(file):
            if (origin := self._old[old[0]][old[1]] if old else own).step != origins[line].step:
                origins[line] = origin._replace(credits=origins[line].credits)

    def _own_origin(self, file: FileChange) -> LineOrigin:
        return LineOrigin(self._step, file.origin in (ChangeOrigin.GIT, ChangeOrigin.STASH))

    def _credit(self, file: FileChange, returned: set[int]) -> None:
        """Credit new lines to this step. An edited line also keeps the credits of those whose words it still has."""
        if file.origin is ChangeOrigin.AUTHOR and is_first_party(file.after):
            origins = self._new[file.path][1]
            credited = credit_edits(self._step, file, self._old.get(file.old_path, []), returned)
            origin_with = cache(partial(LineOrigin, self._step, False))  # Lines that share one are stored as one.
            for line, credits in credited.items():
                origins[line] = origin_with(credits)
            self._alive.update(_credited_steps(origins[line] for line in credited))

    def _follow_copies(self, removed: dict[FileChange, set[int]]) -> None:
        """Where a recent step copied removed lines, give the copy their origins, and drop them from `removed`."""
        wanted = significant_hashes(it.before.keys[n] for it in removed if it.before for n in removed[it])
        deltas = self._table.line_deltas(self._step - LONG_MOVE_WINDOW, self._step - 1) if wanted else []
        paths = list(dict.fromkeys(it.path for it in reversed(deltas) if not wanted.isdisjoint(it.added)))
        matcher = BlockMatcher(block for path in paths[:_MAX_COPY_FILES] for block in self._recent_additions(path))
        for file, lines in removed.items() if paths else ():
            for run in list(consecutive_ranges(sorted(lines))):
                assert file.before
                for match in matcher.take(file.before.keys, run, partial(self._is_copy, file, run)):
                    copy, start = self._new[match.block.path][1], match.block.start + match.offset
                    replaced = _credited_steps(copy[start : start + len(match.lines)])
                    originals = self._old[file.old_path][match.lines.start : match.lines.stop]
                    copy[start : start + len(match.lines)] = originals
                    self._added.subtract(replaced)
                    self._alive.subtract(replaced)
                    self._alive.update(_credited_steps(originals))
                    lines.difference_update(match.lines)
                    self._moved_to[file.old_path].add(match.block.path)

    def _follow_edited_moves(self, file: FileChange, removed: set[int]) -> None:
        """Where some of a file's lines moved to another, look there for those that were edited on the way."""
        for path in sorted(self._moved_to[file.old_path] - {file.path})[:_MAX_COPY_FILES] if removed else ():
            assert file.before
            old, (source, origins) = {n: self._old[file.old_path][n] for n in removed}, self._new[path]
            recent = [n for n, it in enumerate(origins) if it.credits and self._step - it.step <= LONG_MOVE_WINDOW]
            for line, credit in credits_moved(file.before, old, source, recent):
                if credit.step < origins[line].step and all(it.step != credit.step for it in origins[line].credits):
                    origins[line] = origins[line]._replace(credits=tuple(sorted((credit, *origins[line].credits))))
                    self._alive[credit.step] += 1

    def _recent_additions(self, path: str) -> list[Block]:
        if path not in self._new:
            blob = self._table.blob(path)
            if not blob or not (stored := self._table.origins(path, blob)):
                return []
            self._new[path] = (self._project.sources.get(path, blob), stored)
        source, origins = self._new[path]
        blocks, first = [], self._step - LONG_MOVE_WINDOW
        recent = [n for n, step in enumerate(map(itemgetter(0), origins)) if first <= step < self._step]
        # An edited line that equals another is the same edit made twice, and no copy.
        whole = (n for n in recent if not (origins[n].credits and origins[n].credits[-1].words))
        for step, lines in groupby(whole, lambda n: origins[n].step):
            for run in consecutive_ranges(lines):
                blocks.append(Block(step, path, [key_hash(source.keys[n]) for n in run], [], start=run.start))
        return blocks

    def _is_copy(self, file: FileChange, run: range, match: BlockMatch) -> bool:
        assert file.before
        is_later = all(self._old[file.old_path][line].step < match.block.step for line in match.lines)
        return is_later and _is_move(file.before.keys, run, match, self._step - match.block.step)

    def _store(self, files: Sequence[FileChange], removed: dict[FileChange, set[int]]) -> None:
        blocks = []
        for file in (it for it in files if it.before):
            assert file.before
            keys, old, is_loss = file.before.keys, self._old[file.old_path], file.origin.counts_as_loss
            for run in consecutive_ranges(sorted(removed[file])):
                hashes, origins = list(map(key_hash, keys[run.start : run.stop])), old[run.start : run.stop]
                block = Block(self._step, file.old_path, hashes, origins, is_loss=is_loss)
                blocks.append((block, {hashes[line - run.start] for line in anchor_lines(keys, run)}))
                if not is_loss:
                    self._alive.update(_credited_steps(origins))
        self._table.add_removed_blocks(blocks)
        # Every line looks new if the earlier version was not read, so `line_origins` is left to compare the two.
        unread = {it.path for it in files if it.before and not it.before.raw and not is_first_party(it.before)}
        stored = {path: it for path, it in self._new.items() if it[1] and path not in unread}
        for path in self._old.keys() - stored.keys():
            self._table.forget(path)
        for path, (source, origins) in stored.items():
            self._table.put(path, source.blob, origins)
        self._table.adjust_line_counts(self._step, self._added, self._alive)
        deltas = (compute_line_delta(self._step, file) for file in files)
        self._table.add_line_deltas(deltas, forget_before=self._step - LONG_MOVE_WINDOW)


def _is_move(keys: Sequence[str], run: range, match: BlockMatch, steps_between: int) -> bool:
    """Whether equal lines are too many to be chance. The longer a move took, the more it needs."""
    matched = keys[match.lines.start : match.lines.stop]
    is_most = 2 * len(matched) >= min(len(run), len(match.block.hashes))
    is_likely = is_most or steps_between <= MOVE_WINDOW or sum(map(len, matched)) >= _MIN_LONG_MOVE
    return is_likely and is_substantial(matched)


def _credited_steps(origins: Iterable[LineOrigin]) -> list[int]:
    """Return a step for each credit, for a `Counter` to add or subtract."""
    return [credit.step for origin in origins for credit in origin.credits]
