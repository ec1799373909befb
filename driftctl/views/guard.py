"""Shows the guard's mode, gates, limits and recent errors."""

from driftctl.guard.brake.text import brake_rows, command
from driftctl.guard.commands import GuardStatus
from driftctl.storage.guard_state import WHOLE_PROJECT, Mode
from driftctl.text.phrases import counted
from driftctl.views import json
from driftctl.views.brake import brake_document
from driftctl.views.formatting import iso_time, local_time
from driftctl.views.proxy import past_hold_text
from driftctl.views.terminal import Terminal

_MODE_TEXTS = {
    Mode.RECORD: "record: it says nothing to the agent",
    Mode.HINT: "hint: it tells the agent, and refuses a call only at the limit",
    Mode.ENFORCE: "enforce: it hints, then refuses a repeated call, then stops the run",
}
_NAMED_BRAKE_MODE_TEXTS = {
    Mode.RECORD: "record: it only counts",
    Mode.HINT: "hint: it stops a task only at the limit",
    Mode.ENFORCE: "enforce: it stops a task at the limit, and one that keeps repeating a call",
}


def guard_rows(state: GuardStatus) -> list[tuple[str, str]]:
    paused = f"paused. {command(state.target, 'resume')} goes back to {state.mode}"
    mode_texts = _MODE_TEXTS if state.target.name is None else _NAMED_BRAKE_MODE_TEXTS
    rows = [("Guard", paused if state.paused else mode_texts[state.mode])]
    for session, gate in sorted(state.gates.items()):
        scope = "the whole project" if session == WHOLE_PROJECT else f"session {session}"
        conditions = "; ".join([*gate.done_when, *gate.commands])
        note = ", but it refuses nothing in this mode" if state.mode is Mode.RECORD else ""
        rows.append(("Gate", f"armed for {scope}{note}" + (f". Done when: {conditions}" if conditions else "")))
    rows += [("Gate", "not armed")] if not state.gates and state.target.name is None else []
    rows += brake_rows(state.target, state.brake, is_enforced=state.is_enforced)
    return rows + [("Held", past_hold_text(it)) for it in state.brake.holds[:3]]


def active_guard_rows(state: GuardStatus, *, has_hooks: bool) -> list[tuple[str, str]]:
    """Return the rows of only those parts that are in use."""
    brake = state.brake
    has_limit = bool(brake.limits or brake.budget)
    is_used = has_hooks or brake.recorded or state.paused or state.gates or has_limit
    unused = {"Gate": not state.gates, "Limit": not has_limit}
    return [row for row in guard_rows(state) if is_used and not unused.get(row[0])]


def error_lines(state: GuardStatus) -> list[str]:
    """Return a line for each of the latest three distinct errors."""
    latest = {it.message: it.time for it in state.errors}
    read_errors = [state.brake.read_error] if state.brake.read_error and state.brake.read_error not in latest else []
    noun = "hook" if state.target.name is None else "task"
    return read_errors + [
        f"An error in {counted(sum(it.message == message for it in state.errors), noun)}, "
        f"last at {local_time(time)}, let the agent go on: {message}"
        for message, time in sorted(latest.items(), key=lambda it: it[1])[-3:]
    ]


def show_guard(terminal: Terminal, state: GuardStatus) -> None:
    terminal.status_rows([*guard_rows(state), *(("Degraded", line) for line in error_lines(state))])


def guard_document(state: GuardStatus) -> json.Document:
    return {
        "mode": state.mode,
        "paused": state.paused,
        "armed": bool(state.gates),
        "gates": [{"session": n or None, "done_when": gate.done_when} for n, gate in sorted(state.gates.items())],
        "brake": brake_document(state.brake),
        "faults": [{"time": iso_time(it.time), "message": it.message} for it in state.errors],
    }
