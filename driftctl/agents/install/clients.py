"""Each client's hook setup, and the other files from which it loads hooks."""

import os
from pathlib import Path

from driftctl.agents.adapter import HookSetup, load_adapter
from driftctl.model.clients import CLIENTS

SETUPS = {name: load_adapter(name).SETUP for name in CLIENTS}


def other_hook_files(setup: HookSetup, root: Path) -> list[Path]:
    variable, subdir, default = setup.user_dir
    override = os.environ.get(variable)
    user_dir = Path(override, subdir) if override else Path(os.path.expanduser("~"), default)
    folders = [user_dir, (root / setup.file).parent]
    if setup.repository_wide:
        top = next((it for it in (root, *root.parents) if os.path.lexists(it / ".git")), root)
        folders += [(it / setup.file).parent for it in root.parents if it.is_relative_to(top)]
    own = os.path.realpath(root / setup.file)
    return [it / name for it in folders for name in setup.shared_files if os.path.realpath(it / name) != own]
