"""Repairing the files of a damaged shadow repository. The caller must hold the store's lock."""

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from driftctl.storage.shadow import repository as shadow
from driftctl.storage.shadow.raw_objects import BRANCH, Object, Objects, loose_objects
from driftctl.storage.shadow.repack import bare_git, delete
from driftctl.system import atomic_write, git
from driftctl.system.errors import DriftError


def is_valid_repository(repository: Path) -> bool:
    """Return whether the repository opens, and its HEAD names the branch of steps."""
    try:
        shadow.Shadow(repository)
        return (repository / "HEAD").read_bytes().strip() == f"ref: {BRANCH}".encode()
    except (DriftError, OSError):
        return False


def recreate_layout(repository: Path, scratch: Path) -> None:
    shadow.create(template := scratch / "model.git")
    for part in (template, *sorted(template.rglob("*"))):
        target = repository / part.relative_to(template)
        if part.is_dir():
            target.mkdir(exist_ok=True)
        else:
            atomic_write.write_atomic(target, part.read_bytes())


def put_object(repository: Path, git_object: Object) -> None:
    """Write a loose object, replacing any file with its id."""
    name = git_object.name
    file = repository / "objects" / name[:2] / name[2:]
    file.parent.mkdir(exist_ok=True)
    content = zlib.compress(git_object.header + git_object.content, 1)
    atomic_write.write_atomic(file, content, durable=False, temporary_name=f"tmp_obj_{file.name}")


def sync_objects(repository: Path) -> None:
    atomic_write.sync_files([file for _, file in loose_objects(repository)], repository / "objects")


def salvage(repository: Path, packs: Sequence[Path], scratch: Path) -> None:
    """Copy the objects that can still be read from the packs into loose objects."""
    for number, pack in enumerate(it for it in packs if it.exists()):
        shadow.create(unpacked := scratch / f"salvage-{number}.git")
        # git needs no index, but stops at the damage. libgit2 needs the index, and can read past the damage.
        with suppress(git.GitFailed):
            bare_git(unpacked, "unpack-objects", "-q", "-r", stdin=pack.read_bytes())
        for part in (pack, pack.with_suffix(".idx")):
            (unpacked / "objects/pack" / part.name).symlink_to(part)
        objects = Objects(unpacked)
        for name in {*objects.packed_names(), *(name for name, _ in loose_objects(unpacked))}:
            if found := objects.read(name):
                put_object(repository, found)
    sync_objects(repository)


def quarantine(pack: Path, store_dir: Path) -> None:
    """Move a damaged pack out of the repository, where it would hide good copies of its objects."""
    for part in pack.parent.glob(f"{pack.stem}.*"):
        if part != pack:
            delete(part)
    with suppress(FileNotFoundError):
        os.replace(pack, store_dir / f"pack.damaged-{pack.name.removeprefix('pack-')}")
