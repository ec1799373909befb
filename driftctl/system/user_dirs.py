"""The user's state and config folders. platformdirs is avoided: importing it would double a hook's start-up time."""

import os
import sys


def state_folder() -> str:
    override = os.environ.get("DRIFTCTL_HOME")
    return os.path.expanduser(override) if override else _xdg_folder("XDG_STATE_HOME", "~/.local/state")


def config_folder() -> str:
    return _xdg_folder("XDG_CONFIG_HOME", "~/.config")


def _xdg_folder(variable: str, default: str) -> str:
    base = os.environ.get(variable, "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/Library/Application Support" if sys.platform == "darwin" else default)
    return os.path.join(base, "driftctl")
