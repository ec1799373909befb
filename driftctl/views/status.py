"""The state of the store."""

from driftctl.text.words import counted
from driftctl.views import documents
from driftctl.views.runs import check_document
from driftctl.views.terminal import Terminal
from driftctl.views.wording import iso_time, local_time, money, size
from driftctl.workflows.check_text import check_text, green_text
from driftctl.workflows.status import Status

_LISTED = 5


def show_status(terminal: Terminal, status: Status) -> None:
    rows = [("Project", str(status.root)), ("Store", f"{status.store}{' (a replay)' if status.replay else ''}")]
    if not status.last:
        rows.append(("Steps", "none yet. Start with `driftctl snapshot`."))
    else:
        when = local_time(status.last.time)
        rows.append(("Size", size(status.size)))
        rows.append(("Steps", f"{status.last.number:,} in {counted(status.sessions, 'session')}, the last at {when}"))
        rows.append(("Files", f"{status.files:,} stored, {len(status.skipped):,} skipped"))
        rows += [("", f"{path}: {reason}") for path, reason in sorted(status.skipped.items())[:_LISTED]]
        pending = f", and {counted(status.pending_steps, 'step')} yet to be analysed" if status.pending_steps else ""
        rows.append(("Findings", f"{status.open_findings:,} open{pending}"))
        no_green = "none yet. `driftctl run -- COMMAND` records a check."
        rows += [] if status.replay else [("Green", green_text(status.green) if status.green else no_green)]
        rows += [("Failing", check_text(status.failing))] if status.failing else []
        spent = [money(status.spend.usd), "" if status.spend.tokens is None else counted(status.spend.tokens, "token")]
        rows += [("Spent", ", ".join(filter(None, spent)))] if any(spent) else []
        rows += [("Degraded", reason) for reason in status.degraded] or [("Health", "nothing is degraded")]
    for name, value in rows:
        terminal.line((f"{name:<10}", "bold red" if name == "Degraded" else "bold"), value)


def status_document(status: Status) -> documents.Document:
    return {
        "project": str(status.root),
        "store": str(status.store),
        "replay": status.replay,
        "size_bytes": status.size,
        "steps": status.last.number if status.last else 0,
        "last_step": status.last and status.last.number,
        "last_time": status.last and iso_time(status.last.time),
        "sessions": status.sessions,
        "files": status.files,
        "skipped": documents.skipped(status.skipped),
        "open_findings": status.open_findings,
        "pending_steps": status.pending_steps,
        "cost_usd": status.spend.usd,
        "tokens": status.spend.tokens,
        "last_green": status.green and status.green.check.step,
        "green_holds": status.green and not status.green.changed_since,
        "failing": check_document(status.failing),
        "degraded": status.degraded,
    }
