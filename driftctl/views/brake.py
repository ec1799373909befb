"""The brake's JSON. Its text is in `guard.brake.text`, because chat commands show that too."""

from collections.abc import Sequence

from driftctl.guard.brake.calibration import CalibrationResult
from driftctl.guard.brake.limits import ANY_CLIENT, Limits, in_force
from driftctl.guard.brake.run_status import BrakeStatus, RunProgress
from driftctl.model.llm_messages import PastHold
from driftctl.model.runs import Limit, RunRecord
from driftctl.views.formatting import iso_time
from driftctl.views.json import Document
from driftctl.views.terminal import Terminal


def show_lines(terminal: Terminal, lines: Sequence[str]) -> None:
    for line in lines:
        terminal.line(line)


def brake_document(status: BrakeStatus) -> Document:
    return {
        "limits": limits_document(status.limits),
        "budget": status.budget or None,
        "watched": status.recorded,
        "stopped": status.stopped,
        "mistaken": status.mistaken,
        "excluded": status.excluded,
        "running": list(map(_progress_document, status.running)),
        "stops": list(map(_progress_document, status.stops)),
        "holds": list(map(_hold_document, status.holds)),
    }


def calibration_document(result: CalibrationResult, budget: int) -> Document:
    """Return every client's result. The top-level keys repeat those of the client that ran last."""
    clients = [
        {
            "client": _client(entry.client),
            "limit": entry.limit.length if entry.limit else None,
            "runs": entry.runs,
            "needed": entry.needed,
            "cut_short": entry.cut_short,
            "left_out": dict(entry.left_out),
            "holds": _limit_document(active) if (active := in_force(result.limits, entry.client, budget)) else None,
        }
        for entry in result.clients
    ]
    return {**clients[0], **result.params._asdict(), "clients": clients}


def limits_document(limits: Limits) -> list[Document]:
    return [{"client": _client(client), **_limit_document(it)} for client, it in sorted(limits.items())]


def run_document(run: RunRecord) -> Document:
    return {
        "id": run.id,
        "client": run.client,
        "task": run.task or None,
        "subagent": run.subagent or None,
        "session": run.session,
        "prompt": run.prompt,
        "started": iso_time(run.started),
        "active": iso_time(run.active),
        "calls": run.calls,
        "tokens": run.tokens,
        "stopped": run.was_stopped,
        "reason": run.reason or None,
        "feedback": run.feedback,
    }


def _progress_document(progress: RunProgress) -> Document:
    measure = progress.limit.measure if progress.limit else None
    length = {"length": progress.length, "limit": progress.allowed, "measure": measure}
    about = {"held": progress.is_held, "prompt_title": progress.prompt_title or None}
    return run_document(progress.run) | length | about


def _hold_document(hold: PastHold) -> Document:
    about = {"finding": hold.finding, "run": str(hold.run), "prompt": hold.prompt}
    return {"id": hold.id, "state": hold.outcome, "time": iso_time(hold.time), **about}


def _limit_document(limit: Limit) -> Document:
    return {
        "limit": limit.length,
        "measure": limit.measure,
        "source": limit.source,
        "runs": limit.runs,
        "alpha": limit.alpha,
        "confidence": limit.confidence,
        "time": None if limit.time is None else iso_time(limit.time),
    }


def _client(client: str) -> str | None:
    return None if client == ANY_CLIENT else client
