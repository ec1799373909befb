"""Each client's hook setup, and the files from which it loads hooks."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from driftctl.agents.adapter import HookSetup, Scope, load_adapter
from driftctl.model.clients import CLIENTS

SETUPS = {name: load_adapter(name).SETUP for name in CLIENTS}


class Target(NamedTuple):
    """One place where hooks can be installed."""

    setup: HookSetup
    scope: Scope
    folder: Path
    """The project's root, or the folder of the user's own settings for the client."""

    @property
    def file(self) -> Path:
        return self.folder / (self.setup.file if self.scope is Scope.LOCAL else self.setup.user_file)

    @property
    def slash_command_file(self) -> Path | None:
        return self.file.parent / self.setup.slash_command_file if self.setup.slash_command_file else None

    @property
    def install_command(self) -> str:
        return f"driftctl hooks install {'' if self.scope is Scope.LOCAL else '--global '}--agent {self.setup.name}"


def global_target(setup: HookSetup) -> Target:
    variable, subdir, default = setup.user_dir
    override = os.environ.get(variable)
    folder = Path(override, subdir) if override else Path("~", default)
    return Target(setup, Scope.GLOBAL, Path(os.path.abspath(os.path.expanduser(folder))))


def found_clients() -> list[str]:
    """Return the clients that are on PATH, or have a settings folder. Some have no program that is on PATH."""
    return [name for name, it in SETUPS.items() if global_target(it).folder.is_dir() or shutil.which(it.program)]


def other_hook_files(setup: HookSetup, root: Path) -> list[Path]:
    """Return the files whose hooks the client runs beside the project's own. Later ones take precedence."""
    folders = [global_target(setup).file.parent, (root / setup.file).parent]
    if setup.repository_wide:
        top = next((it for it in (root, *root.parents) if os.path.lexists(it / ".git")), root)
        folders += [(it / setup.file).parent for it in root.parents if it.is_relative_to(top)]
    own = os.path.realpath(root / setup.file)
    return [it / name for it in folders for name in setup.shared_files if os.path.realpath(it / name) != own]


def settings_files(setup: HookSetup, root: Path | None) -> list[Path]:
    """Return the client's settings files, in the project if there is one. The first that has a setting decides it."""
    return [root / setup.file, *reversed(other_hook_files(setup, root))] if root else [global_target(setup).file]
