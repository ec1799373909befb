"""How the guard stands."""

from driftctl.guard.brake.text import command, standing_rows
from driftctl.guard.commands import GuardState
from driftctl.storage.guard_state import WHOLE_PROJECT, Mode
from driftctl.text.phrases import counted
from driftctl.views import json
from driftctl.views.brake import standing_document
from driftctl.views.formatting import iso_time, local_time
from driftctl.views.terminal import Terminal

_MEANINGS = {
    Mode.RECORD: "record: it says nothing to the agent",
    Mode.HINT: "hint: it tells the agent, and refuses a call only at the limit",
    Mode.ENFORCE: "enforce: it hints, then refuses a repeated call, then stops the run",
}
_MEANINGS_IN_PYTHON = {
    Mode.RECORD: "record: it only counts",
    Mode.HINT: "hint: it stops a task only at the limit",
    Mode.ENFORCE: "enforce: it stops a task at the limit, and one that keeps repeating a call",
}


def guard_rows(state: GuardState) -> list[tuple[str, str]]:
    paused = f"paused. {command(state.site, 'resume')} goes back to {state.mode}"
    meanings = _MEANINGS if state.site.name is None else _MEANINGS_IN_PYTHON
    rows = [("Guard", paused if state.paused else meanings[state.mode])]
    for session, gate in sorted(state.gates.items()):
        place = "the whole project" if session == WHOLE_PROJECT else f"session {session}"
        checks = "; ".join([*gate.done_when, *gate.commands])
        idle = ", but it refuses nothing in this mode" if state.mode is Mode.RECORD else ""
        rows.append(("Gate", f"armed for {place}{idle}" + (f". Done when: {checks}" if checks else "")))
    rows += [("Gate", "not armed")] if not state.gates and state.site.name is None else []
    return [*rows, *standing_rows(state.site, state.brake, acts=state.brakes)]


def fault_lines(state: GuardState) -> list[str]:
    """One for each of the latest few causes."""
    latest = {it.message: it.time for it in state.faults}
    unread = [state.brake.trouble] if state.brake.trouble and state.brake.trouble not in latest else []
    place = "hook" if state.site.name is None else "task"
    return unread + [
        f"A fault in {counted(sum(it.message == message for it in state.faults), place)}, "
        f"last at {local_time(time)}, let the agent go on: {message}"
        for message, time in sorted(latest.items(), key=lambda it: it[1])[-3:]
    ]


def show_guard(terminal: Terminal, state: GuardState) -> None:
    for name, value in (*guard_rows(state), *(("Degraded", line) for line in fault_lines(state))):
        terminal.line((f"{name:<10}", "bold red" if name == "Degraded" else "bold"), value)


def guard_document(state: GuardState) -> json.Document:
    return {
        "mode": state.mode,
        "paused": state.paused,
        "armed": bool(state.gates),
        "gates": [{"session": n or None, "done_when": gate.done_when} for n, gate in sorted(state.gates.items())],
        "brake": standing_document(state.brake),
        "faults": [{"time": iso_time(it.time), "message": it.message} for it in state.faults],
    }
