"""Holding what an agent says against the project."""

import os
from collections.abc import Sequence

from driftctl.guard.dialogue import Dialogue
from driftctl.model.alarms import Alarm
from driftctl.model.runs import WatchedRun
from driftctl.model.steps import BASELINE
from driftctl.snapshots import git
from driftctl.workflows.live.watch import Watch

_FOLDERS_SEARCHED = 20_000


def judge_message(watch: Watch, run: WatchedRun, message: str) -> tuple[list[Alarm], Sequence[str]]:
    """The alarms, and the agent's latest claims."""
    ledger = watch.project.index.ledger
    last_own = ledger.session_spans().get(watch.session, (0, 0))[1]
    dialogue = Dialogue(watch.settings, run.notes.dialogue)
    alarms = dialogue.said(
        watch.without_secrets(message),
        exists=lambda name: _exists(watch, name),
        files_changed=last_own > BASELINE,
    )
    run.notes.dialogue = dialogue.to_json()
    return list(alarms), dialogue.latest_claims


def _exists(watch: Watch, name: str) -> bool:
    """As a path or the end of one, now or at any step, or as a branch. In doubt, it does."""
    root = watch.location.root
    tail = name.removeprefix(f"{root}/").removeprefix("./").rstrip("/")
    if any(os.path.lexists(os.path.join(it, os.path.expanduser(name))) for it in (root, watch.event.folder)):
        return True
    if watch.project.index.ledger.ever_held(tail):
        return True
    branches = git.ask(root, "for-each-ref", "--format=%(refname)") or ""
    if any(ref.endswith(f"/{tail}") for ref in branches.split()):
        return True
    for searched, (folder, folders, _) in enumerate(os.walk(root)):  # For ignored files.
        if searched > _FOLDERS_SEARCHED or os.path.lexists(os.path.join(folder, tail)):
            return True
        folders[:] = [it for it in folders if it != ".git"]
    return False
