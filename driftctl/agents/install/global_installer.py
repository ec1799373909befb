"""Installs and uninstalls hooks in the user's own settings for each client."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from driftctl.agents.adapter import Scope
from driftctl.agents.install.clients import SETUPS, Target, found_clients, global_target
from driftctl.agents.install.hook_files import HookFiles
from driftctl.agents.install.hook_settings import has_hooks
from driftctl.agents.install.hook_status import AgentHooks, plugin_status, status
from driftctl.storage import layout
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.toolcalls.excerpts import digest

_FOLDER = ".folder"
"""The suffix of a file beside an install's record. It names the client's folder, which a variable may have moved."""


def install(agent: str | None, reporter: Reporter) -> list[AgentHooks]:
    """Set up one client, or all that are found."""
    if not (agents := [agent] if agent else found_clients()):
        raise DriftError(f"No agent client was found. Name one with --agent: {', '.join(SETUPS)}.")
    return _for_each((global_target(SETUPS[it]) for it in agents), lambda it: _install(it, reporter), agent)


def uninstall(agent: str | None, reporter: Reporter) -> list[AgentHooks]:
    """Remove the hooks from every folder that they were installed in. Return those, and the plugins that remain."""
    setups = [SETUPS[agent]] if agent else list(SETUPS.values())
    targets = list(map(global_target, setups))
    for setup in setups:
        for note in sorted(_records().glob(f"{setup.name}-*{_FOLDER}")):
            targets.append(Target(setup, Scope.GLOBAL, Path(os.fsdecode(note.read_bytes()))))
    results = _for_each(dict.fromkeys(targets), lambda it: _uninstall(it, reporter), agent)
    for folder in (_records(), layout.stores_home()):
        with suppress(OSError):  # It holds something else.
            folder.rmdir()
    plugins = filter(None, map(plugin_status, setups))
    return [*(it for it in results if it.changed or it.installed or it.error), *plugins]


def _install(target: Target, reporter: Reporter) -> AgentHooks:
    files = _open(target, reporter)
    text = files.new_text(())
    _records().mkdir(parents=True, exist_ok=True)
    _record(target, _FOLDER).write_bytes(bytes(target.folder))
    files.write(text)
    files.warn_if_committed()
    return replace(status(target), changed=files.were_written)


def _uninstall(target: Target, reporter: Reporter) -> AgentHooks:
    result = AgentHooks(target.setup.name, target.file, installed=False, scope=Scope.GLOBAL)
    # Settings that driftctl never wrote to are skipped, even if they do not parse.
    if has_hooks(target.file, Scope.GLOBAL) or _record(target, _FOLDER).exists():
        files = _open(target, reporter)
        changed = files.exist
        files.remove()
        result = replace(status(target), changed=changed)
    with suppress(OSError):
        _record(target, _FOLDER).unlink()
    return result


def _for_each(targets: Iterable[Target], action: Callable[[Target], AgentHooks], named: str | None) -> list[AgentHooks]:
    """Unless one client is named, a failure is put in its result, so that it does not hold up the others."""
    results = []
    for target in targets:
        try:
            results.append(action(target))
        except (DriftError, OSError) as error:
            if named:
                raise
            cause, installed = " ".join(str(error).splitlines()), has_hooks(target.file, Scope.GLOBAL)
            results.append(AgentHooks(target.setup.name, target.file, installed, cause, Scope.GLOBAL, failed=True))
    return results


def _open(target: Target, reporter: Reporter) -> HookFiles:
    base = Path.home() if Path.home() in target.folder.parents else target.folder.parent
    return HookFiles(target, base, _record(target, ".json"), reporter)


def _records() -> Path:
    return layout.stores_home() / "global-hooks"


def _record(target: Target, suffix: str) -> Path:
    return _records() / f"{target.setup.name}-{digest(str(target.folder))}{suffix}"
