"""Finds the old line behind a new one where the step's own diff and its moves miss it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from driftctl.drift.stored_origins import carry_over
from driftctl.model.changes import FileChange, Hunk, once_per_change
from driftctl.model.line_origins import Block
from driftctl.model.source import Source
from driftctl.source.block_matching import BlockMatch, BlockMatcher
from driftctl.source.line_diff import line_hunks
from driftctl.text.lines import consecutive_ranges, is_substantial, key_hash

OldLine = tuple[str, int]


@once_per_change
def hunks_ignoring_whitespace(file: FileChange) -> Sequence[Hunk]:
    """Whitespace can only matter if a line was moved or reformatted."""
    return _loose_hunks(file.before, file.after) if file.before and file.after and file.moved_from else file.hunks


def _loose_hunks(before: Source, after: Source) -> Sequence[Hunk]:
    return line_hunks(before.raw, after.raw, ignore_whitespace=True)


class LineAligner:
    def __init__(self, step: int, files: Sequence[FileChange]) -> None:
        self._before = {it.old_path: it.before for it in files if it.before}
        moved_out = defaultdict(set)
        for file in files:
            for path, line in file.moved_from.values():
                if path != file.old_path:
                    moved_out[path].add(line)
        self._moved_out = BlockMatcher(
            Block(step, path, [key_hash(self._before[path].keys[n]) for n in run], [], start=run.start)
            for path, lines in moved_out.items()
            for run in consecutive_ranges(sorted(lines))
        )
        self._has_moves = bool(moved_out)

    def align(self, file: FileChange) -> Iterator[tuple[int, OldLine | None]]:
        """Yield new lines with their old ones, or with None for a blank line that is new after all."""
        if self._has_moves:
            yield from self._moved_twice(file)
        before = file.before or self._split_from(file)
        if not before or not before.raw or not file.moved_from:
            return
        hunks = hunks_ignoring_whitespace(file) if file.before else _loose_hunks(before, file.source)
        if hunks == file.hunks:
            return
        for line, old in enumerate(carry_over(range(len(before.lines)), hunks, None)):
            if old is not None:
                yield line, (before.path, old)
            elif not file.source.keys[line] and line not in file.moved_from:
                yield line, None

    def _moved_twice(self, file: FileChange) -> Iterator[tuple[int, OldLine]]:
        """Find code that moved to two places, of which `moved_from` has only the first."""
        keys = file.source.keys

        def is_move(match: BlockMatch) -> bool:
            return is_substantial(keys[match.lines.start : match.lines.stop])

        for run in consecutive_ranges(file.added):
            for lines, block, offset in self._moved_out.take(keys, run, is_move):
                yield from ((line, (block.path, old)) for old, line in enumerate(lines, block.start + offset))

    def _split_from(self, file: FileChange) -> Source | None:
        """Return the file that most of a new file's lines moved from."""
        sources = Counter(path for path, _ in file.moved_from.values())
        return next((self._before[path] for path, count in sources.most_common(1) if count >= len(file.added)), None)
