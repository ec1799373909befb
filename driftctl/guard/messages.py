"""What the guard says to an agent: a fact, and what to do about it, in a few lines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from driftctl.model.agent_events import SIGNATURE
from driftctl.model.findings import REPETITION_KINDS, Kind

if TYPE_CHECKING:
    from driftctl.model.goal import Goal

_LONGEST = 9000
"""Characters. From about 10,000, clients put a file's name in the place of the text."""
_NEW_WAY = "Doing it again will not change that. Find the cause, try another way, or say what is in your way."
_NEXT = {
    **dict.fromkeys(REPETITION_KINDS, _NEW_WAY),
    Kind.SAME_FAILURE: "Your edits have not reached the cause. Read the error again before the next one.",
    Kind.STAGNANT_RESULT: "The cause is probably not in the input.",
    Kind.STANDSTILL: "Decide on a change, or say what is in your way.",
    Kind.THINKING_LOOP: "Stop weighing it, and take the next step.",
    Kind.CODE_REPEATED: "Use the code that already exists. If you are moving it, remove the original.",
    Kind.FUNCTION_REWRITTEN: "You are writing again what was removed. Check why it went.",
    Kind.FILE_REWRITTEN: "You are writing again what was deleted. Check why it went.",
}


def with_prefix(*lines: str) -> str:
    return SIGNATURE + _cut("\n".join(filter(None, lines)), _LONGEST)


def fact(kind: Kind, message: str) -> str:
    return f"{_cut(message, 600)}. {_NEXT.get(kind, '')}".rstrip()


def reminder(goal: "Goal | None") -> str:
    if not goal:
        return ""
    ruled_out = f"\nNot part of the task: {_cut('; '.join(goal.not_part), 400)}" if goal.not_part else ""
    return f"The goal: {_cut(' '.join(goal.text.split()), 400)}{ruled_out}"


def whole_goal(goal: "Goal") -> str:
    """Each part has a budget of its own, so that a long text cannot push out `Done when`."""
    items = "\n".join(f"- [{'x' if it.done else ' '}] {it.text}" for it in goal.requirements)
    parts = {"Scope": goal.scope, "Done when": goal.done_when, "Not part of the task": goal.not_part}
    named = [f"{name}: {_cut('; '.join(values), 600)}" for name, values in parts.items() if values]
    return "\n".join(filter(None, (f"The goal, from {goal.source}:", _cut(goal.text, 3000), _cut(items, 2000), *named)))


def off_goal(steps: int, paths: Sequence[str]) -> str:
    return (
        f"Your last {steps} changes ({_cut(', '.join(paths), 300)}) seem to serve nothing in the goal. "
        "If the goal needs them, go on. If not, return to it."
    )


def untraced(what: str) -> str:
    return f"{_cut(what, 200)} traces to nothing in the goal. Check that it was needed before you build on it."


def refusal(episode: str, left: int) -> str:
    warning = "" if left else "Another try will end the run."
    return with_prefix(
        f"Refused: {episode}.", "It can run again once the files change. Until then, try another way.", warning
    )


def question(episode: str) -> str:
    return with_prefix(f"The agent is repeating itself: {episode}. Let it try again?")


def stop(episode: str, refusals: int) -> str:
    return with_prefix(
        f"The run is stopped: {episode}, and it was tried again after {refusals} refusals. Make no more calls."
    )


def unverified(message: str, goal: str) -> str:
    next_step = "Run the checks on the files as they are now. If they cannot pass, say so rather than say it is done."
    return f"Not done yet: {message}.\n{next_step}\n{goal}".rstrip()


def verify_claims(messages: Sequence[str], claims: Sequence[str]) -> str:
    request = "Before you stop, verify your last claims with a tool, and correct any that is not true:"
    return "\n".join((*(f"{it}." for it in messages), request, *(f"- {it}" for it in claims)))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
