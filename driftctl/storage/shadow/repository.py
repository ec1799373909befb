"""The shadow repository: one commit for each step, on one branch."""

import os
import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pygit2
from pygit2.enums import ConfigLevel, ObjectType, Option, RepositoryOpenFlag

from driftctl.model.steps import Change, Entry, Step
from driftctl.storage.shadow.commit_message import format_step, parse_step
from driftctl.storage.shadow.pack_writer import PackWriter
from driftctl.storage.shadow.raw_objects import BRANCH, COMMIT, OBJECT_ID, READ_ERRORS, TREE_ROW, Object
from driftctl.system import atomic_write
from driftctl.system.errors import DriftError
from driftctl.system.paths import decode, encode

_MIN_PACK_OBJECTS = 100
_CACHED_OBJECTS = 64
_TREE_MODE = 0o40000
_CONFIG = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = true\n[gc]\n\tauto = 0\n"

_Row = tuple[bytes, bytes, bytes]
"""The mode, the name and the binary id of a tree's entry."""
_EditedTrees = dict[tuple[str | None, bytes], str | None]
"""The result of editing a tree, by its id and its folder."""


def create(path: Path) -> None:
    """Create an empty bare repository atomically, without the user's git templates or configuration."""
    temp_dir = path.with_suffix(".new")
    shutil.rmtree(temp_dir, ignore_errors=True)
    for folder in ("objects/pack", "objects/info", "refs/heads"):
        (temp_dir / folder).mkdir(parents=True)
    atomic_write.write_atomic(temp_dir / "config", _CONFIG.encode())
    atomic_write.write_atomic(temp_dir / "HEAD", f"ref: {BRANCH}\n".encode())
    temp_dir.rename(path)


def skip_hash_checks() -> None:
    """Read objects a third faster, trusting zlib's checksum. It holds for the whole process, which must only read."""
    pygit2.option(Option.ENABLE_STRICT_HASH_VERIFICATION, False)


