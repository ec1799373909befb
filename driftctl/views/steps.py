"""Shows steps, for `snapshot`, `log` and `watch`."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from driftctl.model.prompts import Spend
from driftctl.model.steps import BASELINE, Cause, Change, Skip, Status
from driftctl.project.log import LoggedStep
from driftctl.record.snapshot import Snapshot
from driftctl.record.watch import WatchUpdate
from driftctl.text.costs import missing_price, short_cost
from driftctl.text.decoding import printable
from driftctl.text.phrases import counted, shortened, truncated
from driftctl.views import json
from driftctl.views.findings import show_findings
from driftctl.views.formatting import call_text, iso_time, local_time, prompt_text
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
    }


def show_log(terminal: Terminal, steps: Sequence[LoggedStep], *, is_unfiltered: bool) -> None:
    """Print the steps. `is_unfiltered` is false if their changes have been filtered by path."""
    width, session, prompt = len(str(steps[-1].step.number)), None, None
    for logged in steps:
        step = logged.step
        if step.pruned:
            first, last = step.previous + 1, step.number - 1
            pruned = f"Step {last} was" if step.pruned == 1 else f"Steps {first} to {last} were"
            terminal.line((f"{pruned} pruned, and folded into step {step.number}", "dim"))
        if step.session != session:
            terminal.line((f"Session {step.session}", "bold"))
            session, prompt = step.session, None
        if logged.prompt and logged.prompt != prompt:
            heading = f"Prompt {(prompt := logged.prompt).number}  "
            terminal.line((heading, "bold cyan"), truncated(prompt_text(prompt), terminal.width - len(heading)))
        elif prompt and not logged.prompt:
            terminal.line(("No prompt", "dim"))
            prompt = None
        cause = step.head[:10] if step.cause is Cause.REPLAY and step.head else step.cause
        lines = "+{} -{}".format(*logged.lines) if logged.lines and any(logged.lines) else ""
        who = shortened(step.subject, 44 - len(lines)) if step.subject else step.actor
        remarks = [who, lines, short_cost(logged.spend)]
        terminal.line(
            (f"{step.number:>{width + 2}}", "bold"),
            (f"  {local_time(step.time)}  ", "dim"),
            cause,
            *((f"  [{label}]", "magenta") for label in logged.labels),
            *(f"  {remark}" for remark in remarks if remark),
        )
        indent = " " * (width + 4)
        if logged.call:
            terminal.line(indent, (shortened(call_text(logged.call), terminal.width - len(indent)), "dim"))
        if not step.previous and is_unfiltered:
            terminal.line(indent, counted(len(logged.changes), "file"))
        else:
            show_changes(terminal, logged.changes, indent)
    unpriced = [it.spend for it in steps if it.spend.unpriced_tokens]
    models = tuple(sorted({model for it in unpriced for model in it.unpriced_models}))
    if note := missing_price(Spend(unpriced_tokens=sum(it.unpriced_tokens for it in unpriced), unpriced_models=models)):
        terminal.line((note, "dim"))


def log_document(steps: Sequence[LoggedStep]) -> json.Document:
    return {"steps": [_step_document(logged) for logged in steps]}


def _step_document(logged: LoggedStep) -> json.Document:
    step = logged.step
    return {
        "step": step.number,
        "session": step.session,
        "time": iso_time(step.time),
        "label": logged.labels[-1] if logged.labels else None,
        "labels": logged.labels,
        "actor": step.actor,
        "head": step.head,
        "subject": step.subject,
        "changes": [json.change(change) for change in logged.changes],
        "cost_usd": logged.spend.usd,
        "tokens": logged.spend.tokens,
        "cause": step.cause,
        "prompt": logged.prompt and logged.prompt.number,
        "command": logged.call and call_text(logged.call),
        "added": logged.lines and logged.lines[0],
        "removed": logged.lines and logged.lines[1],
        "pruned_before": step.pruned,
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
