"""The shadow repository: one commit for each step, on one branch."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pygit2
from pygit2.enums import ConfigLevel, DiffFind, DiffOption, ObjectType, Option, RepositoryOpenFlag

from driftctl.model.errors import DriftError
from driftctl.model.paths import decode, encode
from driftctl.model.steps import Change, Entry, Step
from driftctl.snapshots import durable
from driftctl.snapshots.message import format_step, parse_step

_BRANCH = "refs/heads/steps"
_FOLDER = 0o40000
_CONFIG = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = true\n[gc]\n\tauto = 0\n"


def create(path: Path) -> None:
    """An empty bare repository, whole or absent, that owes nothing to the user's templates or configuration."""
    draft = path.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    for folder in ("objects/pack", "objects/info", "refs/heads"):
        (draft / folder).mkdir(parents=True)
    durable.replace_file(draft / "config", _CONFIG.encode())
    durable.replace_file(draft / "HEAD", f"ref: {_BRANCH}\n".encode())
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
        try:
            self._repo = pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)
        except pygit2.GitError as error:
            raise DriftError(f"The store's repository cannot be opened: {error}") from error

    def tip(self) -> str | None:
        reference = self._repo.references.get(_BRANCH)
        return str(reference.target) if reference else None

    def read(self, blob: str) -> bytes:
        return self._object(blob).peel(pygit2.Blob).data

    def size(self, blob: str) -> int:
        try:
            return self._repo.odb.read_header(blob)[1]
        except (KeyError, OSError, pygit2.GitError) as error:
            raise self._damaged(blob) from error

    def step(self, commit: str) -> Step:
        return parse_step(self._object(commit).peel(pygit2.Commit).message)

    def steps_after(self, known: str | None) -> list[tuple[str, Step]]:
        """Commits with their steps, oldest first. All of them, if the known commit is not on the branch."""
        found = []
        at = self.tip()
        while at and at != known:
            commit = self._object(at).peel(pygit2.Commit)
            found.append((at, parse_step(commit.message)))
            at = str(commit.parent_ids[0]) if commit.parent_ids else None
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
        found = []
        for delta in self._diff(before, after, DiffOption.INCLUDE_TYPECHANGE).deltas:
            old, new = (Entry(str(it.id), int(it.mode)) if it.mode else None for it in (delta.old_file, delta.new_file))
            path = decode(delta.new_file.raw_path)
            found.append(Change(path, path, old, new))
        return found

    def patches(self, before: str | None, after: str, changes: Sequence[Change]) -> Iterator[bytes]:
        """What `git apply` takes, for some of the changes between two trees."""
        paths = {path for change in changes for path in (change.old_path, change.path)}
        diff = self._diff(before, after, DiffOption.SHOW_BINARY | DiffOption.INDENT_HEURISTIC)
        # libgit2 pairs renames over the whole diff, so it may only when the whole diff is wanted.
        if any(it.path != it.old_path for it in changes) and all(
            decode(it.new_file.raw_path) in paths for it in diff.deltas
        ):
            diff.find_similar(DiffFind.FIND_RENAMES)
        for position, delta in enumerate(diff.deltas):
            if decode(delta.new_file.raw_path) in paths and (patch := diff[position]):
                yield patch.data

    def write_blob(self, content: bytes) -> str:
        return self._write(ObjectType.BLOB, content)

    def write_tree(self, base: str | None, edits: Mapping[str, Entry | None]) -> str:
        """The base with the edits made. Only the folders above them are written again."""
        raw = {encode(path): entry for path, entry in edits.items()}
        return self._edit_folder(base, raw) or self._write(ObjectType.TREE, b"")

    def write_commit(self, parent: str | None, tree: str, step: Step) -> str:
        signature = f"driftctl <driftctl@localhost> {max(0, int(step.time))} +0000"
        parents = f"parent {parent}\n" if parent else ""
        text = f"tree {tree}\n{parents}author {signature}\ncommitter {signature}\n\n{format_step(step)}"
        return self._write(ObjectType.COMMIT, text.encode())

    def publish(self, commit: str) -> None:
        """Sync the new objects, then move the branch. That move is the commit point."""
        durable.sync_files(self._unsynced, self.path / "objects")
        self._unsynced.clear()
        branch = self.path / _BRANCH
        branch.parent.mkdir(exist_ok=True)
        for leftover in branch.parent.glob("*.lock"):
            leftover.unlink()
        durable.replace_file(branch, f"{commit}\n".encode())

    def _write(self, kind: ObjectType, content: bytes) -> str:
        try:
            name = str(self._repo.odb.write(kind, content))
            loose = f"{self.path}/objects/{name[:2]}/{name[2:]}"
            if os.path.exists(loose):
                # A power cut can leave an empty object, which libgit2 would take for the real one.
                if not os.path.getsize(loose):
                    os.unlink(loose)
                    self._repo.odb.write(kind, content)
                self._unsynced.add(loose)
        except (OSError, pygit2.GitError) as error:
            raise DriftError(f"Cannot write to the store: {error}\nNo step was recorded. Is the disk full?") from error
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

    def _diff(self, before: str | None, after: str, flags: DiffOption) -> pygit2.Diff:
        new = self._tree(after)
        return self._tree(before).diff_to_tree(new, flags) if before else new.diff_to_tree(flags=flags, swap=True)

    def _find(self, treeish: str, path: str) -> Entry | None:
        entry: Entry | None = Entry(treeish, _FOLDER)
        for name in encode(path).split(b"/") if path else ():
            entry = self._entries(entry.blob).get(name) if entry and entry.mode == _FOLDER else None
        return entry

    def _entries(self, treeish: str) -> dict[bytes, Entry]:
        return {item.raw_name or b"": Entry(str(item.id), int(item.filemode)) for item in self._tree(treeish)}

    def _tree(self, treeish: str) -> pygit2.Tree:
        found = self._object(treeish)
        return (self._object(str(found.tree_id)) if isinstance(found, pygit2.Commit) else found).peel(pygit2.Tree)

    def _object(self, name: str) -> pygit2.Object:
        try:
            return self._repo[name]
        except (KeyError, OSError, pygit2.GitError) as error:
            raise self._damaged(name) from error

    def _damaged(self, name: str) -> DriftError:
        return DriftError(f"Object {name[:12]} in the store is damaged or missing.\nSee `git -C {self.path} fsck`.")
