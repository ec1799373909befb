"""The shadow repository: one commit for each step, on one branch."""

import hashlib
import os
import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pygit2
from pygit2.enums import ConfigLevel, ObjectType, Option, RepositoryOpenFlag

from driftctl.model.steps import Change, Entry, Step
from driftctl.storage.shadow.commit_message import format_step, parse_step
from driftctl.system import atomic_write
from driftctl.system.errors import DriftError
from driftctl.system.paths import decode, encode

if TYPE_CHECKING:
    from driftctl.storage.shadow.pack_writer import PackWriter

_WORTH_A_PACK = 100
_BRANCH = "refs/heads/steps"
_FOLDER = 0o40000
_CONFIG = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = true\n[gc]\n\tauto = 0\n"
_NAME = re.compile(rb"[0-9a-f]{40}\n")
_TREE_ROW = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_COMMIT = re.compile(rb"tree (\w+)\n(?:parent (\w+)\n)?.*?\n\n(.*)", re.DOTALL)


class _Commit(NamedTuple):
    tree: str
    parent: str | None
    message: str


def create(path: Path) -> None:
    """An empty bare repository, whole or absent, that owes nothing to the user's templates or configuration."""
    draft = path.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    for folder in ("objects/pack", "objects/info", "refs/heads"):
        (draft / folder).mkdir(parents=True)
    atomic_write.write_atomic(draft / "config", _CONFIG.encode())
    atomic_write.write_atomic(draft / "HEAD", f"ref: {_BRANCH}\n".encode())
    draft.rename(path)


