"""Decides where global and plugin hooks record. A client runs them in every folder."""

import os
from pathlib import Path

from driftctl.agents.adapter import HookSetup
from driftctl.config.files import load_config
from driftctl.storage.location import is_too_wide
from driftctl.worktree.git.layout import common_dir_of, read_or_empty, work_tree_of


def why_skipped(setup: HookSetup, folder: Path) -> str | None:
    """Return why a session that starts in the folder is not recorded, or None if it is."""
    folder = folder.resolve()
    # A dotfiles repository at ~ must not make a repository of every folder below it.
    if not (top := work_tree_of(folder)) or is_too_wide(top):
        return "this folder is not in a git repository" + (" below your home folder" if top else "")
    for excluded in load_config(top).settings.hooks_exclude:
        target = os.path.realpath(os.path.expanduser(excluded))
        if folder.is_relative_to(target) or common_dir_of(top).is_relative_to(target):
            return f"hooks.exclude has {excluded}"
    for root in (folder, *folder.parents)[: len(folder.parts) - len(top.parts) + 1]:
        if any(b"agent-event" in it and b"--store" in it for it in read_or_empty(root / setup.file).splitlines()):
            return f"the hooks in {root / setup.file} have a store of their own"
    return None
