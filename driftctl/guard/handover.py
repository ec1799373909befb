"""Moving an agent's run from one worktree's project to another's."""

from typing import NamedTuple

from driftctl.guard import cost_tracking
from driftctl.guard.context import EventContext
from driftctl.guard.dispatch import fail_open
from driftctl.guard.on_stop import end_run
from driftctl.model.agent_events import Ending, Event, EventType
from driftctl.model.runs import RunRow
from driftctl.storage import guard_state
from driftctl.storage.location import Location

_NEW_RUN = (EventType.SESSION_START, EventType.SESSION_RESUMED, EventType.PROMPT)
_CARRIED_STATE = ("prompt", "pointers", "dialogue", "hints", "sent_back", "stopped_because")


class _Carried(NamedTuple):
    goal: str | None = None
    """The text from `goal set`."""
    requests: tuple[str, ...] = ()
    """The session's first request, which may be its goal, and its latest."""
    run: RunRow | None = None


def hand_over(source: Location, target: Location, origin: Location, event: Event) -> None:
    if target != origin:
        guard_state.link(target, origin)
    carried = fail_open(source, event, _leave) or _Carried()
    session = fail_open(target, event, lambda context: _arrive(context, carried))
    if session and target != origin:
        own = fail_open(origin, event, lambda context: context.journal.latest_session(event.agent.task))
        guard_state.link(target, origin, {session: own.session} if own else {})


def _leave(context: EventContext) -> _Carried:
    journal, agent = context.journal, context.agent
    goal = next((text for _, text in reversed(journal.goals())), None)
    if not context.find_session():
        return _Carried(goal)
    if agent.task in context.writing_tasks() and context.location.root.is_dir():
        context.snapshot()
    cost_tracking.collect(context)
    run = journal.runs.latest(agent)
    end_run(context, with_background=False)
    if not agent.subagent:
        journal.end_session(context.session)
    asked = [it.text for it in journal.prompts.in_session(context.session)]
    if context.event.type in _NEW_RUN:
        return _Carried(goal, tuple(asked[:1]))
    return _Carried(goal, (*asked[:1], *asked[-1:]), run if run and run.ending in (None, Ending.STOPPED) else None)


def _arrive(context: EventContext, carried: _Carried) -> int:
    """Take a snapshot before any edit, continue the run with its counts, and return the session."""
    context.snapshot()
    journal, moved = context.journal, carried.run
    if carried.goal and not journal.goals():
        journal.set_goal(context.files.step, carried.goal)
    last = journal.runs.latest(context.agent)
    is_back = bool(moved and last and last.started == moved.started)
    asked = [it.text for it in journal.prompts.in_session(context.session)]
    for request in dict.fromkeys(carried.requests[-1:] if asked else carried.requests):
        if not is_back and (moved or [request] != asked[-1:]):
            context.snapshot(request=request)
    if moved:
        with journal.db.transaction():
            if not (last and is_back):
                last = journal.runs.start(context.agent, context.session, context.files.step, moved.started)
            # The rest of the state refers to the other project's files and steps.
            vars(last.state).update({name: getattr(moved.state, name) for name in _CARRIED_STATE})
            last.state.watcher, last.state.first_tree = None, ""
            own = {name: getattr(last, name) for name in ("number", "session", "first_step", "state")}
            prompt = journal.prompts.current_number(context.agent.task)
            journal.runs.save(moved.replace(**own, prompt=prompt), context.now)
    return context.session
