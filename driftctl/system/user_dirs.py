"""The user's folders. Every hook asks for them, and importing platformdirs takes as long as starting Python."""

import os
import sys


def state_folder() -> str:
    moved = os.environ.get("DRIFTCTL_HOME")
    return os.path.expanduser(moved) if moved else _own_folder("XDG_STATE_HOME", "~/.local/state")


def config_folder() -> str:
    return _own_folder("XDG_CONFIG_HOME", "~/.config")


def _own_folder(variable: str, usual: str) -> str:
    base = os.environ.get(variable, "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/Library/Application Support" if sys.platform == "darwin" else usual)
    return os.path.join(base, "driftctl")
