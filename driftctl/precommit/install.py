"""Installs and uninstalls the git pre-commit hook, and reports whether it works."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from driftctl.config.files import load_config
from driftctl.precommit import hook_script
from driftctl.precommit.hooks_dir import HooksDir, Owner
from driftctl.precommit.snippets import snippet_for
from driftctl.storage.location import Location
from driftctl.system import git
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.worktree.git import commits
from driftctl.worktree.git.layout import read_or_empty


@dataclass(frozen=True)
class Hook:
    file: Path
    """The hook, or the file in which its owner is told what to run."""
    installed: bool
    owner: Owner | None = None
    lines: str | None = None
    """What to add to the file by hand."""
    place: str = ""
    """Where in the file they go, if not at its end."""
    chained: Path | None = None
    error: str | None = None
    """Why it checks nothing, though it is installed."""
    changed: bool = False


def status(location: Location) -> Hook:
    return _status(_hooks_dir(location))


def status_if_any(location: Location) -> Hook | None:
    """Return None outside a git repository, where agent hooks can still be installed."""
    return status(location) if git.output_or_none(location.root, "rev-parse", "--git-dir") else None


def install(location: Location, reporter: Reporter) -> Hook:
    hooks = _hooks_dir(location)
    changed = False
    if (ours := hooks.our_hook()) or not hooks.owner():
        changed = not (ours and read_or_empty(ours) == hook_script.script() and os.access(ours, os.X_OK))
        if changed:
            _back_up_if_edited(hooks, reporter)
            hooks.install()
        if hooks.would_be_committed():
            reporter.warn(f"{hooks.hook} names a path on this machine, and git does not ignore it. Do not commit it.")
    hook = replace(_status(hooks), changed=changed)
    if hook.owner not in (None, Owner.GLOBAL) and not hook_script.is_on_shared_path():
        reporter.warn(
            "The hook will check nothing until `driftctl` is on the PATH or in ~/.local/bin, where pipx puts it."
        )
    _warm_cache(location, reporter)
    return hook


def uninstall(location: Location, reporter: Reporter) -> Hook:
    hooks = _hooks_dir(location)
    _back_up_if_edited(hooks, reporter)
    changed = hooks.uninstall()
    return replace(_status(hooks), changed=changed)


def _hooks_dir(location: Location) -> HooksDir:
    return HooksDir.of(commits.top_level(location.root))


def _status(hooks: HooksDir) -> Hook:
    chained = hooks.chained if os.path.lexists(hooks.chained) else None
    if ours := hooks.our_hook():
        return Hook(ours, installed=True, chained=chained, error=_hook_error(ours))
    owner = hooks.owner()
    file, lines, place = snippet_for(hooks, owner)
    is_added = any(
        (b"driftctl check" in line or b"id: driftctl" in line) and not line.lstrip().startswith(b"#")
        for line in read_or_empty(file).splitlines()
    )
    # A hook that only has our line in it is the user's, like one that a tool owns.
    return Hook(file, is_added, owner, lines if owner or is_added else None, place, chained)


def _hook_error(hook: Path) -> str | None:
    python = hook_script.python_path(read_or_empty(hook))
    if not os.access(hook, os.X_OK):
        return "it is not executable"
    return f"{python} is gone" if python and not python.exists() else None


def _back_up_if_edited(hooks: HooksDir, reporter: Reporter) -> None:
    if copy := hooks.back_up_if_edited():
        reporter.warn(f"The hook had been edited. That version no longer runs, and is kept as {copy}.")


def _warm_cache(location: Location, reporter: Reporter) -> None:
    try:
        from driftctl.precommit.check import warm_cache

        warm_cache(location, load_config(location.root, reporter).settings, reporter)
    except Exception as error:  # It only saves time, and the hook is in place by now.
        cause = error if isinstance(error, (DriftError, OSError)) else repr(error)
        reporter.warn(f"The project could not be indexed before the first commit: {cause}")
