"""Shows the status of the store, the guard and the daemon."""

from collections.abc import Sequence

from driftctl.agents.adapter import Scope
from driftctl.agents.install.hook_status import AgentHooks
from driftctl.maintenance.status import Status
from driftctl.model.daemon_status import DaemonStatus
from driftctl.runner.results import check_text, green_text
from driftctl.storage.index.deferred import Progress
from driftctl.text.costs import full_cost, missing_price
from driftctl.text.phrases import counted
from driftctl.views import json
from driftctl.views.formatting import iso_time, local_time, size
from driftctl.views.guard import active_guard_rows, error_lines, guard_document
from driftctl.views.run import check_document
from driftctl.views.terminal import Terminal

_MAX_SKIPPED = 5


def daemon_text(status: DaemonStatus) -> str:
    if not status.pid:
        return "not running"
    if not status.is_ready:
        return f"starting or busy, as process {status.pid}"
    how = f"it scans at every step, because {status.why_scanning}" if status.why_scanning else "it watches the files"
    return f"running as process {status.pid}; {how}"


def daemon_document(status: DaemonStatus) -> json.Document:
    return {
        "running": status.pid is not None,
        "pid": status.pid,
        "socket": status.socket,
        "watching": bool(status.pid and status.is_ready and not status.why_scanning),
        "why_scanning": status.why_scanning,
    }


def show_status(terminal: Terminal, status: Status, hooks: Sequence[AgentHooks], daemon: DaemonStatus) -> None:
    rows = [("Project", str(status.root)), ("Store", f"{status.store}{' (a replay)' if status.replay else ''}")]
    if status.last or not status.is_readable:
        rows.append(("Size", size(status.size)))
    else:
        rows.append(("Steps", "none yet. Start with `driftctl snapshot`."))
    if status.last and status.is_readable:
        when = local_time(status.last.time)
        pruned = f", and {gone:,} pruned" if (gone := status.last.number - status.steps) else ""
        rows.append(("Steps", f"{status.steps:,} in {counted(status.sessions, 'session')}, the last at {when}{pruned}"))
        rows += [("Prompts", f"{status.prompts:,}")] if status.prompts else []
        rows.append(("Files", f"{status.files:,} stored, {len(status.skipped):,} skipped"))
        rows += [("", f"{path}: {reason}") for path, reason in sorted(status.skipped.items())[:_MAX_SKIPPED]]
        rows += [("Storing", _storing_text(status.storing))] if status.storing else []
        pending = f", and {counted(status.pending_steps, 'step')} yet to be analysed" if status.pending_steps else ""
        rows.append(("Findings", f"{status.open_findings:,} open{pending}"))
        rows += [("Green", green_text(status.green))] if status.green else []
        rows += [("Failing", check_text(status.failing))] if status.failing else []
        rows += [("Spent", spent)] if (spent := full_cost(status.spend)) else []
        rows += [("", note)] if (note := missing_price(status.spend)) else []
    if not status.replay:
        rows += [("Hooks", ", ".join(map(_hooks_name, hooks)))] if hooks else []
        rows += active_guard_rows(status.guard, has_hooks=bool(hooks)) if status.guard else []
        rows += [("Daemon", daemon_text(daemon))] if daemon.pid else []
    rows += [("Upkeep", hint) for hint in status.hints]
    healthy = [("Health", "nothing is degraded")] if status.last else []
    rows += [("Degraded", reason) for reason in _degraded(status, hooks)] or healthy
    terminal.status_rows(rows)


def status_document(status: Status, hooks: Sequence[AgentHooks], daemon: DaemonStatus) -> json.Document:
    return {
        "project": str(status.root),
        "store": str(status.store),
        "replay": status.replay,
        "size_bytes": status.size,
        "steps": status.steps if status.is_readable else None,
        "pruned_steps": status.last.number - status.steps if status.last else 0,
        "last_step": status.last and status.last.number,
        "last_time": status.last and iso_time(status.last.time),
        "sessions": status.sessions,
        "files": status.files,
        "skipped": json.skipped(status.skipped),
        "open_findings": status.open_findings,
        "pending_steps": status.pending_steps,
        "storing": status.storing and status.storing._asdict(),
        "prompts": status.prompts,
        **json.spend(status.spend),
        "last_green": status.green and status.green.check.step,
        "green_holds": status.green and not status.green.changed_since,
        "failing": check_document(status.failing),
        "degraded": _degraded(status, hooks),
        "guard": status.guard and guard_document(status.guard),
        "hooks": [{"agent": it.agent, "scope": it.scope, "file": str(it.file), "fault": it.error} for it in hooks],
        "daemon": daemon_document(daemon),
        "upkeep": status.hints,
    }


def _hooks_name(hooks: AgentHooks) -> str:
    return hooks.agent if hooks.scope is Scope.LOCAL else f"{hooks.agent} ({hooks.scope})"


def _storing_text(progress: Progress) -> str:
    left = f"{progress.files_left:,} of {counted(progress.files, 'file')} ({size(progress.bytes_left)})"
    return f"step {progress.step} in the background; {left} to go. `driftctl snapshot` waits for it."


def _degraded(status: Status, hooks: Sequence[AgentHooks]) -> list[str]:
    broken = [f"The hooks for {_hooks_name(it)} do not work: {it.error}" for it in hooks if it.error]
    return [*status.degraded, *broken, *(error_lines(status.guard) if status.guard else ())]
