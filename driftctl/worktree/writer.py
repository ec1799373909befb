"""Changing the project's files: everything is checked first, and nothing unheld is ever lost."""

import os
import re
import secrets
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from driftctl.config.exclusions import TEMPORARY_PREFIX
from driftctl.model.steps import LINK, Entry, State
from driftctl.system import atomic_write
from driftctl.system.errors import DriftError
from driftctl.system.paths import basename, decode, encode, folder_of, folders_above
from driftctl.worktree.scanner import read_file

_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_STAGED = re.compile(re.escape(TEMPORARY_PREFIX) + "[0-9a-f]{16}")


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
    """For folders that may have to be made."""
    unheld: list[str] = field(default_factory=list)
    """Wanted files that are left alone, because the store lacks what is there now."""
    narrowed: list[str] = field(default_factory=list)
    """Files that keep today's stricter permissions."""


class Writer:
    """`present` is the backup: the step that was recorded just now."""

    def __init__(self, root: Path, present: State, read_blob: Callable[[str], bytes]) -> None:
        self._root = bytes(root)
        self._present = present
        self._read_blob = read_blob
        self.done: list[Edit] = []
        self.made_folders: dict[str, int] = {}

    def plan(self, wanted: Mapping[str, Entry | None], model: State) -> Plan:
        """What it takes to make the wanted files, with the permissions that they have in `model`."""
        plan = Plan()
        removed = {path for path, entry in wanted.items() if entry is None and self._is_held(path)}
        plan.edits = [Edit(path, None) for path in sorted(removed)]
        for path, entry in sorted((path, entry) for path, entry in wanted.items() if entry):
            status = self._clear_way(path, removed)
            bits = 0 if entry.mode == LINK else model.permissions_of(path)
            if status and not self._is_held(path):
                if not self._holds(self._at(path), status, entry):
                    plan.unheld.append(path)
                continue
            if status and stat.S_ISREG(status.st_mode) and (narrow := _no_wider(bits, status.st_mode)) != bits:
                plan.narrowed.append(path)
                bits = narrow
            if not status or self._present.files[path] != entry or (bits and status.st_mode & 0o777 != bits):
                plan.edits.append(Edit(path, entry, bits))
                plan.folder_permissions.update((it, model.permissions_of(f"{it}/")) for it in folders_above(path))
        for edit in plan.edits:
            self._check_writable(edit)
        return plan

    def write(self, plan: Plan) -> None:
        """New content is put beside its place first, so that a full disk or a damaged blob changes nothing."""
        staged: dict[str, tuple[str, bytes]] = {}
        here = _current_folder()
        self._remove_leftovers({"", *(folder for edit in plan.edits for folder in folders_above(edit.path))})
        try:
            for edit in plan.edits:
                if edit.entry:
                    staged[edit.path] = (
                        self._nearest_folder(edit.path),
                        encode(TEMPORARY_PREFIX + secrets.token_hex(8)),
                    )
                    self._stage(edit, edit.entry, *staged[edit.path])
            files = [staged[edit.path] for edit in plan.edits if edit.entry and edit.entry.mode != LINK]
            atomic_write.sync_files(
                [os.fsdecode(self._at(folder) + b"/" + name) for folder, name in files], Path(os.fsdecode(self._root))
            )
            for edit in plan.edits:
                self._apply(edit, staged.get(edit.path), plan.folder_permissions)
                self.done.append(edit)
        finally:
            for folder, name in staged.values():
                with suppress(OSError), self._opened(folder) as descriptor:
                    os.unlink(name, dir_fd=descriptor)
        self._remove_emptied([edit.path for edit in plan.edits if not edit.entry], here)

    def _is_held(self, path: str) -> bool:
        return path in self._present.files and path not in self._present.skipped

    def _at(self, path: str) -> bytes:
        return self._root + b"/" + encode(path)

    def _status(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(self._at(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _clear_way(self, path: str, removed: set[str]) -> os.stat_result | None:
        """The file that will be at the path once the removals are made. Refuses if something else is in the way."""
        for folder in reversed(list(folders_above(path))):
            status = self._status(folder)
            if not status or not stat.S_ISDIR(status.st_mode):
                self._refuse_blockers(path, [folder] if status else [], removed)
                return None
        status = self._status(path)
        if status and stat.S_ISDIR(status.st_mode):
            self._refuse_blockers(path, sorted(self._files_below(path)), removed)
            return None
        if status and not self._is_held(path):
            # Where case does not count, the name opens a file that is held under another spelling.
            for other in (it for it in self._present.files if it.lower() == path.lower() and it != path):
                if (theirs := self._status(other)) and os.path.samestat(status, theirs):
                    self._refuse_blockers(path, [other], removed)
                    return None
        return status

    def _files_below(self, folder: str) -> Iterator[str]:
        for item in list(os.scandir(self._at(folder))):
            path = f"{folder}/{decode(item.name)}"
            yield from self._files_below(path) if item.is_dir(follow_symlinks=False) else [path]

    def _refuse_blockers(self, path: str, blockers: Sequence[str], removed: set[str]) -> None:
        for blocker in blockers:
            if not self._is_held(blocker):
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
        places = [folder]
        if folder == folder_of(edit.path) and (status := self._status(edit.path)) and stat.S_ISREG(status.st_mode):
            places.append(edit.path)
        for place in places:
            if not os.access(self._at(place), os.W_OK):
                raise DriftError(
                    f"{place or 'The root'} is not writable, so {edit.path} cannot be changed.\n"
                    "Nothing was changed. Make it writable, and try again."
                )

    def _nearest_folder(self, path: str) -> str:
        """The deepest real folder above the path."""
        nearest = ""
        for folder in reversed(list(folders_above(path))):
            if not (status := self._status(folder)) or not stat.S_ISDIR(status.st_mode):
                break
            nearest = folder
        return nearest

    @contextmanager
    def _opened(self, folder: str, make: Mapping[str, int] | None = None) -> Iterator[int]:
        """A folder, reached without following any link, even one that appears meanwhile."""
        descriptor = os.open(self._root, _OPEN_FOLDER)
        try:
            for part in reversed(list(folders_above(f"{folder}/"))):
                name, made = encode(basename(part)), False
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(name, 0o700, dir_fd=descriptor)
                        made = True
                parent, descriptor = descriptor, os.open(name, _OPEN_FOLDER | os.O_NOFOLLOW, dir_fd=descriptor)
                os.close(parent)
                if make and made:
                    self.made_folders[part] = make[part] | 0o700
                    os.fchmod(descriptor, self.made_folders[part])
            yield descriptor
        finally:
            os.close(descriptor)

    def _stage(self, edit: Edit, entry: Entry, folder: str, name: bytes) -> None:
        content = self._read_blob(entry.blob)
        with self._opened(folder) as descriptor:
            if entry.mode == LINK:
                os.symlink(content, name, dir_fd=descriptor)
                return
            with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=descriptor), "wb") as file:
                file.write(content)
                # Run as root, or in a shared folder, a new file would otherwise change hands.
                owner = self._status(edit.path) or os.fstat(descriptor)
                with suppress(OSError):
                    os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
                os.fchmod(file.fileno(), edit.permissions)

    def _apply(self, edit: Edit, staged: tuple[str, bytes] | None, folder_permissions: Mapping[str, int]) -> None:
        name = encode(basename(edit.path))
        with self._opened(folder_of(edit.path), folder_permissions if staged else None) as descriptor:
            with suppress(FileNotFoundError):
                status = os.lstat(name, dir_fd=descriptor)
                if stat.S_ISDIR(status.st_mode):
                    for folder, _, _ in os.walk(self._at(edit.path), topdown=False):
                        os.rmdir(folder)
                elif not self._holds(name, status, self._present.files.get(edit.path), descriptor):
                    raise DriftError(f"{edit.path} changed after it was backed up, so it was left as it is.")
                elif not staged:
                    os.unlink(name, dir_fd=descriptor)
            if staged:
                with self._opened(staged[0]) as origin:
                    os.replace(staged[1], name, src_dir_fd=origin, dst_dir_fd=descriptor)

    def _holds(self, name: bytes, status: os.stat_result, entry: Entry | None, folder: int | None = None) -> bool:
        if not entry or stat.S_IFMT(status.st_mode) != stat.S_IFMT(entry.mode):
            return False
        expected = self._read_blob(entry.blob)
        try:
            return status.st_size == len(expected) and read_file(name, status, len(expected), folder) == expected
        except PermissionError:
            return False

    def _remove_leftovers(self, folders: set[str]) -> None:
        """What a restore that was killed had staged."""
        for folder in folders:
            with suppress(OSError), self._opened(folder) as descriptor:
                for name in filter(_STAGED.fullmatch, os.listdir(descriptor)):
                    os.unlink(name, dir_fd=descriptor)

    def _remove_emptied(self, paths: Sequence[str], here: bytes | None) -> None:
        for folder in sorted({folder for path in paths for folder in folders_above(path)}, reverse=True):
            if self._at(folder) != here:  # The user's shell would be left in a folder that is gone.
                with suppress(OSError), self._opened(folder_of(folder)) as descriptor:
                    os.rmdir(encode(basename(folder)), dir_fd=descriptor)


def _current_folder() -> bytes | None:
    try:
        return os.getcwdb()
    except FileNotFoundError:
        return None


def _no_wider(wanted: int, present: int) -> int:
    """The group and others gain no right to read or write. They may run what they can read."""
    allowed = present & 0o077 | (present & 0o044) >> 2
    return wanted & (0o700 | allowed)
