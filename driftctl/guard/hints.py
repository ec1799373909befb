"""What the agent is told after a call, and the user at the end of a run."""

from collections.abc import Sequence

from driftctl.drift.analyzer import last_analyzed_step
from driftctl.drift.findings import with_cost_and_state
from driftctl.guard import messages
from driftctl.guard.context import EventContext
from driftctl.model.agent_events import ALLOW, Action, Verdict
from driftctl.model.calls import RuleHit
from driftctl.model.findings import Finding, FindingState, Kind, Severity
from driftctl.model.goal import Goal, Node
from driftctl.model.runs import WatchedRun
from driftctl.storage.guard_state import Mode
from driftctl.system.paths import command_line
from driftctl.text.decoding import printable

_SAID_AT_ONCE = (Kind.CODE_REPEATED, Kind.FUNCTION_REWRITTEN, Kind.FILE_REWRITTEN)
_SAID_AT_THE_END = (Kind.FUNCTION_LOST, Kind.FILE_REVERTED, Kind.FUNCTION_REVERTED, Kind.TEST_WEAKENED)
"""These are normal midway through a refactoring."""
_LISTED = 3


def hint(context: EventContext, alarms: Sequence[RuleHit] = (), *, has_new_step: bool = False) -> Verdict:
    """It also delivers the hints that were waiting."""
    if context.mode is Mode.RECORD or not (known := context.journal.runs.latest(context.agent)):
        return ALLOW
    steps = known.notes.steps if has_new_step else []
    found = [it for it in _open_findings(context, steps[0], _SAID_AT_ONCE) if it.step in steps] if steps else []
    detour = _detour(context, steps)
    with context.run() as run:
        waiting, run.notes.hints = run.notes.hints, []
        news = [it for it in found if run.notes.first_time(it.id)]
        is_new_detour = bool(detour) and run.notes.off_goal not in (it.step for it in detour)
        run.notes.off_goal = detour[0].step if detour else run.notes.off_goal
    lines = [*waiting, *(messages.fact(it.kind, it.message) for it in alarms)]
    lines += [messages.fact(it.kind, it.message) for it in news[:_LISTED]]
    if is_new_detour and context.goal:
        paths = sorted({file.path for node in detour for file in node.work.files})
        lines += [messages.off_goal(len(detour), paths), messages.whole_goal(context.goal)]
    elif alarms or waiting:
        lines.append(messages.reminder(context.goal))
    return Verdict(Action.HINT, messages.with_prefix(*lines)) if lines else ALLOW


def closing_notice(context: EventContext, run: WatchedRun, found: Sequence[Finding]) -> str:
    """Of these findings, the ones that the user has not been told of."""
    news = sorted((it for it in found if run.notes.first_time(it.id)), key=lambda it: -it.severity.rank)
    if not news or context.mode is Mode.RECORD:
        return ""
    lines = [line for it in news[:_LISTED] for line in (it.message, f"  {command_line(it.command)}" * bool(it.command))]
    more = f"`driftctl drift` has {len(news) - _LISTED:,} more." if news[_LISTED:] else ""
    return messages.with_prefix(*map(printable, lines), more)


def losses_since(context: EventContext, step: int) -> list[Finding]:
    return [it for it in _open_findings(context, step + 1, _SAID_AT_THE_END) if it.session == context.session]


def written_goal(context: EventContext) -> Goal | None:
    """A session's first request is too loose to hold later work against."""
    return goal if (goal := context.goal) and not goal.is_from_request else None


def _open_findings(context: EventContext, first: int, kinds: Sequence[Kind]) -> list[Finding]:
    found = [it for it in context.project.index.findings.since(first) if it.kind in kinds]
    return [
        it
        for it in with_cost_and_state(context.project, found)
        if it.state is FindingState.OPEN and it.severity != Severity.NOTE
    ]


def _detour(context: EventContext, steps: Sequence[int]) -> list[Node]:
    """The steps that the run has made off goal in a row, latest first, if there are enough of them to tell."""
    count = context.settings.guard_off_goal_steps
    if len(steps) < count or last_analyzed_step(context.project) < steps[-1] or not (goal := written_goal(context)):
        return []
    from driftctl.drift.tree import latest_nodes

    streak = []
    for node in reversed(latest_nodes(context.project, goal, steps[0])):
        if node.step in steps and node.distance is not None:
            if not node.off_goal:
                break
            streak.append(node)
    return streak if len(streak) >= count else []
