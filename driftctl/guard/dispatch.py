"""The guard at work: an event from any client goes in, and a verdict comes out.

Most hooks are about a call that only reads, and each is a new process. So whatever needs the shadow repository, the
goal or prices is imported where it is used.
"""

import os
from collections.abc import Callable

from driftctl.guard import on_tool_call
from driftctl.guard.context import EventContext
from driftctl.model.agent_events import Event, EventType, Verdict
from driftctl.notify.trigger import notify_after
from driftctl.storage import error_log, guard_state
from driftctl.storage.location import Location
from driftctl.system.errors import DamagedDatabase, OverLimit, retry_once


def guard(location: Location, event: Event, handle: Callable[[EventContext], Verdict] | None = None) -> Verdict | None:
    """None if the guard is off for this project. It fails open: a fault is logged, and gives None too.

    `handle` takes the place of the moment's own handler, for a caller that learns of several moments at once.
    """
    try:
        if event.type is EventType.COMMAND:
            from driftctl.guard.chat_commands import answer

            return answer(location, event.agent, event.text.split())
        if guard_state.is_paused(location) or error_log.is_refused(location.root):
            return None
        with notify_after(location):
            return retry_once(lambda: _judged(location, event, handle))
    except Exception as error:
        error_log.log_error(location.root, error)
        if isinstance(error, OverLimit):
            error_log.remember_refusal(location.root)
        if os.environ.get("DRIFTCTL_DEBUG"):
            import traceback

            traceback.print_exc()
        return None


def _judged(location: Location, event: Event, handle: Callable[[EventContext], Verdict] | None = None) -> Verdict:
    with EventContext(location, event) as watch:
        try:
            if handle:
                return handle(watch)
            if event.type is EventType.BEFORE_CALL:
                return on_tool_call.before(watch)
            if event.type is EventType.AFTER_CALLS:
                return on_tool_call.after(watch)
            from driftctl.guard.on_turn import HANDLERS

            return HANDLERS[event.type](watch)
        except DamagedDatabase:
            watch.open_project()  # It mends the damage on its way out.
            raise
