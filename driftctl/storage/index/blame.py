"""The index tables that record each line's origin, the lines that were removed, and what each step changed."""

import json
import marshal
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import repeat, starmap

from driftctl.model.changes import LineDelta
from driftctl.model.goal import FileWork, StepWork
from driftctl.model.line_origins import Block, Credit, LineOrigin
from driftctl.model.steps import Step
from driftctl.storage.database import Database
from driftctl.storage.index.steps import CAUSES
from driftctl.system.paths import decode, encode

SCHEMA = """
CREATE TABLE origins (path PATH_BLOB PRIMARY KEY, blob TEXT, lines BLOB);
CREATE TABLE removed_blocks (
    id INTEGER PRIMARY KEY, step INTEGER, path PATH_BLOB, is_loss INTEGER, hashes BLOB, origins BLOB
);
CREATE TABLE removed_lines (
    hash INTEGER, path_key INTEGER, step INTEGER, block INTEGER, PRIMARY KEY (hash, path_key)
) WITHOUT ROWID;
CREATE TABLE traffic (step INTEGER, path PATH_BLOB, arrived BLOB, departed BLOB);
CREATE TABLE work (
    step INTEGER PRIMARY KEY, session INTEGER, cause TEXT, added INTEGER, alive INTEGER, last_loss INTEGER
);
CREATE INDEX work_by_session ON work (session);
CREATE TABLE work_files (step INTEGER PRIMARY KEY, files BLOB)
"""
_NO_REFS = 2
"""The version of `marshal` that does not look for repeated objects, and so gives equal values equal bytes."""
_NEW = -1
_CACHED_FILES = 200
_CACHED_ORIGINS = 1 << 12


class _Packer:
    """Writes each distinct origin once, and then its number for each line. A file's next version keeps the numbers."""

    def __init__(self) -> None:
        self.content = b""
        self.origins: Sequence[LineOrigin] = ()
        self._rows: list[bytes] = []
        self._numbers: dict[int, int] = {}
        """By `id`, because hashing every line's origin would be slow."""
        self._numbered: list[LineOrigin] = []
        """Keeps the ids from being reused."""
        self._first_count = 0

    @property
    def is_wasteful(self) -> bool:
        """Whether many rows may belong to no line any longer."""
        return len(self._rows) > 2 * self._first_count

    def pack(self, origins: Sequence[LineOrigin]) -> bytes:
        lines, line = list(map(self._numbers.get, map(id, origins), repeat(_NEW))), -1
        for _ in range(lines.count(_NEW)):
            origin = origins[line := lines.index(_NEW, line + 1)]
            lines[line] = self._numbers.setdefault(id(origin), len(self._rows))
            if lines[line] == len(self._rows):
                self._numbered.append(origin)
                self._rows.append(marshal.dumps((origin.step, origin.by_git, *map(tuple, origin.credits)), _NO_REFS))
        self._first_count = self._first_count or len(self._rows)
        self.origins, self.content = tuple(origins), marshal.dumps((self._rows, array("i", lines)), _NO_REFS)
        return self.content