class Shadow:
    """Whoever writes must hold the store's lock."""

    def __init__(self, path: Path) -> None:
        # A mistake in the user's git configuration must not keep the store from opening.
        for level in (ConfigLevel.SYSTEM, ConfigLevel.XDG, ConfigLevel.GLOBAL):
            pygit2.option(Option.SET_SEARCH_PATH, level, "")
        pygit2.option(Option.SET_CACHE_MAX_SIZE, 32 << 20)
        self.path = path
        self._unsynced: set[str] = set()
        self._pack: PackWriter | None = None
        try:
            self._repo = pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)
        except pygit2.GitError as error:
            raise DriftError(f"The store's repository cannot be opened: {error}") from error

    def tip(self) -> str | None:
        with suppress(OSError), open(f"{self.path}/{_BRANCH}", "rb", buffering=0) as file:
            if _NAME.fullmatch(line := file.read()):
                return line[:-1].decode()
        try:
            reference = self._repo.references.get(_BRANCH)
        except (ValueError, pygit2.GitError) as error:
            raise self._damaged(_BRANCH) from error
        return str(reference.target) if reference else None

    def read(self, blob: str) -> bytes:
        return self._object(blob)[1]

    def size(self, blob: str) -> int:
        try:
            return self._repo.odb.read_header(blob)[1]
        except (KeyError, OSError, pygit2.GitError) as error:
            raise self._damaged(blob) from error

    def step(self, commit: str) -> Step:
        return parse_step(self._commit(commit).message)

    def tree(self, commit: str) -> str:
        return self._commit(commit).tree

    def steps_after(self, known: str | None) -> list[tuple[str, Step]]:
        """Commits with their steps, oldest first. All of them, if the known commit is not on the branch."""
        found = []
        at = self.tip()
        while at and at != known:
            commit = self._commit(at)
            found.append((at, parse_step(commit.message)))
            at = commit.parent
        return found[::-1]

    def files(self, treeish: str) -> dict[str, Entry]:
        return {change.path: change.after for change in self.changes(None, treeish) if change.after}

    def entry(self, treeish: str, path: str) -> Entry | None:
        found = self._find(treeish, path)
        return found if found and found.mode != _FOLDER else None

    def holds(self, treeish: str, path: str) -> bool:
        """As a file or as a folder."""
        return self._find(treeish, path) is not None

    def changes(self, before: str | None, after: str) -> list[Change]:
        """By path, with no renames paired."""
        return sorted(self._differences(before, after, ""), key=lambda change: encode(change.path))

    @contextmanager
    def writing(self, count: int) -> Iterator[None]:
        """Says how many objects are about to be written. Many go into one pack."""
        if count < _WORTH_A_PACK or self._pack:
            yield
            return
        from driftctl.storage.shadow.pack_writer import PackWriter

        try:
            with closing(PackWriter(self.path / "objects/pack")) as self._pack:
                yield
                self._pack.finish()
        except OSError as error:
            raise _unwritable(error) from error
        finally:
            self._pack = None

    def write_blob(self, content: bytes) -> str:
        return self._write(ObjectType.BLOB, content)

    def write_tree(self, base: str | None, edits: Mapping[str, Entry | None]) -> str:
        """The base with the edits made. Only the folders above them are written again."""
        raw = {encode(path): entry for path, entry in edits.items()}
        with self.writing(len({path.rpartition(b"/")[0] for path in raw})):
            return self._edit_folder(base, raw) or self._write(ObjectType.TREE, b"")

    def write_commit(self, parent: str | None, tree: str, step: Step) -> str:
        signature = f"driftctl <driftctl@localhost> {max(0, int(step.time))} +0000"
        parents = f"parent {parent}\n" if parent else ""
        text = f"tree {tree}\n{parents}author {signature}\ncommitter {signature}\n\n{format_step(step)}"
        return self._write(ObjectType.COMMIT, text.encode())

    def publish(self, commit: str) -> None:
        """Sync the new objects, then move the branch. That move is the commit point."""
        # Those from before this hold of the lock may have been packed and deleted since.
        atomic_write.sync_files(list(filter(os.path.exists, self._unsynced)), self.path / "objects")
        self._unsynced.clear()
        branch = self.path / _BRANCH
        branch.parent.mkdir(exist_ok=True)
        for leftover in branch.parent.glob("*.lock"):
            leftover.unlink()
        atomic_write.write_atomic(branch, f"{commit}\n".encode())

    def _write(self, kind: ObjectType, content: bytes) -> str:
        digest = hashlib.sha1(b"%s %d\0" % (kind.name.lower().encode(), len(content)), usedforsecurity=False)
        digest.update(content)
        loose = self._loose(name := digest.hexdigest())
        try:
            # A power cut can leave an object cut short, which libgit2 would take for the real one.
            if loose not in self._unsynced and os.path.exists(loose) and not self._inflated(name):
                os.unlink(loose)
            if not self._pack:
                self._repo.odb.write(kind, content)
            elif name not in self._pack and name not in self._repo.odb:
                self._pack.add(name, kind, content)
                return name
            if os.path.exists(loose):
                self._unsynced.add(loose)
        except (OSError, pygit2.GitError) as error:
            raise _unwritable(error) from error
        return name

    def _edit_folder(self, base: str | None, edits: Mapping[bytes, Entry | None]) -> str | None:
        entries = self._entries(base) if base else {}
        below: dict[bytes, dict[bytes, Entry | None]] = defaultdict(dict)
        for path, entry in edits.items():
            name, _, rest = path.partition(b"/")
            if rest:
                below[name][rest] = entry
        for name, inner in below.items():
            old = entries.get(name)
            if tree := self._edit_folder(old.blob if old and old.mode == _FOLDER else None, inner):
                entries[name] = Entry(tree, _FOLDER)
            elif old and old.mode == _FOLDER:
                del entries[name]
        for name, entry in edits.items():
            if entry and b"/" not in name:
                entries[name] = entry
            elif name in entries and entries[name].mode != _FOLDER:
                del entries[name]
        if not entries:
            return None
        # pygit2's TreeBuilder takes only UTF-8 names, and its Index would load the whole project.
        order = sorted(entries, key=lambda name: name + b"/" if entries[name].mode == _FOLDER else name)
        rows = (b"%o %s\0%s" % (entries[name].mode, name, bytes.fromhex(entries[name].blob)) for name in order)
        return self._write(ObjectType.TREE, b"".join(rows))

    def _differences(self, before: str | None, after: str | None, base: str) -> Iterator[Change]:
        old_rows, new_rows = (set(self._rows(side)) if side else set() for side in (before, after))
        old, new = (
            {name: Entry(blob.hex(), int(mode, 8)) for mode, name, blob in rows}
            for rows in (old_rows - new_rows, new_rows - old_rows)
        )
        for name in old.keys() | new.keys():
            path, sides = base + decode(name), (old.get(name), new.get(name))
            old_folder, new_folder = (it.blob if it and it.mode == _FOLDER else None for it in sides)
            old_file, new_file = (it if it and it.mode != _FOLDER else None for it in sides)
            if old_folder or new_folder:
                yield from self._differences(old_folder, new_folder, f"{path}/")
            if old_file or new_file:
                yield Change(path, path, old_file, new_file)

    def _find(self, treeish: str, path: str) -> Entry | None:
        entry: Entry | None = Entry(treeish, _FOLDER)
        for name in encode(path).split(b"/") if path else ():
            entry = self._entries(entry.blob).get(name) if entry and entry.mode == _FOLDER else None
        return entry

    def _entries(self, treeish: str) -> dict[bytes, Entry]:
        return {name: Entry(blob.hex(), int(mode, 8)) for mode, name, blob in self._rows(treeish)}

    def _rows(self, treeish: str) -> list[tuple[bytes, bytes, bytes]]:
        kind, content = self._object(treeish)
        return _TREE_ROW.findall(content if kind is ObjectType.TREE else self.read(self._commit(treeish).tree))

    def _commit(self, name: str) -> _Commit:
        if not (parts := _COMMIT.fullmatch(self.read(name))):
            raise self._damaged(name)
        return _Commit(parts[1].decode(), parts[2].decode() if parts[2] else None, parts[3].decode())

    def _object(self, name: str) -> tuple[ObjectType, bytes]:
        """libgit2 spins for ever on a loose object that is cut short, so it is asked only for packed ones."""
        if self._pack and name in self._pack:
            number, content = self._pack.read(name)
            return ObjectType(number), content
        try:
            found = self._inflated(name)
        except FileNotFoundError:
            try:
                kind, content = self._repo.odb.read(name)
            except (KeyError, OSError, pygit2.GitError) as error:
                raise self._damaged(name) from error
            return ObjectType(kind), content
        if not found:
            raise self._damaged(name)
        return found

    def _inflated(self, name: str) -> tuple[ObjectType, bytes] | None:
        """A loose object, or None if it is damaged."""
        with open(self._loose(name), "rb", buffering=0) as file:
            try:
                whole = zlib.decompress(file.read())
            except zlib.error:
                return None
        if hashlib.sha1(whole, usedforsecurity=False).hexdigest() != name:
            return None
        header, _, content = whole.partition(b"\0")
        return ObjectType[header.split()[0].decode().upper()], content

    def _loose(self, name: str) -> str:
        return f"{self.path}/objects/{name[:2]}/{name[2:]}"

    def _damaged(self, name: str) -> DriftError:
        what = "The branch of steps" if name == _BRANCH else f"Object {name[:12]}"
        return DriftError(f"{what} in the store is damaged or missing.\nRun `driftctl store repair`.")


def _unwritable(error: Exception) -> DriftError:
    return DriftError(f"Cannot write to the store: {error}\nNo step was recorded. Is the disk full?")
