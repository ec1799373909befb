"""What the proxy prints as it runs, and the answer to a held call."""

import select
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TextIO

from driftctl.config.value_types import ValueType, format_value
from driftctl.model.findings import Finding
from driftctl.storage.approvals import Answer, HeldCall
from driftctl.storage.location import Location
from driftctl.system.paths import command_line
from driftctl.views import json
from driftctl.views.findings import show_findings, show_message
from driftctl.views.terminal import Terminal, silence

_OUTCOMES = {
    Answer.APPROVED: "approved, and goes on",
    Answer.DENIED: "denied",
    "unanswered": "not answered",
    "dropped": "dropped before it had an answer",
}


def held_document(call: HeldCall, state: str) -> json.Document:
    facts = {"task": call.task, "session": call.session, "reason": call.reason, "finding": call.finding}
    return {"held": {"id": call.id, "state": state, **facts, "goes_on": call.goes_on}}


def outcome_text(call: HeldCall, state: str) -> str:
    then = (", and goes on" if call.goes_on else ", and is refused") if state == "unanswered" else ""
    return f"Call {call.id} was {_OUTCOMES[state]}{then}."


class ProxyLog:
    """What nobody is reading is dropped, because a full pipe or a paused terminal would stop the traffic."""

    def __init__(self, terminal: Terminal, location: Location | None, *, as_json: bool) -> None:
        self._terminal = terminal
        self._location = location
        self._as_json = as_json

    def begin(self, upstreams: Sequence[str]) -> None:
        recording = self._location.root if self._location else "nothing"
        text = f"Forwarding to {' and '.join(dict.fromkeys(upstreams))}, and recording {recording}. Ctrl-C stops."
        _if_read(sys.stderr, lambda: self._terminal.say(text))

    def warn(self, message: str) -> None:
        _if_read(sys.stderr, lambda: self._terminal.warn(message))

    def found(self, findings: Sequence[Finding]) -> None:
        for it in findings:
            self._report({"findings": [json.finding(it)]}, partial(show_findings, self._terminal, [it]))

    def held(self, call: HeldCall) -> None:
        def show() -> None:
            time = format_value(ValueType.DURATION, round(call.until - call.since, 3))
            self._terminal.line((f"Holding call {call.id}", "bold"), f" of session {call.session} for up to {time}.")
            if not call.finding or not call.goes_on:  # Else the finding has just said it.
                show_message(self._terminal, call.reason)
            for verb in ("approve", "deny"):
                self._terminal.line("  ", (command_line((verb, call.id, *where)), "dim"))

        where = (*self._location.store_option, *self._location.repo_option) if self._location else ()
        self._report(held_document(call, "waiting"), show)

    def released(self, call: HeldCall, state: str) -> None:
        self._report(held_document(call, state), lambda: self._terminal.line(outcome_text(call, state)))

    def _report(self, document: json.Document, show: Callable[[], None]) -> None:
        _if_read(sys.stdout, partial(self._terminal.json, document, one_line=True) if self._as_json else show)


def _if_read(stream: TextIO, write: Callable[[], None]) -> None:
    try:
        if select.select([], [stream], [], 0)[1]:
            write()
            stream.flush()
    except OSError:
        with suppress(OSError):
            silence(stream)
