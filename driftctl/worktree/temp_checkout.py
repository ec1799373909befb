"""A step's files in a temporary folder, with no way back into the project but those that the user asks for."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from driftctl.model.steps import LINK, State
from driftctl.system.errors import DriftError
from driftctl.system.paths import folders_above, is_within
from driftctl.worktree.git.ls_files import on_disk


@contextmanager
def temporary_copy(root: Path, state: State, read: Callable[[str], bytes], shared: Sequence[str]) -> Iterator[Path]:
    """Each has a path of its own, so not even a cache that goes by path and time can mistake it for another."""
    holder = Path(tempfile.mkdtemp(prefix="driftctl-bisect-", dir=_temporary_folder(root))).resolve()
    try:
        copy = holder / root.name
        copy.mkdir()
        _fill(copy, root, state, read, shared)
        yield copy
    finally:
        try:
            _remove(holder)
        except KeyboardInterrupt:
            _remove(holder)
            raise


def inside(root: Path, place: Path) -> Path | None:
    """From the root, for an absolute path that leads into the project, even by way of a link."""
    place = Path(os.path.normpath(place))
    for entrance in reversed((place, *place.parents)):
        if (real := Path(os.path.realpath(entrance))).is_relative_to(root):
            return real.relative_to(root) / place.relative_to(entrance)
    return None


def _temporary_folder(root: Path) -> str:
    # `gettempdir` writes a file to try a folder out, so it is not asked about one in the project.
    for folder in (os.environ.get("TMPDIR"), "/tmp", "/var/tmp"):
        if folder and not Path(folder).resolve().is_relative_to(root) and os.access(folder, os.W_OK):
            return folder
    raise DriftError("There is no temporary folder outside the project. Name one in TMPDIR.")


def _fill(copy: Path, root: Path, state: State, read: Callable[[str], bytes], shared: Sequence[str]) -> None:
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
    """A link into the project leads into the copy, and one out of it leads where it did."""
    if not os.path.isabs(target) and os.path.normpath(on_disk(Path(), path).parent / target).split("/")[0] != "..":
        return target
    place = on_disk(root, path).parent / target
    within = inside(root, place)
    return os.path.normpath(place) if within is None else str(copy / within)


def _remove(folder: Path) -> None:
    """Builds leave read-only folders behind."""
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            if not inner.is_symlink():
                with suppress(OSError):
                    inner.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
