"""Packing the shadow repository, and deleting what no step needs.

git does the slow part in a repository of its own, which borrows the objects. So it needs no lock, leaves nothing in
the store's repository if it is killed, and reads no configuration. Only what is already in a new pack, or is found
unneeded under the lock, is ever deleted.
"""

import os
import shutil
import time
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

from driftctl.storage.shadow import repository as shadow
from driftctl.storage.shadow.raw_objects import BRANCH, loose_objects
from driftctl.system import atomic_write, git
from driftctl.system.errors import DriftError

_NO_CONFIGURATION = {"GIT_CONFIG_NOSYSTEM": "1"} | dict.fromkeys(
    ("GIT_CONFIG_GLOBAL", "HOME", "XDG_CONFIG_HOME"), os.devnull
)
_GRACE = 600
"""Seconds for which an object that no step needs is spared: `diff now` may be reading it."""
_LEFT_BY_GIT = ("packed-refs", "logs", "info/refs", "gc.log")
"""A `git gc` by hand writes these, and they name commits that may be gone."""


def plain_git(repository: Path, *args: str | Path, stdin: bytes = b"") -> bytes:
    return git.run(repository, "--git-dir=.", *args, stdin=stdin, env=_NO_CONFIGURATION)


def estimate_loose(repository: Path) -> int:
    """From two of the 256 folders."""
    count = 0
    for folder in ("17", "a3"):
        with suppress(FileNotFoundError):
            count += len(os.listdir(repository / "objects" / folder))
    return count * 128


def packs_in(repository: Path) -> list[Path]:
    return sorted((repository / "objects/pack").glob("*.pack"))


class Repacking:
    def __init__(self, repository: Path, workshop: Path, lost: Set[str], *, afresh: bool) -> None:
        """Of the objects that the steps need, only the `lost` ones may be missing. `afresh` reuses no packed data."""
        self._repository = repository
        self._workshop = workshop
        self._lost = lost
        self._options = ("--quiet", "--delta-base-offset", "--window-memory=256m", *["--no-reuse-object"] * afresh)
        self._tip: str | None = None
        self._packed: set[str] = set()
        self._installed: set[str] = set()
        shadow.create(workshop)
        borrowed = os.path.relpath(repository / "objects", workshop / "objects")
        (workshop / "objects/info/alternates").write_text(f"{borrowed}\n")

    def pack(self, tip: str | None) -> None:
        """Whatever the tip needs that no earlier call packed. It takes no lock."""
        if not tip or tip == self._tip:
            return
        known = [f"^{self._tip}"] if self._tip else []
        try:
            rows = plain_git(self._workshop, "rev-list", "--objects", "--missing=print", tip, *known).split(b"\n")[:-1]
            if missing := {row[1:].decode() for row in rows if row.startswith(b"?")} - self._lost:
                raise git.GitFailed(f"object {min(missing)[:12]} is missing")
            rows = [row for row in rows if not row.startswith(b"?")]
            plain_git(
                self._workshop, "pack-objects", *self._options, "objects/pack/pack", stdin=b"\n".join([*rows, b""])
            )
        except git.GitFailed as error:
            reason = str(error).removeprefix(f"git failed in {self._workshop}: ")
            raise DriftError(
                f"The store could not be packed: {reason}\nIf the disk is not full, run `driftctl store verify`."
            ) from error
        self._packed.update(row[:40].decode() for row in rows)
        self._tip = tip

    def sweep(self, tip: str | None, until: float, *, thorough: bool) -> bool:
        """Whether it finished in time. The lock must be held, and may be given up between calls."""
        self.pack(tip)
        self._install()
        self._delete_old_packs(tip)
        spared_since = time.time() - _GRACE
        for name, file in loose_objects(self._repository):
            # A lost object that has come back may belong to a step that was packed without it.
            if name in self._packed or (name not in self._lost and (thorough or os.stat(file).st_mtime < spared_since)):
                os.unlink(file)
                if time.monotonic() > until:
                    return False
        self._delete_litter()
        return True

    def _install(self) -> None:
        """Readers find a pack by its index, so that comes last."""
        folder = self._repository / "objects/pack"
        folder.mkdir(exist_ok=True)
        for pack in packs_in(self._workshop):
            for part in (pack, pack.with_suffix(".idx")):
                part.replace(folder / part.name)
                atomic_write.sync_files([str(folder / part.name)], folder)
                self._installed.add(part.name)

    def _delete_old_packs(self, tip: str | None) -> None:
        repository = self._repository
        if tip and not (repository / BRANCH).exists():
            (repository / BRANCH).parent.mkdir(exist_ok=True)
            atomic_write.write_atomic(repository / BRANCH, f"{tip}\n".encode())
        old = [it for it in (repository / "objects/pack").iterdir() if it.name not in self._installed]
        old.sort(key=lambda it: (it.name != "multi-pack-index", it.suffix == ".pack", it.suffix == ".idx"))
        for path in (*(repository / it for it in _LEFT_BY_GIT), *(repository / "objects/info").glob("*"), *old):
            delete(path)

    def _delete_litter(self) -> None:
        """What killed writers left, and folders that are now empty."""
        objects = self._repository / "objects"
        for pattern in ("objects/tmp*", "objects/??/tmp*", "fast_import_crash_*", "refs/heads/*.lock"):
            for path in list(self._repository.glob(pattern)):
                delete(path)
        for folder in objects.glob("??"):
            with suppress(OSError):
                folder.rmdir()


def delete(path: Path) -> None:
    """A file, a link or a whole folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
