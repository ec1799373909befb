"""The guard's messages to an agent. Each says what happened and what to do about it, in a few lines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from driftctl.model.agent_events import SIGNATURE
from driftctl.model.findings import REPETITION_KINDS, Kind
from driftctl.text.phrases import listed, truncated

if TYPE_CHECKING:
    from driftctl.model.goal import Goal

_MAX_LENGTH = 9000
"""From about 10,000 characters, clients replace the text with the name of a file that holds it."""
_LOOP_ADVICE = "Doing it again will not change that. Find the cause, try another way, or say what blocks you."
_ADVICE = {
    **dict.fromkeys(REPETITION_KINDS, _LOOP_ADVICE),
    Kind.SAME_FAILURE: "Your edits have not fixed the cause. Read the error again before the next one.",
    Kind.STAGNANT_RESULT: "The cause is probably not in the input.",
    Kind.STANDSTILL: "Decide on a change, or say what blocks you.",
    Kind.THINKING_LOOP: "Stop deliberating, and take the next step.",
    Kind.CODE_ELIDED: "That code is gone. Unless you meant that, run `{command}`, and make your edit again in full.",
    Kind.CODE_REPEATED: "Use the code that already exists. If you are moving it, remove the original.",
    Kind.FUNCTION_REWRITTEN: "You are rewriting code that was removed. Check why it was removed.",
    Kind.FILE_REWRITTEN: "You are rewriting a file that was deleted. Check why it was deleted.",
}


def with_prefix(*lines: str) -> str:
    return SIGNATURE + truncated("\n".join(filter(None, lines)), _MAX_LENGTH)


def with_advice(kind: Kind, message: str, command: str = "") -> str:
    return f"{truncated(message, 600)}. {_ADVICE.get(kind, '').format(command=command)}".rstrip()


def reminder(goal: "Goal | None") -> str:
    if not goal:
        return ""
    ruled_out = f"\nNot part of the task: {truncated('; '.join(goal.not_part), 400)}" if goal.not_part else ""
    return (
        f"The {'request' if goal.is_from_request else 'goal'}: {truncated(' '.join(goal.text.split()), 400)}{ruled_out}"
    )


def whole_goal(goal: "Goal") -> str:
    """Quote the goal. Each part is truncated separately, so that a long text cannot push out `Done when`."""
    items = "\n".join(f"- [{'x' if it.done else ' '}] {it.text}" for it in goal.requirements)
    parts = {"Scope": goal.scope, "Done when": goal.done_when, "Not part of the task": goal.not_part}
    named = [f"{name}: {truncated('; '.join(values), 600)}" for name, values in parts.items() if values]
    heading = f"The user's request, in {goal.source}:" if goal.is_from_request else f"The goal, from {goal.source}:"
    return "\n".join(filter(None, (heading, truncated(goal.text, 3000), truncated(items, 2000), *named)))


def off_goal(steps: int, paths: Sequence[str]) -> str:
    return (
        f"Your last {steps} changes ({truncated(', '.join(paths), 300)}) seem unrelated to the goal. "
        "If the goal needs them, go on. If not, return to it."
    )


def restored(paths: Sequence[str]) -> str:
    return (
        f"The user undid or restored work in {listed(paths, 20)}. "
        "Read these files again before you edit them, and do not redo that work unless you are asked to."
    )


def unrelated(what: str) -> str:
    return f"{truncated(what, 200)} seems unrelated to the goal. Check that it was needed before you build on it."


def refusal(loop: str, left: int) -> str:
    warning = "" if left else "Another try will end the run."
    return with_prefix(
        f"Refused: {loop}.", "It can run again once the files change. Until then, try another way.", warning
    )


def question(loop: str) -> str:
    return with_prefix(f"The agent is repeating itself: {loop}. Let it try again?")


def stop(loop: str, refusals: int) -> str:
    return with_prefix(
        f"The run is stopped: {loop}, and it was tried again after {refusals} refusals. Make no more calls."
    )


def unverified(message: str, goal: str) -> str:
    next_step = "Run the checks on the files as they are now. If they cannot pass, say so rather than say it is done."
    return f"Not done yet: {message}.\n{next_step}\n{goal}".rstrip()


def verify_claims(messages: Sequence[str], claims: Sequence[str], when: str) -> str:
    request = f"{when}, verify your last claims with a tool, and correct any that is not true:"
    return "\n".join((*(f"{it}." for it in messages), request, *(f"- {it}" for it in claims)))
