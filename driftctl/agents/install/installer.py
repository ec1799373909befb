"""Installs and uninstalls an agent client's hooks, and reports whether they work."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from driftctl.agents.adapter import HookSetup
from driftctl.agents.install.clients import SETUPS, other_hook_files
from driftctl.agents.install.hook_settings import HookSettings, runs_driftctl
from driftctl.agents.install.pi_extension import PiExtension
from driftctl.agents.install.settings_file import SettingsFile
from driftctl.agents.install.slash_command import SlashCommand
from driftctl.config.settings import Settings
from driftctl.storage.location import Location, refuse_wide_root
from driftctl.system import atomic_write, git
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter


@dataclass(frozen=True)
class AgentHooks:
    agent: str
    file: Path
    installed: bool
    error: str | None = None
    """Why they do not work, though they are installed, and how to fix that."""
    changed: bool = False
    baseline: bool = False
    """Whether the project's first step has just been taken."""

    @property
    def setup(self) -> HookSetup:
        return SETUPS[self.agent]


@dataclass(frozen=True)
class _InstallRecord:
    """The empty JSON values and the folders that existed before the install, so that uninstalling keeps them."""

    parts: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)


def status(location: Location, agent: str) -> AgentHooks:
    setup = SETUPS[agent]
    file, hooks = _read(location, setup)
    if not hooks.commands() and not hooks.has_user_entries():
        return AgentHooks(agent, file.path, installed=False)
    reinstall = f"Run `driftctl hooks install --agent {agent}`."
    error = hooks.error()
    if missing := [words[0] for words in hooks.commands() if words and not os.access(words[0], os.X_OK)]:
        error = f"{missing[0]} is gone. {reinstall}"
    elif not hooks.is_up_to_date():
        error = f"they are incomplete, or from another version. {reinstall}"
    elif other := _duplicate_hook_file(location, setup):
        error = f"{other} runs driftctl too, so every call counts twice. Take it out of there."
    elif setup.repository_wide and (main := _main_worktree_dir(location.root)) and not _has_hooks(main / setup.file):
        error = f"{setup.title} takes a linked worktree's hooks from the main one. Install them in {main} as well."
    return AgentHooks(agent, file.path, installed=True, error=error)


def installed_hooks(location: Location) -> list[AgentHooks]:
    """Return the installed hooks. Those in a file that does not parse have an error, since the client skips them."""
    found = []
    for agent, setup in SETUPS.items():
        try:
            found.append(status(location, agent))
        except (DriftError, OSError) as error:
            if _has_hooks(path := location.root / setup.file):
                found.append(AgentHooks(agent, path, installed=True, error=str(error).partition("\n")[0]))
    return [it for it in found if it.installed]


def install(location: Location, agent: str, settings: Settings, reporter: Reporter) -> AgentHooks:
    from driftctl.record.setup_step import write_and_record

    setup = SETUPS[agent]
    refuse_wide_root(location.root)
    file, hooks = _read(location, setup)
    if other := _duplicate_hook_file(location, setup):
        raise DriftError(
            f"{other} runs driftctl already, and with hooks in two files {setup.title} would report every call twice.\n"
            "Take driftctl out of that file, and try again."
        )
    text = hooks.with_hooks(location.store_option)
    before = _InstallRecord(hooks.empty_parts(), [str(it) for it in _folders(setup) if (location.root / it).exists()])
    command = SlashCommand(location.root, setup, reporter)

    def write() -> None:
        if not hooks.commands():
            atomic_write.write_atomic(_record_path(location, setup), json.dumps(vars(before)).encode())
        if text != file.text:
            file.write(text)
        command.add()

    def roll_back() -> None:
        if command.is_new:
            command.remove()
        if (written := SettingsFile.read(file.path)).text == text != file.text:
            written.write(file.text)
            _remove_folders(location, setup, before)

    baseline = write_and_record(location, settings, reporter, [file.target, *command.files], write, roll_back)
    _warn_if_shared(location, file, reporter)
    return replace(status(location, agent), changed=text != file.text or command.is_new, baseline=baseline)


def uninstall(location: Location, agent: str, reporter: Reporter) -> AgentHooks:
    from driftctl.record.setup_step import write_even_if_unrecorded

    setup = SETUPS[agent]
    file, hooks = _read(location, setup)
    before = _InstallRecord()
    with suppress(OSError, ValueError, TypeError):
        before = _InstallRecord(**json.loads(_record_path(location, setup).read_bytes()))
    command = SlashCommand(location.root, setup, reporter)

    def write() -> None:
        if hooks.commands():
            file.write(hooks.without_hooks(before.parts))
        command.remove()
        _remove_folders(location, setup, before)
        with suppress(OSError):
            _record_path(location, setup).unlink()

    if changed := bool(hooks.commands()) or command.is_ours:
        write_even_if_unrecorded(location, reporter, [file.target, *command.files], write)
    return replace(status(location, agent), changed=changed)


def _read(location: Location, setup: HookSetup) -> tuple[SettingsFile, HookSettings | PiExtension]:
    file = SettingsFile.read(location.root / setup.file)
    return file, HookSettings(setup, file) if setup.events else PiExtension(setup, file)


def _duplicate_hook_file(location: Location, setup: HookSetup) -> Path | None:
    return next(filter(_has_hooks, other_hook_files(setup, location.root)), None)


def _main_worktree_dir(root: Path) -> Path | None:
    """Return the folder in the repository's main worktree that corresponds to the root."""
    answer = git.output_or_none(root, "rev-parse", "--git-common-dir", "--show-prefix") or ""
    common, _, prefix = answer.partition("\n")
    folder = (root / common).resolve()
    return folder.parent / prefix if folder.name == ".git" else None


def _has_hooks(path: Path) -> bool:
    try:
        return runs_driftctl(SettingsFile.read(path).text or "")
    except (DriftError, OSError):
        return False


def _record_path(location: Location, setup: HookSetup) -> Path:
    return location.store / f"hooks-{setup.name}.json"


def _folders(setup: HookSetup) -> list[Path]:
    """Return the folders that an install may create, deepest first."""
    return list(Path(setup.slash_command_file or setup.file).parents)[:-1]


def _remove_folders(location: Location, setup: HookSetup, before: _InstallRecord) -> None:
    for folder in _folders(setup):
        if str(folder) not in before.folders:
            with suppress(OSError):  # It holds something else, or is a link.
                (location.root / folder).rmdir()


def _warn_if_shared(location: Location, file: SettingsFile, reporter: Reporter) -> None:
    name = target = file.target
    if target.is_relative_to(location.root):
        name = target.relative_to(location.root)
    else:
        reporter.warn(f"{file.path} links to a file outside the project, so the hooks are in {target}.")
    listed = git.output_or_none(
        target.parent, "ls-files", "-t", "--cached", "--others", "--exclude-standard", "--", target.name
    )
    if listed and listed.startswith("?"):
        reporter.warn(f"{name} names a path on this machine, and would be committed. Add it to .git/info/exclude.")
    elif listed:
        reporter.warn(f"git tracks {name}, and the hooks name a path on this machine. Do not commit that change.")
