"""How the guard stands."""

from driftctl.text.words import counted
from driftctl.views import documents
from driftctl.views.terminal import Terminal
from driftctl.views.wording import iso_time, local_time
from driftctl.workflows.live.control import GuardState
from driftctl.workflows.live.switches import WHOLE_PROJECT, Mode

_MEANINGS = {
    Mode.RECORD: "record: it says nothing to the agent",
    Mode.HINT: "hint: it tells the agent, and refuses no call",
    Mode.ENFORCE: "enforce: it hints, then refuses a repeated call, then stops the run",
}


def guard_rows(state: GuardState) -> list[tuple[str, str]]:
    paused = f"paused. `driftctl guard resume` goes back to {state.mode}"
    rows = [("Guard", paused if state.paused else _MEANINGS[state.mode])]
    for session, gate in sorted(state.gates.items()):
        place = "the whole project" if session == WHOLE_PROJECT else f"session {session}"
        checks = "; ".join([*gate.done_when, *gate.commands])
        idle = ", but it refuses nothing in this mode" if state.mode is Mode.RECORD else ""
        rows.append(("Gate", f"armed for {place}{idle}" + (f". Done when: {checks}" if checks else "")))
    return rows if state.gates else [*rows, ("Gate", "not armed")]


def fault_lines(state: GuardState) -> list[str]:
    """One for each of the latest few causes."""
    latest = {it.message: it.time for it in state.faults}
    return [
        f"A fault in {counted(sum(it.message == message for it in state.faults), 'hook')}, "
        f"last at {local_time(time)}, let the agent go on: {message}"
        for message, time in sorted(latest.items(), key=lambda it: it[1])[-3:]
    ]


def show_guard(terminal: Terminal, state: GuardState) -> None:
    for name, value in (*guard_rows(state), *(("Degraded", line) for line in fault_lines(state))):
        terminal.line((f"{name:<10}", "bold red" if name == "Degraded" else "bold"), value)


def guard_document(state: GuardState) -> documents.Document:
    return {
        "mode": state.mode,
        "paused": state.paused,
        "armed": bool(state.gates),
        "gates": [{"session": n or None, "done_when": gate.done_when} for n, gate in sorted(state.gates.items())],
        "faults": [{"time": iso_time(it.time), "message": it.message} for it in state.faults],
    }
