"""Shows steps, for `snapshot`, `log` and `watch`."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from driftctl.model.steps import BASELINE, Change, Skip, Status
from driftctl.record.snapshot import Snapshot
from driftctl.record.watch import WatchUpdate
from driftctl.text.decoding import printable
from driftctl.text.phrases import counted
from driftctl.views import json
from driftctl.views.findings import show_findings
from driftctl.views.terminal import Terminal

_MARKS = {
    Status.ADDED: ("A", "green"),
    Status.MODIFIED: ("M", "yellow"),
    Status.DELETED: ("D", "red"),
    Status.RENAMED: ("R", "cyan"),
}
_MAX_LISTED = 5


def change_name(change: Change) -> str:
    return f"{change.old_path} → {change.path}" if change.status is Status.RENAMED else change.path


def show_changes(terminal: Terminal, changes: Sequence[Change], indent: str, limit: int | None = _MAX_LISTED) -> None:
    for change in changes[:limit]:
        terminal.line(indent, _MARKS[change.status], f" {change_name(change)}")
    if limit and len(changes) > limit:
        terminal.line(indent, (f"and {len(changes) - limit:,} more", "dim"))


def say_skipped(terminal: Terminal, skipped: Mapping[str, Skip]) -> None:
    for path, reason in sorted(skipped.items())[:_MAX_LISTED]:
        terminal.say(f"Skipped {printable(path)}: {reason}")
    if len(skipped) > _MAX_LISTED:
        terminal.say(f"Skipped {len(skipped) - _MAX_LISTED:,} more. `driftctl status --json` lists them.")


def show_snapshot(terminal: Terminal, snapshot: Snapshot, *, quiet: bool) -> None:
    if not quiet:
        if snapshot.created:
            terminal.line((f"Step {snapshot.step}", "bold"), f": {_summary(snapshot)}")
        else:
            terminal.line(f"No change since step {snapshot.step}")
        if snapshot.prompt:
            terminal.line((f"Prompt {snapshot.prompt}", "bold"), " starts here")
        say_skipped(terminal, snapshot.newly_skipped)
    show_findings(terminal, snapshot.findings)
    if snapshot.pending and not quiet:
        terminal.say("Some analysis is pending. Later snapshots go on with it, and `driftctl drift` finishes it.")


def snapshot_document(snapshot: Snapshot) -> json.Document:
    return {
        "step": snapshot.step,
        "created": snapshot.created,
        "session": snapshot.session,
        "changes": [json.change(it) for it in snapshot.changes],
        "skipped": json.skipped(snapshot.skipped),
        "findings": [json.finding(it) for it in snapshot.findings],
        "pending": snapshot.pending,
        "started_prompt": snapshot.prompt,
    }


def _summary(snapshot: Snapshot) -> str:
    changes = snapshot.changes
    if snapshot.step == BASELINE:
        return f"the baseline, {counted(len(changes), 'file')}"
    if 0 < len(changes) <= 2:
        return ", ".join(f"{change.status} {change_name(change)}" for change in changes)
    counts = Counter(change.status for change in changes)
    return ", ".join(f"{counts[it]:,} {it}" for it in Status if counts[it]) or "only permissions or skipped files"


def show_update(terminal: Terminal, update: WatchUpdate, *, as_json: bool, quiet: bool) -> None:
    snapshot = update.snapshot and replace(update.snapshot, findings=update.findings, pending=False)
    if as_json:
        findings_only = {"created": False, "findings": [json.finding(it) for it in update.findings]}
        terminal.json(snapshot_document(snapshot) if snapshot else findings_only, one_line=True)
    elif snapshot:
        show_snapshot(terminal, snapshot, quiet=quiet)
    else:
        show_findings(terminal, update.findings)
    sys.stdout.flush()
