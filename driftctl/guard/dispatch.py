"""The guard's entry point: it takes an event from any client and returns a verdict.

Most agent hooks are about a call that only reads. Code that needs the shadow repository, the goal or prices is
therefore imported where it is used.
"""

import math
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from driftctl.guard import on_tool_call
from driftctl.guard.context import EventContext
from driftctl.model.agent_events import Action, Event, EventType, Verdict
from driftctl.notify.trigger import notify_after
from driftctl.storage import error_log, guard_state
from driftctl.storage.location import Location
from driftctl.system.errors import DamagedDatabase, OverLimit, retry_once
from driftctl.text.phrases import run_is_for

T = TypeVar("T")


def guard(location: Location, event: Event) -> Verdict | None:
    """Handle one event. Return None if the guard is off for this project, or if it failed."""
    if event.type is not EventType.COMMAND:
        return fail_open(location, event, lambda context: handle(context, event))
    try:
        from driftctl.guard.chat_commands import run_chat_command

        return run_chat_command(location, event.agent, event.text.split())
    except Exception as error:
        _log(location, error)
        return None


def fail_open(
    location: Location,
    event: Event,
    work: Callable[[EventContext], T],
    secrets: Sequence[str] = (),
    analysis_time: float = math.inf,
) -> T | None:
    """Run `work` with an open context, unless the guard is paused. Log any error and return None."""

    def attempt() -> T:
        with EventContext(location, event, secrets, analysis_time) as context:
            try:
                return work(context)
            except DamagedDatabase:
                _ = context.project  # An open project repairs the database as the error passes through it.
                raise

    try:
        if guard_state.is_paused(location) or error_log.is_refused(location.root):
            return None
        with notify_after(location):
            return retry_once(attempt)
    except Exception as error:
        _log(location, error)
        return None


def handle(context: EventContext, event: Event) -> Verdict:
    """Pass an event to its handler. The proxy passes several with one context."""
    context.event, context.agent = event, event.agent
    if event.type in on_tool_call.HANDLERS:
        verdict = on_tool_call.HANDLERS[event.type](context)
    else:
        from driftctl.guard.on_turn import HANDLERS

        verdict = HANDLERS[event.type](context)
    # The prompt is added only here, so that its text is not stored with the run's reasons.
    if verdict.action in (Action.STOP, Action.ASK) and (prompt := context.run_prompt()):
        return verdict._replace(reason=f"{verdict.reason}\n{run_is_for(prompt.number, prompt.text)}")
    return verdict


def _log(location: Location, error: Exception) -> None:
    error_log.log_error(location.root, error)
    if isinstance(error, OverLimit):
        error_log.remember_refusal(location.root)
    if os.environ.get("DRIFTCTL_DEBUG"):
        import traceback

        traceback.print_exc()