class Shadow:
    """A caller that writes must hold the store's lock, or check under it that `gc` has not deleted what it wrote."""

    def __init__(self, path: Path) -> None:
        # A mistake in the user's git configuration must not keep the store from opening.
        for level in (ConfigLevel.SYSTEM, ConfigLevel.XDG, ConfigLevel.GLOBAL):
            pygit2.option(Option.SET_SEARCH_PATH, level, "")
        # A cached object would count as stored after its file was deleted, and would not be written again.
        pygit2.option(Option.ENABLE_CACHING, False)
        self.path = path
        self._unsynced: set[str] = set()
        self._pack: PackWriter | None = None
        self._was_empty = False
        """Whether there was no object when the pack was begun. Looking for each is slow if it is not there."""
        self._written: dict[str, tuple[int, bytes]] = {}
        """The latest trees and commits, which are read again to index their step, and to write the next."""
        try:
            self._repo = pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)
        except pygit2.GitError as error:
            raise DriftError(f"The store's repository cannot be opened: {error}") from error

    def tip(self) -> str | None:
        with suppress(OSError), open(f"{self.path}/{BRANCH}", "rb", buffering=0) as file:
            if OBJECT_ID.fullmatch(commit := decode(file.read()).removesuffix("\n")):
                return commit
        try:
            reference = self._repo.references.get(BRANCH)
        except (ValueError, pygit2.GitError) as error:
            raise self._damage_error(BRANCH) from error
        return str(reference.target) if reference else None

    def read(self, blob: str) -> bytes:
        return self._read_object(blob)[1]

    def size(self, blob: str) -> int:
        try:
            return self._repo.odb.read_header(blob)[1]
        except READ_ERRORS as error:
            raise self._damage_error(blob) from error

    def step(self, commit: str) -> Step:
        return parse_step(self._commit(commit)["message"])

    def tree(self, commit: str) -> str:
        return self._commit(commit)["tree"]

    def steps_after(self, known: str | None) -> list[tuple[str, Step]]:
        """Return the commits after `known` with their steps, oldest first; all of them if it is not on the branch."""
        steps = []
        name = self.tip()
        while name and name != known:
            commit = self._commit(name)
            steps.append((name, parse_step(commit["message"])))
            name = commit["parent"]
        return steps[::-1]

    def files(self, treeish: str) -> dict[str, Entry]:
        return {change.path: change.after for change in self.changes(None, treeish) if change.after}

    def entry(self, treeish: str, path: str) -> Entry | None:
        found = self._find(treeish, path)
        return found if found and found.mode != _TREE_MODE else None

    def top_level_names(self, treeish: str) -> list[str]:
        return list(map(decode, _entries(self._rows(treeish))))

    def has_path(self, treeish: str, path: str) -> bool:
        """Return whether the tree has a file or a folder at the path."""
        return self._find(treeish, path) is not None

    def changes(self, before: str | None, after: str) -> list[Change]:
        """Return the changes in path order. A rename is a deletion and an addition."""
        return sorted(self._diff_trees(before, after, ""), key=lambda change: encode(change.path))

    @contextmanager
    def writing(self, count: int) -> Iterator[None]:
        """Collect the block's writes in one pack, if `count` objects are enough to make that faster."""
        if count < _MIN_PACK_OBJECTS or self._pack:
            yield
            return
        try:
            self._was_empty = not any((self.path / "objects").glob("*/*"))
            with closing(PackWriter(self.path / "objects/pack")) as self._pack:
                yield
                self._pack.finish()
        except OSError as error:
            raise _write_error(error) from error
        finally:
            self._pack = None

    def write_blob(self, content: bytes) -> str:
        return self._write(ObjectType.BLOB, content)

    def has(self, name: str) -> bool:
        return name in self._repo.odb

    def write_tree(self, base: str | None, edits: Mapping[str, Entry | None]) -> str:
        """Write `base` with the edits applied. Only the folders above an edit are written again."""
        return self.write_trees([base], edits)[0]

    def write_trees(self, bases: Sequence[str | None], edits: Mapping[str, Entry | None]) -> list[str]:
        """Apply the same edits to several trees. A folder that they share is edited once."""
        raw, done = {encode(path): entry for path, entry in edits.items()}, _EditedTrees()
        with self.writing(len({path.rpartition(b"/")[0] for path in raw})):
            return [self._edit_tree(it, raw, b"", done) or self._write(ObjectType.TREE, b"") for it in bases]

    def write_commit(self, parent: str | None, tree: str, step: Step) -> str:
        signature = f"driftctl <driftctl@localhost> {max(0, int(step.time))} +0000"
        parents = f"parent {parent}\n" if parent else ""
        text = f"tree {tree}\n{parents}author {signature}\ncommitter {signature}\n\n{format_step(step)}"
        return self._write(ObjectType.COMMIT, text.encode())

    def publish(self, commit: str) -> None:
        """Sync the new objects, then move the branch. The step exists once the branch has moved."""
        # Objects written before the lock was last taken may have been packed and deleted since.
        objects, branch = list(filter(os.path.exists, self._unsynced)), self.path / BRANCH
        branch.parent.mkdir(exist_ok=True)
        for leftover in branch.parent.glob("*.lock"):
            leftover.unlink()
        atomic_write.write_after(objects, self.path / "objects", branch, f"{commit}\n".encode())
        self._unsynced.clear()

    def _write(self, kind: ObjectType, content: bytes) -> str:
        new = Object(kind.name.lower(), content)
        name = new.name
        loose = f"{self.path}/objects/{name[:2]}/{name[2:]}"
        if kind is not ObjectType.BLOB:
            self._written[name] = kind, content
            if len(self._written) > _CACHED_OBJECTS:
                del self._written[next(iter(self._written))]
        try:
            if self._pack and self._was_empty:
                if name not in self._pack:
                    self._pack.add(name, kind, content)
                return name
            # A power cut can truncate an object, and libgit2 does not write one whose file exists.
            if loose not in self._unsynced and os.path.exists(loose) and not _is_intact(loose, new):
                os.unlink(loose)
            if not self._pack:
                self._repo.odb.write(kind, content)
            elif name not in self._pack and name not in self._repo.odb:
                self._pack.add(name, kind, content)
                return name
            if os.path.exists(loose):
                self._unsynced.add(loose)
        except (OSError, pygit2.GitError) as error:
            raise _write_error(error) from error
        return name

    def _edit_tree(
        self, base: str | None, edits: Mapping[bytes, Entry | None], folder: bytes, done: _EditedTrees
    ) -> str | None:
        rows = {row[1]: row for row in self._rows(base)} if base else {}
        nested_edits: dict[bytes, dict[bytes, Entry | None]] = defaultdict(dict)
        for path, entry in edits.items():
            name, _, rest = path.partition(b"/")
            if rest:
                nested_edits[name][rest] = entry
        for name, inner in nested_edits.items():
            old = rows.get(name)
            key = old_tree, path = old[2].hex() if old and _is_tree(old) else None, b"%s/%s" % (folder, name)
            if key not in done:
                done[key] = self._edit_tree(old_tree, inner, path, done)
            if tree := done[key]:
                rows[name] = _row(name, Entry(tree, _TREE_MODE))
            elif old_tree:
                del rows[name]
        for name, entry in edits.items():
            if entry and b"/" not in name:
                rows[name] = _row(name, entry)
            elif name in rows and not _is_tree(rows[name]):
                del rows[name]
        if not rows:
            return None
        # pygit2's TreeBuilder takes only UTF-8 names, and its Index would load the whole project.
        order = sorted(rows.values(), key=lambda row: row[1] + b"/" if _is_tree(row) else row[1])
        return self._write(ObjectType.TREE, b"".join(map(b"%s %s\0%s".__mod__, order)))

    def _diff_trees(self, before: str | None, after: str | None, base: str) -> Iterator[Change]:
        old_rows, new_rows = (set(self._rows(side)) if side else set() for side in (before, after))
        old, new = _entries(old_rows - new_rows), _entries(new_rows - old_rows)
        for name in old.keys() | new.keys():
            path, sides = base + decode(name), (old.get(name), new.get(name))
            old_folder, new_folder = (it.blob if it and it.mode == _TREE_MODE else None for it in sides)
            old_file, new_file = (it if it and it.mode != _TREE_MODE else None for it in sides)
            if old_folder or new_folder:
                yield from self._diff_trees(old_folder, new_folder, f"{path}/")
            if old_file or new_file:
                yield Change(path, path, old_file, new_file)

    def _find(self, treeish: str, path: str) -> Entry | None:
        entry: Entry | None = Entry(treeish, _TREE_MODE)
        for name in encode(path).split(b"/") if path else ():
            rows = self._rows(entry.blob) if entry and entry.mode == _TREE_MODE else []
            entry = _entries(row for row in rows if row[1] == name).get(name)
        return entry

    def _rows(self, treeish: str) -> list[_Row]:
        kind, content = self._read_object(treeish)
        return TREE_ROW.findall(content if kind == ObjectType.TREE else self.read(self.tree(treeish)))

    def _commit(self, name: str) -> re.Match[str]:
        if not (commit := COMMIT.fullmatch(decode(self.read(name)))):
            raise self._damage_error(name)
        return commit

    def _read_object(self, name: str) -> tuple[int, bytes]:
        if written := self._written.get(name):
            return written
        if self._pack and name in self._pack:
            return self._pack.read(name)
        try:
            return self._repo.odb.read(name)
        except READ_ERRORS as error:
            raise self._damage_error(name) from error

    def _damage_error(self, name: str) -> DriftError:
        what = "The branch of steps" if name == BRANCH else f"Object {name[:12]}"
        return DriftError(f"{what} in the store is damaged or missing.\nRun `driftctl store repair`.")


def _row(name: bytes, entry: Entry) -> _Row:
    return b"%o" % entry.mode, name, bytes.fromhex(entry.blob)


def _is_tree(row: _Row) -> bool:
    return row[0] == b"40000"


def _entries(rows: Iterable[_Row]) -> dict[bytes, Entry]:
    return {name: Entry(blob.hex(), int(mode, 8)) for mode, name, blob in rows}


def _is_intact(loose_file: str, expected: Object) -> bool:
    with suppress(zlib.error), open(loose_file, "rb", buffering=0) as file:
        return zlib.decompress(file.read()) == expected.header + expected.content
    return False


def _write_error(error: Exception) -> DriftError:
    return DriftError(f"Cannot write to the store: {error}\nNo step was recorded. Is the disk full?")