class BlameTable:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._written: dict[str, _Packer] = {}
        """The latest rows of `origins`. One counts only while the table has the same bytes."""

    def origins(self, path: str, blob: str) -> list[LineOrigin] | None:
        """Return the origin of each line, if this is the version of the file that was last analyzed."""
        packed = self._db.value("SELECT lines FROM origins WHERE path = ? AND blob = ?", encode(path), blob)
        if (written := self._written.get(path)) and written.content == packed:
            return list(written.origins)
        return _unpack(packed) if packed else None

    def blob(self, path: str) -> str | None:
        blob: str | None = self._db.value("SELECT blob FROM origins WHERE path = ?", encode(path))
        return blob

    def put(self, path: str, blob: str, origins: Sequence[LineOrigin]) -> None:
        packer = self._written.pop(path, None)
        packer = self._written[path] = packer if packer and not packer.is_wasteful else _Packer()
        self._db.run("INSERT OR REPLACE INTO origins VALUES (?, ?, ?)", encode(path), blob, packer.pack(origins))
        if len(self._written) > _CACHED_FILES:
            del self._written[next(iter(self._written))]

    def forget(self, path: str) -> None:
        self._db.run("DELETE FROM origins WHERE path = ?", encode(path))

    def add_removed_blocks(self, blocks: Sequence[tuple[Block, Iterable[int]]]) -> None:
        """Store lines that a step removed. Each block comes with the hashes by which it is found."""
        rows, lines = [], []
        first = (self._db.value("SELECT max(id) FROM removed_blocks") or 0) + 1 if blocks else 0
        for number, (block, keys) in enumerate(blocks, first):
            content = array("q", block.hashes), _Packer().pack(block.origins)
            rows.append((number, block.step, encode(block.path), block.is_loss, *content))
            path_key = _path_key(block.path)
            lines += [(key, path_key, block.step, number) for key in keys]
        self._db.insert("INSERT INTO removed_blocks", rows)
        self._db.insert("INSERT OR REPLACE INTO removed_lines", sorted(lines))

    def removed_blocks(self, keys: Iterable[int], path: str, since: int) -> list[int]:
        """Return the ids of the latest blocks with these lines: from `path`, or from any file from step `since` on."""
        sql = "SELECT DISTINCT block FROM json_each(?) CROSS JOIN removed_lines ON hash = value "
        return self._db.column(sql + "WHERE step >= ? OR path_key = ?", json.dumps(list(keys)), since, _path_key(path))

    def removed_block(self, block_id: int) -> Block:
        step, path, is_loss, hashes, origins = self._db.row("SELECT * FROM removed_blocks WHERE id = ?", block_id)[1:]
        return Block(step, path, array("q", hashes).tolist(), _unpack(origins), is_loss=is_loss)

    def update_removed_block(self, block_id: int, block: Block) -> None:
        self._db.run("UPDATE removed_blocks SET hashes = ? WHERE id = ?", array("q", block.hashes), block_id)

    def add_line_deltas(self, deltas: Iterable[LineDelta], forget_before: int) -> None:
        self._db.run("DELETE FROM traffic WHERE step < ?", forget_before)
        rows = ((it.step, encode(it.path), array("q", it.added), array("q", it.removed)) for it in deltas)
        self._db.many("INSERT INTO traffic VALUES (?, ?, ?, ?)", rows)

    def rename_line_deltas(self, renames: Iterable[tuple[str, str]]) -> None:
        """Follow renamed files, so that a rename does not look like lines moving to another file."""
        rows = ((encode(new), encode(old)) for old, new in renames)
        self._db.many("UPDATE traffic SET path = ? WHERE path = ?", rows)

    def line_deltas(self, first: int, last: int) -> list[LineDelta]:
        sql = "SELECT step, +path, arrived, departed FROM traffic WHERE step BETWEEN ? AND ? ORDER BY rowid"
        rows = self._db.rows(sql, first, last)
        return list(starmap(_line_delta, rows))

    def add_work(self, step: Step, files: Sequence[FileWork]) -> None:
        self._db.run("INSERT INTO work VALUES (?, ?, ?, 0, 0, NULL)", step.number, step.session, step.cause.value)
        self._db.run("INSERT INTO work_files VALUES (?, ?)", step.number, marshal.dumps(list(map(tuple, files))))

    def adjust_line_counts(self, step: int, added: Counter[int], alive: Counter[int]) -> None:
        """Apply the changes that `step` made to the line counts of steps. Both mappings are keyed by step."""
        sql = (
            "UPDATE work SET added = max(added + ?1, alive + ?2), alive = alive + ?2, "
            "last_loss = coalesce(?3, last_loss) WHERE step = ?4"
        )
        changed = (it for it in {*added, *alive} if added[it] or alive[it])
        self._db.many(sql, ((added[it], alive[it], step if alive[it] < added[it] else None, it) for it in changed))

    def lines_added_in_session(self, session: int, before: int) -> dict[int, int]:
        return dict(self._db.rows("SELECT step, added FROM work WHERE session = ? AND step < ?", session, before))

    def work(self, steps: Iterable[int]) -> list[StepWork]:
        rows = self._db.rows(
            "SELECT step, session, cause, files, added, alive, last_loss FROM work JOIN work_files USING (step) "
            "WHERE step IN (SELECT value FROM json_each(?)) ORDER BY step",
            json.dumps(list(steps)),
        )
        return [
            StepWork(
                step, session, CAUSES[cause], [*map(FileWork._make, marshal.loads(files))], added, alive, last_loss
            )
            for step, session, cause, files, added, alive, last_loss in rows
        ]


@lru_cache(maxsize=256)
def _line_delta(step: int, path: bytes, added: bytes, removed: bytes) -> LineDelta:
    """Each step reads the deltas of the last few."""
    return LineDelta(step, decode(path), frozenset(array("q", added)), frozenset(array("q", removed)))


def _path_key(path: str) -> int:
    return zlib.crc32(encode(path))


def _unpack(packed: bytes) -> list[LineOrigin]:
    rows, lines = marshal.loads(packed)
    return list(map(list(map(_parse_origin, rows)).__getitem__, array("i", lines)))


@lru_cache(maxsize=_CACHED_ORIGINS)
def _parse_origin(row: bytes) -> LineOrigin:
    step, by_git, *credits = marshal.loads(row)
    return LineOrigin(step, by_git, tuple(map(Credit._make, credits)))
