"""Checking out a step in a temporary folder. Only the paths that the user shares link back into the project."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from driftctl.model.steps import LINK, State
from driftctl.system.errors import DriftError
from driftctl.system.paths import folders_above, is_within
from driftctl.worktree.git.layout import on_disk


@contextmanager
def temporary_copy(root: Path, state: State, read: Callable[[str], bytes], shared: Sequence[str]) -> Iterator[Path]:
    """Yield a checkout at a new path, so that a cache keyed by path and mtime cannot confuse it with another."""
    temp_dir = Path(tempfile.mkdtemp(prefix="driftctl-bisect-", dir=_temp_base(root))).resolve()
    try:
        copy = temp_dir / root.name
        copy.mkdir()
        _write_files(copy, root, state, read, shared)
        yield copy
    finally:
        try:
            _remove(temp_dir)
        except KeyboardInterrupt:
            _remove(temp_dir)
            raise


def path_in_project(root: Path, absolute: Path) -> Path | None:
    """Return an absolute path relative to the root if it leads into the project, even through a link."""
    absolute = Path(os.path.normpath(absolute))
    for ancestor in reversed((absolute, *absolute.parents)):
        if (real := Path(os.path.realpath(ancestor))).is_relative_to(root):
            return real.relative_to(root) / absolute.relative_to(ancestor)
    return None


def _temp_base(root: Path) -> str:
    # `gettempdir` tests a folder by writing a file in it, which must not happen inside the project.
    for folder in (os.environ.get("TMPDIR"), "/tmp", "/var/tmp"):
        if folder and not Path(folder).resolve().is_relative_to(root) and os.access(folder, os.W_OK):
            return folder
    raise DriftError("There is no temporary folder outside the project. Name one in TMPDIR.")


def _write_files(copy: Path, root: Path, state: State, read: Callable[[str], bytes], shared: Sequence[str]) -> None:
    above_shared = {folder for path in shared for folder in folders_above(path)}
    files = {path: it for path, it in state.files.items() if not is_within(path, shared) and path not in above_shared}
    folders = sorted(above_shared.union(*map(folders_above, files)))
    # Folders come first and files are made exclusively, so nothing is written through a link, whatever the letter case.
    for folder in folders:
        on_disk(copy, folder).mkdir(exist_ok=True)
    for path, entry in files.items():
        file = on_disk(copy, path)
        if entry.mode == LINK:
            file.symlink_to(_link_target(root, copy, path, os.fsdecode(read(entry.blob))))
        else:
            with file.open("xb") as opened:
                opened.write(read(entry.blob))
            file.chmod(state.permissions_of(path))
    for path in shared:
        if not is_within(path, set(shared) - {path}):
            on_disk(copy, path).symlink_to(on_disk(root, path))
    for folder in reversed(folders):
        on_disk(copy, folder).chmod(state.permissions_of(f"{folder}/"))


def _link_target(root: Path, copy: Path, path: str, target: str) -> str:
    """Redirect a link into the project to the copy. A link out of the project keeps its destination."""
    if not os.path.isabs(target) and os.path.normpath(on_disk(Path(), path).parent / target).split("/")[0] != "..":
        return target
    absolute = on_disk(root, path).parent / target
    relative = path_in_project(root, absolute)
    return os.path.normpath(absolute) if relative is None else str(copy / relative)


def _remove(folder: Path) -> None:
    """Remove a folder, including the read-only folders that builds leave behind."""
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            if not inner.is_symlink():
                with suppress(OSError):
                    inner.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
