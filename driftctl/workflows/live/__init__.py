"""The guard at work: an event from any client goes in, and a verdict comes out.

Most hooks are about a call that only reads, and each is a new process. So whatever needs the shadow repository, the
goal or prices is imported where it is used.
"""

import os
from collections.abc import Callable
from contextlib import suppress

from driftctl.model.agent_events import Event, Moment, Verdict
from driftctl.model.errors import DamagedDatabase, Healed, OverLimit
from driftctl.workflows.live import calls, faults, switches
from driftctl.workflows.live.watch import Watch
from driftctl.workflows.location import Location


def guard(location: Location, event: Event, handle: Callable[[Watch], Verdict] | None = None) -> Verdict | None:
    """None if the guard is off for this project. It fails open: a fault is logged, and gives None too.

    `handle` takes the place of the moment's own handler, for a caller that learns of several moments at once.
    """
    try:
        if event.moment is Moment.COMMAND:
            from driftctl.workflows.live.chat import answer

            return answer(location, event.agent, event.text.split())
        if switches.is_paused(location) or faults.is_refused(location.root):
            return None
        with suppress(Healed):
            return _judged(location, event, handle)
        return _judged(location, event, handle)
    except Exception as error:
        faults.log_fault(location.root, error)
        if isinstance(error, OverLimit):
            faults.remember_refusal(location.root)
        if os.environ.get("DRIFTCTL_DEBUG"):
            import traceback

            traceback.print_exc()
        return None


def _judged(location: Location, event: Event, handle: Callable[[Watch], Verdict] | None = None) -> Verdict:
    with Watch(location, event) as watch:
        try:
            if handle:
                return handle(watch)
            if event.moment is Moment.BEFORE_CALL:
                return calls.before(watch)
            if event.moment is Moment.AFTER_CALLS:
                return calls.after(watch)
            from driftctl.workflows.live.turns import HANDLERS

            return HANDLERS[event.moment](watch)
        except DamagedDatabase:
            watch.open_project()  # It mends the damage on its way out.
            raise
