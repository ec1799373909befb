"""Commands that the user types into the chat. The prompt hook answers them, so they never reach the model."""

from collections.abc import Sequence

from driftctl.config import files
from driftctl.config.settings import Settings
from driftctl.guard import commands, messages
from driftctl.guard.brake import limits, run_status, text
from driftctl.guard.brake.target import Site
from driftctl.model.agent_events import Action, Agent, Verdict
from driftctl.model.runs import Feedback
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Observer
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
        lines = _lines(Site(location), files.load(location.root, Observer()).settings, agent, words)
    except (DriftError, OSError) as error:
        lines = str(error).splitlines()
    return Verdict(Action.BLOCK, messages.signed(*map(printable, lines)))


def _lines(site: Site, settings: Settings, agent: Agent, words: Sequence[str]) -> Sequence[str]:
    match words:
        case [] | ["status"]:
            return _status(site, settings, agent)
        case ["reset"]:
            commands.reset(site, settings, Observer())
            return ["The counts are cleared."]
        case ["calibrate"]:
            return _calibrate(site, settings, agent)
        case [mark, *run] if mark in _MARKS and len(run) < 2:
            marked = run_status.give_feedback(
                site, settings, run[0] if run else run_status.LAST, _MARKS[mark], task=agent.task
            )
            return [text.feedback_line(marked)]
    return ["The commands are:", *(f"  {name}: {meaning}" for name, meaning in _HELP.items())]


def _status(site: Site, settings: Settings, agent: Agent) -> list[str]:
    state = commands.state(site, settings)
    rows = text.standing_rows(site, state.brake, acts=state.brakes)
    if gauge := run_status.latest(site, settings, agent.task):
        rows.append(("The last run here", text.progress(gauge)))
    troubles = [state.brake.trouble, *(it.message for it in state.faults[-1:])]
    rows += [("Degraded", it) for it in dict.fromkeys(troubles) if it]
    head = "The guard is paused." if state.paused else f"The guard's mode is {state.mode}."
    return [head, *(f"{name}: {value}" for name, value in rows)]


def _calibrate(site: Site, settings: Settings, agent: Agent) -> list[str]:
    """On the terms of the limit that holds, so that a word in a chat does not weaken a promise."""
    from driftctl.guard.brake.calibration import Promise, calibrate

    state = commands.state(site, settings)
    known = limits.in_force(state.brake.limits, agent.client, budget=0)
    promise = Promise(known.alpha, known.confidence, known.measure) if known and known.alpha else Promise()
    done = calibrate(site, settings, Observer(), promise, (), agent.client)
    return text.calibration_lines(site, done, settings.guard_budget, acts=state.brakes)
