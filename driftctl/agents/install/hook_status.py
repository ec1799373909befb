"""Finds the hooks and plugins that are installed, and whatever keeps them from working."""

import json
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from driftctl.agents.adapter import HookSetup, Scope
from driftctl.agents.coverage import why_skipped
from driftctl.agents.install.clients import SETUPS, Target, global_target, other_hook_files, settings_files
from driftctl.agents.install.hook_files import read_hooks
from driftctl.agents.install.hook_settings import has_hooks, setting_in
from driftctl.agents.install.plugins import FALLBACK_PROGRAM, find_plugin
from driftctl.system import git
from driftctl.system.errors import DriftError


@dataclass(frozen=True)
class AgentHooks:
    agent: str
    file: Path
    installed: bool
    error: str | None = None
    """Why they do not work, though they are installed, and how to fix that."""
    scope: Scope = Scope.LOCAL
    skipped: str | None = None
    """Why global or plugin hooks do not record this project."""
    changed: bool = False
    failed: bool = False
    """Whether the error kept them from being installed or removed."""
    baseline: bool = False
    """Whether the project's first step has just been taken."""

    @property
    def setup(self) -> HookSetup:
        return SETUPS[self.agent]


def installed_hooks(root: Path, agent: str | None = None) -> list[AgentHooks]:
    """Return the hooks and plugins that a client runs in this project, with the local ones first."""
    found = []
    for setup in [SETUPS[agent]] if agent else SETUPS.values():
        local = _status_if_installed(Target(setup, Scope.LOCAL, root))
        found += [local] if local else []
        for it in filter(None, (_status_if_installed(global_target(setup), root), plugin_status(setup, root))):
            try:
                found.append(replace(it, skipped=why_skipped(setup, root)))
            except DriftError as error:  # The user's settings cannot be read, which stops the hooks too.
                found.append(replace(it, error=str(error)))
    return found


def status(target: Target, root: Path | None = None) -> AgentHooks:
    """For global hooks, `root` is a project whose own settings may switch them off."""
    setup, (file, hooks) = target.setup, read_hooks(target)
    result = AgentHooks(setup.name, file.path, bool(hooks.commands()) or hooks.has_user_entries(), scope=target.scope)
    if not result.installed:
        return result
    is_local, reinstall = target.scope is Scope.LOCAL, f"Run `{target.install_command}`."
    error = hooks.error() or _off_switch_error(setup, target.folder if is_local else root)
    if missing := [words[0] for words in hooks.commands() if words and not os.access(words[0], os.X_OK)]:
        error = f"{missing[0]} is gone. {reinstall}"
    elif not hooks.is_up_to_date():
        error = f"they are incomplete, or from another version. {reinstall}"
    elif is_local and (other := duplicate_hook_file(target)):
        error = f"{other} runs driftctl too, so every call counts twice. Take it out of there."
    elif is_local and setup.repository_wide and (main := _main_worktree_without_hooks(target)):
        error = f"{setup.title} takes a linked worktree's hooks from the main one. Install them in {main} as well."
    return replace(result, error=error)


def plugin_status(setup: HookSetup, root: Path | None = None) -> AgentHooks | None:
    if not (file := find_plugin(setup, root)):
        return None
    error = _off_switch_error(setup, root)
    if not (shutil.which("driftctl") or shutil.which(os.path.expanduser(FALLBACK_PROGRAM))):
        error = f"driftctl is not on PATH, nor at {FALLBACK_PROGRAM}. Link it there."
    return AgentHooks(setup.name, file, installed=True, error=error, scope=Scope.PLUGIN)


def duplicate_hook_file(target: Target) -> Path | None:
    """Return another file with local hooks. Their deliveries cannot be told from the target's."""
    return next((it for it in other_hook_files(target.setup, target.folder) if has_hooks(it, Scope.LOCAL)), None)


def _status_if_installed(target: Target, root: Path | None = None) -> AgentHooks | None:
    """Hooks in a file that does not parse have an error, since the client skips them."""
    try:
        return result if (result := status(target, root)).installed else None
    except (DriftError, OSError) as error:
        if not has_hooks(target.file, target.scope):
            return None
        return AgentHooks(target.setup.name, target.file, True, str(error).partition("\n")[0], target.scope)


def _off_switch_error(setup: HookSetup, root: Path | None) -> str | None:
    if not setup.off_switch:
        return None
    keys, off = setup.off_switch
    for file in settings_files(setup, root):
        if (value := setting_in(file, *keys)) is not None:
            advice = "so no hook runs. Take that setting out."
            return f"{'.'.join(keys)} is {json.dumps(off)} in {file}, {advice}" if value is off else None
    return None


def _main_worktree_without_hooks(target: Target) -> Path | None:
    """Return the folder in the repository's main worktree that corresponds to the project, unless it has hooks."""
    answer = git.output_or_none(target.folder, "rev-parse", "--git-common-dir", "--show-prefix") or ""
    common, _, prefix = answer.partition("\n")
    git_dir = (target.folder / common).resolve()
    main = git_dir.parent / prefix
    return main if git_dir.name == ".git" and not has_hooks(main / target.setup.file, Scope.LOCAL) else None
