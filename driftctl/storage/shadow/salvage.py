"""Putting a damaged shadow repository's files right. The store's lock must be held."""

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from driftctl.storage.shadow import repository as shadow
from driftctl.storage.shadow.raw_objects import BRANCH, Object, Objects, loose_objects
from driftctl.storage.shadow.repack import delete, plain_git
from driftctl.system import atomic_write, git
from driftctl.system.errors import DriftError


def is_valid_repository(repository: Path) -> bool:
    """The few files and folders that make it a repository."""
    try:
        shadow.Shadow(repository)
        return (repository / "HEAD").read_bytes().strip() == f"ref: {BRANCH}".encode()
    except (DriftError, OSError):
        return False


def mend_frame(repository: Path, workshop: Path) -> None:
    shadow.create(model := workshop / "model.git")
    for part in (model, *sorted(model.rglob("*"))):
        place = repository / part.relative_to(model)
        if part.is_dir():
            place.mkdir(exist_ok=True)
        else:
            atomic_write.write_atomic(place, part.read_bytes())


def put_object(repository: Path, found: Object) -> None:
    """As a loose object, over any that has its name."""
    name = found.name
    file = repository / "objects" / name[:2] / name[2:]
    file.parent.mkdir(exist_ok=True)
    content = zlib.compress(found.header + found.content, 1)
    atomic_write.write_atomic(file, content, durable=False, temporary_name=f"tmp_obj_{file.name}")


def sync_objects(repository: Path) -> None:
    atomic_write.sync_files([file for _, file in loose_objects(repository)], repository / "objects")


def salvage(repository: Path, packs: Sequence[Path], workshop: Path) -> None:
    """Copies what can still be read in the packs to loose objects."""
    for number, pack in enumerate(it for it in packs if it.exists()):
        shadow.create(bench := workshop / f"salvage-{number}.git")
        # git reads from the start up to the damage, and needs no index. libgit2 goes by the index, and so past it.
        with suppress(git.GitFailed):
            plain_git(bench, "unpack-objects", "-q", "-r", stdin=pack.read_bytes())
        for part in (pack, pack.with_suffix(".idx")):
            (bench / "objects/pack" / part.name).symlink_to(part)
        objects = Objects(bench)
        for name in {*objects.packed_names(), *(name for name, _ in loose_objects(bench))}:
            if found := objects.read(name):
                put_object(repository, found)
    sync_objects(repository)


def set_aside(pack: Path, folder: Path) -> None:
    """Out of the repository, where it would hide the good copies. Its bytes are kept."""
    for part in pack.parent.glob(f"{pack.stem}.*"):
        if part != pack:
            delete(part)
    with suppress(FileNotFoundError):
        os.replace(pack, folder / f"pack.damaged-{pack.name.removeprefix('pack-')}")
