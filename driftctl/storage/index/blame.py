"""The index tables that record each line's origin, the lines that were removed, and what each step changed."""

import json
import marshal
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import starmap

from driftctl.model.changes import LineDelta
from driftctl.model.goal import FileWork, StepWork
from driftctl.model.line_origins import Block, LineOrigin
from driftctl.model.steps import Step
from driftctl.storage.database import Database
from driftctl.storage.index.packed_origins import OriginPacker, unpack_origins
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
_CACHED_FILES = 200


class BlameTable:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._written: dict[str, OriginPacker] = {}
        """The latest rows of `origins`. One counts only while the table has the same bytes."""

    def origins(self, path: str, blob: str) -> list[LineOrigin] | None:
        """Return the origin of each line, if this is the version of the file that was last analyzed."""
        packed = self._db.value("SELECT lines FROM origins WHERE path = ? AND blob = ?", encode(path), blob)
        if (written := self._written.get(path)) and written.content == packed:
            return list(written.origins)
        return unpack_origins(packed) if packed else None

    def blob(self, path: str) -> str | None:
        blob: str | None = self._db.value("SELECT blob FROM origins WHERE path = ?", encode(path))
        return blob

    def put(self, path: str, blob: str, origins: Sequence[LineOrigin]) -> None:
        earlier = self._written.pop(path, None)  # It is not put back if the time limit interrupts it.
        packer = earlier if earlier and not earlier.is_wasteful else OriginPacker()
        self._db.run("INSERT OR REPLACE INTO origins VALUES (?, ?, ?)", encode(path), blob, packer.pack(origins))
        self._written[path] = packer
        if len(self._written) > _CACHED_FILES:
            del self._written[next(iter(self._written))]

    def forget(self, path: str) -> None:
        self._db.run("DELETE FROM origins WHERE path = ?", encode(path))

    def add_removed_blocks(self, blocks: Sequence[tuple[Block, Iterable[int]]]) -> None:
        """Store lines that a step removed. Each block comes with the hashes by which it is found."""
        rows, lines = [], []
        first = (self._db.value("SELECT max(id) FROM removed_blocks") or 0) + 1 if blocks else 0
        for number, (block, keys) in enumerate(blocks, first):
            content = array("q", block.hashes), OriginPacker().pack(block.origins)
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
        return Block(step, path, array("q", hashes).tolist(), unpack_origins(origins), is_loss=is_loss)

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
