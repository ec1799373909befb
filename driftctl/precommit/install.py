"""Putting the check before every commit."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from driftctl.config.files import load_config
from driftctl.precommit import hook_script
from driftctl.precommit.hook_script import BLOCKED
from driftctl.precommit.hooks_dir import HookFolder, Owner, content_of
from driftctl.storage.location import Location
from driftctl.system import git
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.worktree.git import commits

__all__ = ["BLOCKED", "Hook", "Owner", "install", "status", "status_if_any", "uninstall"]

_FRAMEWORK_FILE = ".pre-commit-config.yaml"


@dataclass(frozen=True)
class Hook:
    file: Path
    """The hook, or the file in which its owner is told what to run."""
    installed: bool
    owner: Owner | None = None
    lines: str | None = None
    """What to add to the file by hand."""
    chained: Path | None = None
    fault: str | None = None
    """Why it checks nothing, though it is installed."""
    changed: bool = False


def status(location: Location) -> Hook:
    return _state(_folder(location))


def status_if_any(location: Location) -> Hook | None:
    """An agent can be watched in a folder that is no git repository."""
    return status(location) if git.ask(location.root, "rev-parse", "--git-dir") else None


def install(location: Location, reporter: Reporter) -> Hook:
    folder = _folder(location)
    if (ours := folder.ours()) or not folder.owner():
        is_current = ours and content_of(ours) == hook_script.script() and os.access(ours, os.X_OK)
        if not is_current:
            _keep_edits(folder, reporter)
            folder.install()
        if folder.would_be_committed():
            reporter.warn(f"{folder.hook} names a path on this machine, and git does not ignore it. Do not commit it.")
        hook = replace(_state(folder), changed=not is_current)
    else:
        hook = _state(folder)
    _warm(location, reporter)
    return hook


def uninstall(location: Location, reporter: Reporter) -> Hook:
    folder = _folder(location)
    _keep_edits(folder, reporter)
    changed = folder.uninstall()
    return replace(_state(folder), changed=changed)


def _folder(location: Location) -> HookFolder:
    return HookFolder.of(commits.top_level(location.root))


def _state(folder: HookFolder) -> Hook:
    chained = folder.chained if os.path.lexists(folder.chained) else None
    if ours := folder.ours():
        return Hook(ours, installed=True, chained=chained, fault=_fault(ours))
    owner = folder.owner()
    file, lines = _addition(folder, owner)
    is_added = any(
        (b"driftctl check" in line or b"id: driftctl" in line) and not line.lstrip().startswith(b"#")
        for line in content_of(file).splitlines()
    )
    # A hook that only has our line in it is the user's, like one that a tool owns.
    return Hook(file, is_added, owner, lines if owner or is_added else None, chained)


def _fault(hook: Path) -> str | None:
    python = hook_script.python_of(content_of(hook))
    if not os.access(hook, os.X_OK):
        return "it is not executable"
    return f"{python} is gone" if python and not python.exists() else None


def _addition(folder: HookFolder, owner: Owner | None) -> tuple[Path, str]:
    line = hook_script.line()
    match owner:
        case Owner.HUSKY:
            return _husky_file(folder), line
        case Owner.LEFTHOOK:
            return folder.lefthook_file(), f"pre-commit:\n  commands:\n    driftctl:\n      run: |\n        {line}"
        case Owner.FRAMEWORK:
            settings = (
                "name: driftctl",
                "entry: sh -c",
                f"args: ['{line.replace(chr(39), chr(39) * 2)}']",
                "language: system",
                "pass_filenames: false",
                "always_run: true",
                "verbose: true",
                "stages: [pre-commit]",
            )
            lines = ("- repo: local", "  hooks:", "    - id: driftctl", *(f"      {it}" for it in settings))
            return folder.root / _FRAMEWORK_FILE, "\n".join(lines)
    return folder.hook, line


def _husky_file(folder: HookFolder) -> Path:
    """husky 9 generates the hooks in `.husky/_`, and they run the user's in the folder above."""
    if folder.path.name == "_":
        return folder.path.parent / "pre-commit"
    # husky 4 has no folder. It generates git's own hooks, and takes their commands from package.json.
    return folder.root / "package.json" if folder.path.name == "hooks" else folder.hook


def _keep_edits(folder: HookFolder, reporter: Reporter) -> None:
    if copy := folder.keep_edits():
        reporter.warn(f"The hook had been edited. That version no longer runs, and is kept as {copy}.")


def _warm(location: Location, reporter: Reporter) -> None:
    try:
        from driftctl.precommit.check import warm

        warm(location, load_config(location.root, reporter).settings, reporter)
    except Exception as error:  # It only saves time, and the hook is in place by now.
        cause = error if isinstance(error, (DriftError, OSError)) else repr(error)
        reporter.warn(f"The project could not be read ahead of the first commit: {cause}")
