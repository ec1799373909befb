"""Shows the status of alerts and of the export, and what was sent."""

from collections.abc import Sequence

from driftctl.notify.alerts.delivery import AlertStatus, Outcome
from driftctl.notify.otel.endpoint import Signal
from driftctl.notify.otel.export import Pending, Sent
from driftctl.text.phrases import counted
from driftctl.views.formatting import money
from driftctl.views.json import Document
from driftctl.views.terminal import Terminal


def alerts_document(status: AlertStatus) -> Document:
    return {
        "receivers": status.receivers,
        "cost_usd": status.cost,
        "waiting": status.waiting,
        "degraded": status.problems,
    }


def show_alerts(terminal: Terminal, status: AlertStatus) -> None:
    if status.receivers:
        terminal.line(f"Loops, stops and findings that cost {money(status.cost)} or more are sent to:")
    else:
        terminal.line("Alerts are off. `driftctl config set alerts.urls URL` switches them on.")
    for receiver in status.receivers:
        terminal.line(f"  {receiver}")
    if status.waiting:
        terminal.line(f"Waiting: {counted(status.waiting, 'alert')}.")
    for error in status.problems:
        terminal.line((error, "red"))


def outcomes_document(outcomes: Sequence[Outcome]) -> Document:
    return {"alerts": [{"receiver": it.receiver, "sent": not it.failure, "error": it.failure} for it in outcomes]}


def show_outcomes(terminal: Terminal, outcomes: Sequence[Outcome]) -> None:
    if not outcomes:
        terminal.line("No alert is waiting.")
    for outcome in outcomes:
        if outcome.failure:
            terminal.say(f"driftctl: Could not send to {outcome.receiver}: {outcome.failure.rstrip('.')}.")
        else:
            terminal.line(f"Sent to {outcome.receiver}")


def pending_document(pending: Pending) -> Document:
    return {
        "spans": pending.calls + pending.runs,
        "calls": pending.calls,
        "runs": pending.runs,
        "counters": pending.counters,
        "passed_over": pending.passed_over,
        "last_error": pending.last_error,
        "last_loss": pending.last_loss,
    }


def show_pending(terminal: Terminal, pending: Pending) -> None:
    terminal.line(f"Waiting: {waiting}." if (waiting := _pending_text(pending)) else "Nothing is waiting.")
    if pending.passed_over:
        terminal.line(f"Skipped because of export.backlog: {counted(pending.passed_over, 'older span')}.")
    if pending.last_error:
        terminal.line(f"The last export failed. {pending.last_error}.")
    if pending.last_loss:
        terminal.line(pending.last_loss)


def sent_document(sent: Sent) -> Document:
    return {
        "receivers": {it.value: sent.routes[it].display_url if it in sent.routes else None for it in Signal},
        "sent": {f"{it.noun}s": sent.counts[it] for it in Signal},
        "dropped": {f"{it.noun}s": sent.dropped[it] for it in Signal},
        "warnings": sent.warnings,
        "passed_over": sent.passed_over,
        "error": " ".join(filter(None, (sent.loss, sent.error))) or None,
    }


def show_sent(terminal: Terminal, sent: Sent) -> None:
    for signal, route in sent.routes.items():
        if sent.counts[signal]:
            terminal.line(f"Sent {counted(sent.counts[signal], signal.noun)} to {route.display_url}")
    if sent.passed_over:
        terminal.warn(f"Skipped {counted(sent.passed_over, 'older span')} because of export.backlog.")
    for warning in sent.warnings:
        terminal.warn(warning)
    if sent.loss:
        terminal.say(f"driftctl: {sent.loss}")
    if sent.error:
        waiting = _pending_text(sent.left)
        advice = f"Waiting for the next export: {waiting}." if waiting else "Check its address and headers."
        terminal.say(f"driftctl: Could not export to {sent.error}.\n{advice}")
    elif not any(sent.counts.values()) and not sent.loss:
        terminal.line("Nothing new to export.")


def _pending_text(pending: Pending) -> str:
    counts = {"run": pending.runs, "call": pending.calls, "counter": pending.counters}
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)
