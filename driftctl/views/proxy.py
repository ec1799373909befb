"""Prints the proxy's log, and the answer to a held call."""

import select
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TextIO

from driftctl.config.value_types import ValueType, format_value
from driftctl.model.findings import Finding
from driftctl.model.llm_messages import HoldOutcome, PastHold
from driftctl.storage.approvals import HeldCall
from driftctl.storage.location import Location
from driftctl.system.paths import command_line
from driftctl.text.phrases import prompt_name, run_is_for
from driftctl.views import json
from driftctl.views.findings import show_findings, show_message
from driftctl.views.formatting import local_time
from driftctl.views.terminal import Terminal, silence


def held_document(call: HeldCall, state: str, location: Location | None) -> json.Document:
    data = {"task": call.task, "session": call.session, "reason": call.reason, "finding": call.finding}
    about = {"prompt": call.prompt, "prompt_text": call.prompt_text or None, "project": location and str(location.root)}
    return {"held": {"id": call.id, "state": state, **data, **about, "goes_on": call.goes_on}}


def outcome_text(call: HeldCall, outcome: HoldOutcome, project: str = "") -> str:
    then = {
        HoldOutcome.APPROVED: ", and goes on",
        HoldOutcome.UNANSWERED: ", and goes on" if call.goes_on else ", and is refused",
    }
    return f"{_call_name(call)}{project and f' in {project}'} was {outcome.text}{then.get(outcome, '')}."


def past_hold_text(hold: PastHold) -> str:
    return f"{_call_name(hold)} was {hold.outcome.text} at {local_time(hold.time)}."


def _call_name(call: HeldCall | PastHold) -> str:
    return f"Call {call.id}" + (f" of {prompt_name(call.prompt)}" if call.prompt else "")


class ProxyLog:
    """Drops output that would block, because a full pipe or a paused terminal must not stop the traffic."""

    def __init__(self, terminal: Terminal, location: Location | None, *, as_json: bool) -> None:
        self._terminal = terminal
        self._location = location
        self._as_json = as_json

    def log_start(self, upstreams: Sequence[str]) -> None:
        recording = self._location.root if self._location else "nothing"
        text = f"Forwarding to {' and '.join(dict.fromkeys(upstreams))}, and recording {recording}. Ctrl-C stops."
        _write_if_ready(sys.stderr, lambda: self._terminal.say(text))

    def warn(self, message: str) -> None:
        _write_if_ready(sys.stderr, lambda: self._terminal.warn(message))

    def log_findings(self, findings: Sequence[Finding]) -> None:
        for finding in findings:
            self._report({"findings": [json.finding(finding)]}, partial(show_findings, self._terminal, [finding]))

    def log_held(self, call: HeldCall) -> None:
        def show() -> None:
            timeout = format_value(ValueType.DURATION, round(call.until - call.since, 3))
            self._terminal.line((f"Holding call {call.id}", "bold"), f" of session {call.session} for up to {timeout}.")
            if call.prompt:
                self._terminal.line("  ", run_is_for(call.prompt, call.prompt_text))
            if not call.finding or not call.goes_on:  # Otherwise the finding has just shown the reason.
                show_message(self._terminal, call.reason)
            for verb in ("approve", "deny"):
                self._terminal.line("  ", (command_line((verb, call.id, *options)), "dim"))

        options = (*self._location.store_option, *self._location.repo_option) if self._location else ()
        self._report(held_document(call, "waiting", self._location), show)

    def log_released(self, call: HeldCall, outcome: HoldOutcome) -> None:
        document = held_document(call, outcome, self._location)
        self._report(document, lambda: self._terminal.line(outcome_text(call, outcome)))

    def _report(self, document: json.Document, show: Callable[[], None]) -> None:
        _write_if_ready(sys.stdout, partial(self._terminal.json, document, one_line=True) if self._as_json else show)


def _write_if_ready(stream: TextIO, write: Callable[[], None]) -> None:
    try:
        if select.select([], [stream], [], 0)[1]:
            write()
            stream.flush()
    except OSError:
        with suppress(OSError):
            silence(stream)
