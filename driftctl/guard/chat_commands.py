"""Commands that the user types into the chat. The prompt hook answers them, so they never reach the model."""

from collections.abc import Sequence

from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.guard import chat_prompts, commands, messages
from driftctl.guard.brake import limits, run_status, text
from driftctl.guard.brake.calibration import CalibrationParams, calibrate
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.agent_events import Action, Agent, Verdict
from driftctl.model.runs import Feedback
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.text.decoding import printable

_FEEDBACK = {"mistaken": Feedback.MISTAKEN, "exclude": Feedback.EXCLUDED}
_HELP = {
    "prompts": "this conversation's latest prompts, with their changes, checks and costs",
    "undo [N]": "take back the last prompt here that changed files, or prompt N",
    "status": "the mode, the limit, and the latest runs",
    "reset": "forget the calls and refusals that have been counted",
    "calibrate": "learn this client's limit from its good runs",
    "mistaken [ID]": "mark the last stopped run here, or run ID, as a good run",
    "exclude [ID]": "leave the last run here, or run ID, out of calibration",
}


def run_chat_command(location: Location, agent: Agent, words: Sequence[str]) -> Verdict:
    """Run a chat command. It does not count as a request, so it starts no prompt and no run."""
    try:
        match words:
            case ["prompts"]:
                lines: Sequence[str] = chat_prompts.prompts(location, agent)
            case ["undo"]:
                lines = chat_prompts.undo(location, agent, "last")
            case ["undo", name] | ["undo", "--prompt", name]:
                lines = chat_prompts.undo(location, agent, name)
            case _:
                lines = _run_command(BrakeTarget(location), load_config(location.root).settings, agent, words)
    except (DriftError, OSError) as error:
        lines = str(error).splitlines()
    return Verdict(Action.BLOCK, messages.with_prefix(*map(printable, lines)))


def _run_command(target: BrakeTarget, settings: Settings, agent: Agent, words: Sequence[str]) -> Sequence[str]:
    match words:
        case [] | ["status"]:
            return _status(target, settings, agent)
        case ["reset"]:
            commands.reset(target, settings, Reporter())
            return ["The counts are cleared."]
        case ["calibrate"]:
            return _calibrate(target, settings, agent)
        case [word, *run] if word in _FEEDBACK and len(run) < 2:
            name = run[0] if run else run_status.LAST
            marked = run_status.give_feedback(target, settings, name, _FEEDBACK[word], task=agent.task)
            return [text.feedback_line(marked)]
    return ["The commands are:", *(f"  {name}: {meaning}" for name, meaning in _HELP.items())]


def _status(target: BrakeTarget, settings: Settings, agent: Agent) -> list[str]:
    state = commands.read_guard_status(target, settings)
    rows = text.brake_rows(target, state.brake, is_enforced=state.is_enforced)
    if progress := run_status.latest_run(target, settings, agent.task):
        rows.append(("The last run here", text.progress_text(progress)))
    errors = [state.brake.read_error, *(it.message for it in state.errors[-1:])]
    rows += [("Degraded", it) for it in dict.fromkeys(errors) if it]
    head = "The guard is paused." if state.paused else f"The guard's mode is {state.mode}."
    return [head, *(f"{name}: {value}" for name, value in rows)]


def _calibrate(target: BrakeTarget, settings: Settings, agent: Agent) -> list[str]:
    """Reuse the parameters of the current limit, so that a chat command cannot weaken its guarantee."""
    state = commands.read_guard_status(target, settings)
    current = limits.in_force(state.brake.limits, agent.client, budget=0)
    params = CalibrationParams()
    if current and current.alpha:
        params = CalibrationParams(current.alpha, current.confidence, current.measure)
    result = calibrate(target, settings, Reporter(), params, (), agent.client)
    return text.calibration_lines(target, result, settings.guard_budget, is_enforced=state.is_enforced)
