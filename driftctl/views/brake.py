"""The brake as JSON. Its words are in `workflows.brake.text`, because a chat shows them too."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from driftctl.guard.brake.limits import ANY_CLIENT, Limits, in_force
from driftctl.guard.brake.run_status import BrakeStatus, RunProgress
from driftctl.model.runs import Limit, RunRecord
from driftctl.views.formatting import iso_time
from driftctl.views.json import Document
from driftctl.views.terminal import Terminal

if TYPE_CHECKING:
    from driftctl.guard.brake.calibration import Calibrated


def show_lines(terminal: Terminal, lines: Sequence[str]) -> None:
    for line in lines:
        terminal.line(line)


def standing_document(standing: BrakeStatus) -> Document:
    return {
        "limits": limits_document(standing.limits),
        "budget": standing.budget or None,
        "watched": standing.watched,
        "stopped": standing.stopped,
        "mistaken": standing.mistaken,
        "excluded": standing.excluded,
        "running": list(map(_gauge, standing.running)),
        "stops": list(map(_gauge, standing.stops)),
    }


def calibration_document(done: "Calibrated", budget: int) -> Document:
    """The keys at the top are those of the client that ran last."""
    clients = [
        {
            "client": _client(it.client),
            "limit": it.learnt.length if it.learnt else None,
            "runs": it.runs,
            "needed": it.needed,
            "cut_short": it.cut_short,
            "left_out": dict(it.left_out),
            "holds": _limit(held) if (held := in_force(done.limits, it.client, budget)) else None,
        }
        for it in done.lessons
    ]
    return {**clients[0], **done.promise._asdict(), "clients": clients}


def limits_document(limits: Limits) -> list[Document]:
    return [{"client": _client(client), **_limit(it)} for client, it in sorted(limits.items())]


def run_document(run: RunRecord) -> Document:
    return {
        "id": run.id,
        "client": run.client,
        "task": run.task or None,
        "subagent": run.subagent or None,
        "session": run.session,
        "started": iso_time(run.started),
        "active": iso_time(run.active),
        "calls": run.calls,
        "tokens": run.tokens,
        "stopped": run.was_stopped,
        "reason": run.reason or None,
        "feedback": run.feedback,
    }


def _gauge(it: RunProgress) -> Document:
    measure = it.limit.measure if it.limit else None
    return run_document(it.run) | {"length": it.length, "limit": it.allowed, "measure": measure}


def _limit(it: Limit) -> Document:
    return {
        "limit": it.length,
        "measure": it.measure,
        "source": it.source,
        "runs": it.runs,
        "alpha": it.alpha,
        "confidence": it.confidence,
        "time": None if it.time is None else iso_time(it.time),
    }


def _client(client: str) -> str | None:
    return None if client == ANY_CLIENT else client
