"""Ways in which a command in a copy of a step would still reach the project's live files.

Trying a command on a copy of one step.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from driftctl.project.project import Project
from driftctl.runner.subprocess_runner import KEPT_BYTES, ProcessResult, refused, run_in_new_session
from driftctl.system.paths import decode
from driftctl.worktree.git.ls_files import on_disk
from driftctl.worktree.temp_checkout import inside, temporary_copy

_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "PATH")
_ABSOLUTE_PATH = re.compile(r"""(?m)^/.*$|(?<=["'])/[^"'\n]+(?=["'])""")


def leaks(root: Path, stored: Collection[str], argv: Sequence[str], shared: Sequence[str]) -> Iterator[str]:
    """`stored` has the files and folders that a step holds. All else is the same at every step."""

    def is_live(place: str | Path) -> bool:
        within = inside(root, Path(place)) if os.path.isabs(place) else None
        return within is not None and (within == Path() or decode(bytes(within)) in stored)

    for name in _SEARCH_PATHS:
        for entry in filter(is_live, os.environ.get(name, "").split(os.pathsep)):
            yield f"{name} holds {entry}, so the live files may be tested in place of each step's. Make it relative."
    for file in _path_files(root, argv, shared):
        with suppress(OSError):
            if live := next(filter(is_live, _ABSOLUTE_PATH.findall(os.fsdecode(file.read_bytes()))), None):
                yield (
                    f"An editable install ({file}) points at {live}, so Python may test the live files in place of "
                    "each step's. Put the copy first, as in `bisect -- env PYTHONPATH=src pytest`."
                )
    for folder in (on_disk(root, path) for path in shared):
        if link := next(
            (
                it
                for it in (*folder.glob("*"), *folder.glob("@*/*"))
                if _leads_out(it, folder) and is_live(it.resolve())
            ),
            None,
        ):
            yield f"{link} links back into the project, so its live files may be tested in place of each step's."
    if any(re.search(rf"{re.escape(str(root))}(?![\w.-])", word) and not word.startswith(str(root)) for word in argv):
        yield f"The command names {root}, which is the live project. Use relative paths."


def _leads_out(link: Path, folder: Path) -> bool:
    return link.is_symlink() and link.exists() and not link.resolve().is_relative_to(folder)


def _path_files(root: Path, argv: Sequence[str], shared: Sequence[str]) -> Iterator[Path]:
    """The files by which installers extend `sys.path`, in each Python that the command may use. None is run."""
    programs = [Path(it).absolute() for name in (argv[0], "python", "python3") if (it := shutil.which(name))]
    prefixes = [
        *(program.parent.parent for program in programs),
        *(Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)),
        *(on_disk(root, path) for path in shared),
        Path(os.environ.get("PYTHONUSERBASE") or os.path.expanduser("~/.local")),
        Path("/usr/local"),
    ]
    folders = [
        *(it for prefix in prefixes for it in prefix.glob("lib/python*/*-packages")),
        *(Path(it) for it in os.environ.get("PYTHONPATH", "").split(os.pathsep) if it),
    ]
    for folder in dict.fromkeys(it.resolve() for it in folders):
        for pattern in ("*.pth", "*.egg-link", "_*editable*.py"):
            yield from sorted(folder.glob(pattern))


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

    def on(self, project: Project, step: int) -> ProcessResult:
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
                status = run_in_new_session(argv, folder, env=_environment(copy, folder), **streams)
            except OSError as error:
                return refused(self.argv[0], error)
            log.seek(max(0, log.seek(0, os.SEEK_END) - KEPT_BYTES))
            return ProcessResult(status, decode(log.read()))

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
