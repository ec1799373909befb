"""Commands that the user types into the chat. The prompt hook answers them, so they never reach the model."""

from collections.abc import Sequence

from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.guard import commands, messages
from driftctl.guard.brake import limits, run_status, text
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.agent_events import Action, Agent, Verdict
from driftctl.model.runs import Feedback
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.text.decoding import printable

_MARKS = {"mistaken": Feedback.MISTAKEN, "exclude": Feedback.EXCLUDED}
_HELP = {
    "status": "the mode, the limit, and the latest runs",
    "reset": "forget the calls and refusals that have been counted",
    "calibrate": "learn this client's limit from its good runs",
    "mistaken [ID]": "say that the last stop here, or that of run ID, was of a good run",
    "exclude [ID]": "leave the last run here, or run ID, out of calibration",
}


def answer(location: Location, agent: Agent, words: Sequence[str]) -> Verdict:
    """It is no request: it starts no run, makes no step and sets no goal."""
    try:
        lines = _lines(BrakeTarget(location), load_config(location.root).settings, agent, words)
    except (DriftError, OSError) as error:
        lines = str(error).splitlines()
    return Verdict(Action.BLOCK, messages.with_prefix(*map(printable, lines)))


def _lines(target: BrakeTarget, settings: Settings, agent: Agent, words: Sequence[str]) -> Sequence[str]:
    match words:
        case [] | ["status"]:
            return _status(target, settings, agent)
        case ["reset"]:
            commands.reset(target, settings, Reporter())
            return ["The counts are cleared."]
        case ["calibrate"]:
            return _calibrate(target, settings, agent)
        case [mark, *run] if mark in _MARKS and len(run) < 2:
            marked = run_status.give_feedback(
                target, settings, run[0] if run else run_status.LAST, _MARKS[mark], task=agent.task
            )
            return [text.feedback_line(marked)]
    return ["The commands are:", *(f"  {name}: {meaning}" for name, meaning in _HELP.items())]


def _status(target: BrakeTarget, settings: Settings, agent: Agent) -> list[str]:
    state = commands.state(target, settings)
    rows = text.standing_rows(target, state.brake, acts=state.brakes)
    if gauge := run_status.latest(target, settings, agent.task):
        rows.append(("The last run here", text.progress(gauge)))
    troubles = [state.brake.trouble, *(it.message for it in state.faults[-1:])]
    rows += [("Degraded", it) for it in dict.fromkeys(troubles) if it]
    head = "The guard is paused." if state.paused else f"The guard's mode is {state.mode}."
    return [head, *(f"{name}: {value}" for name, value in rows)]


def _calibrate(target: BrakeTarget, settings: Settings, agent: Agent) -> list[str]:
    """On the terms of the limit that holds, so that a word in a chat does not weaken a promise."""
    from driftctl.guard.brake.calibration import CalibrationParams, calibrate

    state = commands.state(target, settings)
    known = limits.in_force(state.brake.limits, agent.client, budget=0)
    promise = (
        CalibrationParams(known.alpha, known.confidence, known.measure)
        if known and known.alpha
        else CalibrationParams()
    )
    done = calibrate(target, settings, Reporter(), promise, (), agent.client)
    return text.calibration_lines(target, done, settings.guard_budget, acts=state.brakes)
