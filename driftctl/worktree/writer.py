"""Changing the project's files. All edits are checked first, and a file without a backup is never overwritten."""

import os
import re
import secrets
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import xattr

from driftctl.config.exclusions import TEMPORARY_PREFIX
from driftctl.model.steps import LINK, Entry, State
from driftctl.system import atomic_write
from driftctl.system.errors import DriftError
from driftctl.system.paths import basename, decode, encode, folder_of, folders_above
from driftctl.worktree.scanner import read_file
from driftctl.worktree.spelling import Spelling, fold

_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_TEMP_NAME = re.compile(re.escape(TEMPORARY_PREFIX) + "[0-9a-f]{16}")


@dataclass(frozen=True)
class Edit:
    path: str
    entry: Entry | None
    """None removes the file."""
    permissions: int = 0


@dataclass
class Plan:
    edits: list[Edit] = field(default_factory=list)
    folder_permissions: dict[str, int] = field(default_factory=dict)
    """For the folders that may have to be created."""
    not_backed_up: list[str] = field(default_factory=list)
    """Files that are left alone, because their current content is not backed up."""
    narrowed: list[str] = field(default_factory=list)
    """Files that keep their current, stricter permissions."""
    unlinked: list[str] = field(default_factory=list)
    """Files that are replaced although they have other hard links."""


