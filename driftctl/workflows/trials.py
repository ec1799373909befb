"""Trying a command on a copy of one step."""

import os
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from driftctl.model.paths import decode
from driftctl.snapshots.copies import inside, temporary_copy
from driftctl.snapshots.listing import on_disk
from driftctl.workflows.process import KEPT_BYTES, Ending, refused, run_apart
from driftctl.workflows.project import Project

# Inside a hook, git exports GIT_DIR and more, and the command's own git would then work on the project.
_HARMLESS_GIT = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_SSH", "GIT_SSL", "GIT_EXEC_PATH")
_GIT_SETTINGS = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


@dataclass(frozen=True)
class Trial:
    argv: Sequence[str]
    folder: str
    """From the root."""
    shared: Sequence[str]
    stored: Collection[str]
    """Files and folders. An argument that names one by its absolute path is given the copy's."""

    def on(self, project: Project, step: int) -> Ending:
        with (
            temporary_copy(project.root, project.state(step), project.shadow.read, self.shared) as copy,
            tempfile.TemporaryFile(dir=copy.parent) as log,
        ):
            argv = [self._in_copy(word, project.root, copy) for word in self.argv]
            folder = on_disk(copy, self.folder)
            try:
                folder.mkdir(parents=True, exist_ok=True)
                streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                # Whatever it left running would hold ports and files that the next try needs.
                status = run_apart(argv, folder, env=_environment(copy, folder), **streams)
            except OSError as error:
                return refused(self.argv[0], error)
            log.seek(max(0, log.seek(0, os.SEEK_END) - KEPT_BYTES))
            return Ending(status, decode(log.read()))

    def _in_copy(self, word: str, root: Path, copy: Path) -> str:
        path, *test = word.partition("::")
        within = inside(root, Path(path)) if os.path.isabs(path) else None
        if within is None or (within != Path() and decode(bytes(within)) not in self.stored):
            return word
        return "".join((str(copy / within), *test))


def _environment(copy: Path, folder: Path) -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if name != "OLDPWD" and (not name.startswith("GIT_") or name.startswith(_HARMLESS_GIT + _GIT_SETTINGS))
    }
    return kept | {
        "PWD": str(folder),
        "GIT_CEILING_DIRECTORIES": str(copy.parent),
        # Through a shared folder or an editable install, Python would write its caches into the project.
        "PYTHONDONTWRITEBYTECODE": "1",
    }
