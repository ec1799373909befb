"""Packing the shadow repository, and deleting what no step needs.

git packs in a scratch repository that borrows the objects, so it needs no lock, reads no configuration, and leaves
nothing in the store if it is killed. An object is deleted only if it is in a new pack, or unreachable under the lock.
"""

import os
import shutil
import time
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

from driftctl.storage.shadow import repository as shadow
from driftctl.storage.shadow import temp_packs
from driftctl.storage.shadow.raw_objects import BRANCH, loose_objects
from driftctl.storage.shadow.usage import packs_in
from driftctl.system import atomic_write, git
from driftctl.system.errors import DriftError

_NO_CONFIG = {"GIT_CONFIG_NOSYSTEM": "1"} | dict.fromkeys(("GIT_CONFIG_GLOBAL", "HOME", "XDG_CONFIG_HOME"), os.devnull)
_NO_CONFIG |= {"GIT_CONFIG_COUNT": "0", "GIT_CONFIG_PARAMETERS": ""}
_GRACE_SECONDS = 600
"""Unreachable objects younger than this are kept, because `diff now` may be reading them."""
_GIT_GC_FILES = ("packed-refs", "logs", "info/refs", "gc.log")
"""A manual `git gc` writes these, and they can name commits that no longer exist."""


def bare_git(repository: Path, *args: str | Path, stdin: bytes = b"") -> bytes:
    """Run git in a bare repository, without the system's or the user's configuration."""
    return git.run(repository, "--git-dir=.", *args, stdin=stdin, env=_NO_CONFIG)


class Repacker:
    def __init__(self, repository: Path, scratch: Path, lost: Set[str], *, recompute: bool) -> None:
        """Only the `lost` objects may be missing from the steps. With `recompute`, no packed delta is reused."""
        self._repository = repository
        self._scratch = scratch
        self._lost = lost
        self._options = ("--quiet", "--delta-base-offset", "--window-memory=256m", *["--no-reuse-object"] * recompute)
        self._tip: str | None = None
        self._packed: set[str] = set()
        self._installed: set[str] = set()
        shadow.create(scratch)
        borrowed = os.path.relpath(repository / "objects", scratch / "objects")
        (scratch / "objects/info/alternates").write_text(f"{borrowed}\n")

    def pack(self, tip: str | None) -> None:
        """Pack the objects of `tip` that no earlier call packed. This needs no lock."""
        if not tip or tip == self._tip:
            return
        exclude = [f"^{self._tip}"] if self._tip else []
        try:
            rows = bare_git(self._scratch, "rev-list", "--objects", "--missing=print", tip, *exclude).split(b"\n")[:-1]
            if missing := {row[1:].decode() for row in rows if row.startswith(b"?")} - self._lost:
                raise git.GitFailed(f"object {min(missing)[:12]} is missing")
            rows = [row for row in rows if not row.startswith(b"?")]
            listing = b"\n".join([*rows, b""])
            bare_git(self._scratch, "pack-objects", *self._options, "objects/pack/pack", stdin=listing)
        except git.GitFailed as error:
            reason = str(error).removeprefix(f"git failed in {self._scratch}: ")
            raise DriftError(
                f"The store could not be packed: {reason}\nIf the disk is not full, run `driftctl store verify`."
            ) from error
        self._packed.update(row[:40].decode() for row in rows)
        self._tip = tip

    def sweep(self, tip: str | None, deadline: float, *, thorough: bool) -> bool:
        """Install the packs and delete what they replace. Return False if time ran out. Hold the lock for each call."""
        self.pack(tip)
        self._install()
        self._delete_old_packs(tip)
        cutoff = time.time() - _GRACE_SECONDS
        for name, file in loose_objects(self._repository):
            # A lost object that has come back may belong to a step that was packed without it.
            if name in self._packed or (name not in self._lost and (thorough or os.stat(file).st_mtime < cutoff)):
                os.unlink(file)
                if time.monotonic() > deadline:
                    return False
        self._delete_leftovers()
        return True

    def _install(self) -> None:
        """Move the new packs into the store. Readers find a pack by its index, so the index goes last."""
        folder = self._repository / "objects/pack"
        folder.mkdir(exist_ok=True)
        for pack in packs_in(self._scratch):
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
        old = [it for it in old if not temp_packs.is_in_use(it)]
        old.sort(key=lambda it: (it.name != "multi-pack-index", it.suffix == ".pack", it.suffix == ".idx"))
        for path in (*(repository / it for it in _GIT_GC_FILES), *(repository / "objects/info").glob("*"), *old):
            delete(path)

    def _delete_leftovers(self) -> None:
        """Delete the temporary files of killed writers, and empty object folders."""
        for pattern in ("objects/tmp*", "objects/??/tmp*", "fast_import_crash_*", "refs/heads/*.lock"):
            for path in list(self._repository.glob(pattern)):
                delete(path)
        for folder in self._repository.glob("objects/??"):
            with suppress(OSError):
                folder.rmdir()


def delete(path: Path) -> None:
    """Delete a file, a link or a whole folder, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