class Writer:
    """`backup` is the step that was recorded just before writing."""

    def __init__(self, root: Path, backup: State, read_blob: Callable[[str], bytes]) -> None:
        self._root = bytes(root)
        self._backup = backup
        self._read_blob = read_blob
        self._spelling = Spelling(root)
        self.done: list[Edit] = []
        self.made_folders: dict[str, int] = {}

    def plan(self, wanted: Mapping[str, Entry | None], source: State) -> Plan:
        """Return the edits that produce the wanted files, with the permissions that they have in `source`."""
        plan = Plan()
        removed = {path for path, entry in wanted.items() if entry is None and self._is_backed_up(path)}
        removed -= self._with_other_name(removed)
        plan.edits = [Edit(path, None) for path in sorted(removed)]
        for path, entry in sorted((path, entry) for path, entry in wanted.items() if entry):
            status = self._check_path(path, removed)
            bits = 0 if entry.mode == LINK else source.permissions_of(path)
            if status and not self._is_backed_up(path):
                if not self._has_content(self._absolute(path), status, entry):
                    plan.not_backed_up.append(path)
                continue
            if status and stat.S_ISREG(status.st_mode) and (narrow := _narrow_mode(bits, status.st_mode)) != bits:
                plan.narrowed.append(path)
                bits = narrow
            if not status or self._backup.files[path] != entry or (bits and status.st_mode & 0o777 != bits):
                plan.edits.append(Edit(path, entry, bits))
                plan.unlinked += [path] if status and status.st_nlink > 1 else []
                plan.folder_permissions.update((it, source.permissions_of(f"{it}/")) for it in folders_above(path))
        for edit in plan.edits:
            self._check_writable(edit)
        return plan

    def write(self, plan: Plan) -> None:
        """Apply the plan. All content goes to temporary files first, so a full disk or a bad blob changes nothing."""
        staged: dict[str, tuple[str, bytes]] = {}
        self._remove_leftovers({"", *(folder for edit in plan.edits for folder in folders_above(edit.path))})
        try:
            removed = {self._backup.files[edit.path].blob: edit.path for edit in plan.edits if not edit.entry}
            for edit in plan.edits:
                if edit.entry:
                    name = encode(TEMPORARY_PREFIX + secrets.token_hex(8))
                    staged[edit.path] = (self._nearest_folder(edit.path), name)
                    replaced = edit.path if self._lstat(edit.path) else removed.get(edit.entry.blob, edit.path)
                    self._stage(edit, edit.entry, replaced, *staged[edit.path])
            files = [staged[edit.path] for edit in plan.edits if edit.entry and edit.entry.mode != LINK]
            paths = [os.fsdecode(self._absolute(folder) + b"/" + name) for folder, name in files]
            atomic_write.sync_files(paths, Path(os.fsdecode(self._root)))
            for edit in plan.edits:
                self._apply(edit, staged.get(edit.path), plan.folder_permissions)
                self.done.append(edit)
        finally:
            for folder, name in staged.values():
                with suppress(OSError), self._open_folder(folder) as descriptor:
                    os.unlink(name, dir_fd=descriptor)
        self._remove_empty_folders([edit.path for edit in plan.edits if not edit.entry])
        self._respell_folders(plan)

    def _respell_folders(self, plan: Plan) -> None:
        """Give a folder the spelling of the files written to it, unless a stored file that stays needs the old one."""
        folders = {folder for edit in plan.edits if edit.entry for folder in folders_above(edit.path)}
        staying = self._backup.files.keys() - {edit.path for edit in plan.edits}
        spelling = Spelling(Path(os.fsdecode(self._root)))
        for folder in sorted(folders):
            if (old := spelling.real(folder)) != folder and not any(it.startswith(f"{old}/") for it in staying):
                with suppress(OSError), self._open_folder(folder_of(folder)) as parent:
                    os.rename(encode(basename(old)), encode(basename(folder)), src_dir_fd=parent, dst_dir_fd=parent)

    def _with_other_name(self, removed: set[str]) -> set[str]:
        """Return the paths that open the same file as a path that stays, on a disk that ignores case."""
        keys = set(map(fold, removed))
        similar = (path for path in self._backup.files.keys() - removed if fold(path) in keys) if keys else ()
        staying = set(map(self._spelling.real, similar))
        return {path for path in removed if staying and self._spelling.real(path) in staying}

    def _is_backed_up(self, path: str) -> bool:
        return path in self._backup.files and path not in self._backup.skipped

    def _absolute(self, path: str) -> bytes:
        return self._root + b"/" + encode(path)

    def _lstat(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(self._absolute(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _check_path(self, path: str, removed: set[str]) -> os.stat_result | None:
        """Return the status of the file at the path after the removals. Raise if anything else is in the way."""
        for folder in reversed(list(folders_above(path))):
            status = self._lstat(folder)
            if not status or not stat.S_ISDIR(status.st_mode):
                self._check_blockers(path, [self._spelling.real(folder)] if status else [], removed)
                return None
        status = self._lstat(path)
        if status and stat.S_ISDIR(status.st_mode):
            self._check_blockers(path, sorted(self._files_below(self._spelling.real(path))), removed)
            return None
        # On a disk that ignores case, the path may open a file that is backed up under another spelling.
        if status and path not in self._backup.files and (other := self._spelling.real(path)) in self._backup.files:
            self._check_blockers(path, [other], removed)
            return None
        return status

    def _files_below(self, folder: str) -> Iterator[str]:
        for item in list(os.scandir(self._absolute(folder))):
            path = f"{folder}/{decode(item.name)}"
            yield from self._files_below(path) if item.is_dir(follow_symlinks=False) else [path]

    def _check_blockers(self, path: str, blockers: Sequence[str], removed: set[str]) -> None:
        for blocker in blockers:
            if not self._is_backed_up(blocker):
                raise DriftError(
                    f"{blocker} is in the way of {path}, and the store does not hold it.\n"
                    "Nothing was changed. Move it away, and try again."
                )
        for blocker in blockers:
            if blocker not in removed:
                raise DriftError(
                    f"{blocker} is in the way of {path}.\n"
                    "Nothing was changed. Move it away, or restore it too with --delete, which backs it up first."
                )

    def _check_writable(self, edit: Edit) -> None:
        folder = self._nearest_folder(edit.path)
        targets = [folder]
        if folder == folder_of(edit.path) and (status := self._lstat(edit.path)) and stat.S_ISREG(status.st_mode):
            targets.append(edit.path)
        for target in targets:
            if not os.access(self._absolute(target), os.W_OK):
                raise DriftError(
                    f"{target or 'The root'} is not writable, so {edit.path} cannot be changed.\n"
                    "Nothing was changed. Make it writable, and try again."
                )

    def _nearest_folder(self, path: str) -> str:
        """Return the deepest existing folder above the path that is not behind a link."""
        nearest = ""
        for folder in reversed(list(folders_above(path))):
            if not (status := self._lstat(folder)) or not stat.S_ISDIR(status.st_mode):
                break
            nearest = folder
        return nearest

    @contextmanager
    def _open_folder(self, folder: str, create: Mapping[str, int] | None = None) -> Iterator[int]:
        """Open a folder without following any link, even a new one. `create` gives the modes of folders to create."""
        descriptor = os.open(self._root, _OPEN_FOLDER)
        try:
            for part in reversed(list(folders_above(f"{folder}/"))):
                name, created = encode(basename(part)), False
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, 0o700, dir_fd=descriptor)
                        created = True
                parent, descriptor = descriptor, os.open(name, _OPEN_FOLDER | os.O_NOFOLLOW, dir_fd=descriptor)
                os.close(parent)
                if create and created:
                    self.made_folders[part] = create[part] | 0o700
                    os.fchmod(descriptor, self.made_folders[part])
            yield descriptor
        finally:
            os.close(descriptor)

    def _stage(self, edit: Edit, entry: Entry, replaced: str, folder: str, name: bytes) -> None:
        """Write a temporary file, with the owner and extended attributes of the file that it replaces."""
        content = self._read_blob(entry.blob)
        with self._open_folder(folder) as descriptor:
            if entry.mode == LINK:
                os.symlink(content, name, dir_fd=descriptor)
                return
            with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=descriptor), "wb") as file:
                file.write(content)
                file.flush()
                owner = self._lstat(replaced) or os.fstat(descriptor)
                with suppress(OSError):
                    os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
                _copy_attributes(self._absolute(replaced), file.fileno())
                os.fchmod(file.fileno(), edit.permissions)

    def _apply(self, edit: Edit, staged: tuple[str, bytes] | None, folder_permissions: Mapping[str, int]) -> None:
        name = encode(basename(edit.path))
        with self._open_folder(folder_of(edit.path), folder_permissions if staged else None) as descriptor:
            with suppress(FileNotFoundError):
                status = os.lstat(name, dir_fd=descriptor)
                if stat.S_ISDIR(status.st_mode):
                    for folder, _, _ in os.walk(self._absolute(edit.path), topdown=False):
                        os.rmdir(folder)
                elif not self._has_content(name, status, self._backup.files.get(edit.path), descriptor):
                    raise DriftError(f"{edit.path} changed after it was backed up, so it was left as it is.")
                elif not staged:
                    os.unlink(name, dir_fd=descriptor)
            if staged:
                with self._open_folder(staged[0]) as origin:
                    os.replace(staged[1], name, src_dir_fd=origin, dst_dir_fd=descriptor)

    def _has_content(self, name: bytes, status: os.stat_result, entry: Entry | None, folder: int | None = None) -> bool:
        if not entry or stat.S_IFMT(status.st_mode) != stat.S_IFMT(entry.mode):
            return False
        expected = self._read_blob(entry.blob)
        try:
            return status.st_size == len(expected) and read_file(name, status, len(expected), folder) == expected
        except PermissionError:
            return False

    def _remove_leftovers(self, folders: set[str]) -> None:
        """Remove the temporary files of a restore that was killed."""
        for folder in folders:
            with suppress(OSError), self._open_folder(folder) as descriptor:
                for name in filter(_TEMP_NAME.fullmatch, os.listdir(descriptor)):
                    os.unlink(name, dir_fd=descriptor)

    def _remove_empty_folders(self, paths: Sequence[str]) -> None:
        cwd = None
        with suppress(FileNotFoundError):
            cwd = os.getcwdb()
        for folder in sorted({folder for path in paths for folder in folders_above(path)}, reverse=True):
            if self._absolute(folder) != cwd:  # The user's shell would be left in a folder that is gone.
                with suppress(OSError), self._open_folder(folder_of(folder)) as descriptor:
                    os.rmdir(encode(basename(folder)), dir_fd=descriptor)


def _copy_attributes(source: bytes, descriptor: int) -> None:
    with suppress(OSError):  # There is no such file, or the file system has no attributes.
        for name in xattr.listxattr(source, symlink=True):
            if name != "security.capability":  # A write drops it too: it is a privilege of the old content.
                with suppress(OSError):
                    xattr.setxattr(descriptor, name, xattr.getxattr(source, name, symlink=True))


def _narrow_mode(wanted: int, current: int) -> int:
    """Give the group and others no new right to read or write. They may execute what they can read."""
    allowed = current & 0o077 | (current & 0o044) >> 2
    return wanted & (0o700 | allowed)
