"""Runs a command on a temporary copy of a step, and detects ways in which it could still reach the live files."""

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
from driftctl.runner.subprocess_runner import MAX_OUTPUT_BYTES, ProcessResult, run_in_new_session, start_failure
from driftctl.system.paths import decode
from driftctl.worktree.git.layout import on_disk
from driftctl.worktree.temp_checkout import path_in_project, temporary_copy

_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "PATH")
_ABSOLUTE_PATH = re.compile(r"""(?m)^/.*$|(?<=["'])/[^"'\n]+(?=["'])""")
# Inside a git hook, git exports GIT_DIR and more, which would point the command's git at the project. These are safe.
_HARMLESS_GIT = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_SSH", "GIT_SSL", "GIT_EXEC_PATH", "GIT_CONFIG_")


def leak_warnings(root: Path, stored: Collection[str], argv: Sequence[str], shared: Sequence[str]) -> Iterator[str]:
    """Yield a warning for each way to reach a live path in `stored`. Other paths are the same at every step."""

    def is_live(path: str | Path) -> bool:
        return _stored_path(root, stored, path) is not None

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
        links = (it for it in (*folder.glob("*"), *folder.glob("@*/*")) if it.is_symlink() and it.exists())
        outward = (link for link in links if not link.resolve().is_relative_to(folder))
        if link := next((it for it in outward if is_live(it.resolve())), None):
            yield f"{link} links back into the project, so its live files may be tested in place of each step's."
    if any(re.search(rf"{re.escape(str(root))}(?![\w.-])", word) and not word.startswith(str(root)) for word in argv):
        yield f"The command names {root}, which is the live project. Use relative paths."


def _stored_path(root: Path, stored: Collection[str], path: str | Path) -> Path | None:
    """Return the path relative to the root, if it is absolute and names the root or something in `stored`."""
    relative = path_in_project(root, Path(path)) if os.path.isabs(path) else None
    return relative if relative and (relative == Path() or decode(bytes(relative)) in stored) else None


def _path_files(root: Path, argv: Sequence[str], shared: Sequence[str]) -> Iterator[Path]:
    """Yield the files with which installers extend `sys.path`, for each Python that the command may use."""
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


@dataclass(frozen=True)
class Sandbox:
    argv: Sequence[str]
    folder: str
    """The working directory, relative to the root."""
    shared: Sequence[str]
    stored: Collection[str]
    """The stored files and directories. An absolute path to one in `argv` is redirected to the copy."""

    def run(self, project: Project, step: int) -> ProcessResult:
        with (
            temporary_copy(project.root, project.state(step), project.shadow.read, self.shared) as copy,
            tempfile.TemporaryFile(dir=copy.parent) as log,
        ):
            argv = [self._in_copy(word, project.root, copy) for word in self.argv]
            folder = on_disk(copy, self.folder)
            try:
                folder.mkdir(parents=True, exist_ok=True)
                streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                # A process left running would hold ports and files that the next step needs.
                status = run_in_new_session(argv, folder, env=_environment(copy, folder), **streams)
            except OSError as error:
                return start_failure(self.argv[0], error)
            log.seek(max(0, log.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES))
            return ProcessResult(status, decode(log.read()))

    def _in_copy(self, word: str, root: Path, copy: Path) -> str:
        path, *test = word.partition("::")
        relative = _stored_path(root, self.stored, path)
        return "".join((str(copy / relative), *test)) if relative else word


def _environment(copy: Path, folder: Path) -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if name != "OLDPWD" and (not name.startswith("GIT_") or name.startswith(_HARMLESS_GIT))
    }
    return kept | {
        "PWD": str(folder),
        "GIT_CEILING_DIRECTORIES": str(copy.parent),
        # Through a shared folder or an editable install, Python would write its caches into the project.
        "PYTHONDONTWRITEBYTECODE": "1",
    }
