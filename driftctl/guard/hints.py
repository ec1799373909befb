"""The hints that the agent gets after a call, and the notice that the user gets at the end of a run."""

from collections.abc import Sequence

from driftctl.drift.analyzer import last_analyzed_step
from driftctl.drift.findings import with_cost_and_state
from driftctl.drift.tree import latest_nodes
from driftctl.guard import messages
from driftctl.guard.context import EventContext
from driftctl.model.agent_events import ALLOW, Action, Verdict
from driftctl.model.calls import RuleHit
from driftctl.model.findings import BROKEN_CODE_KINDS, Finding, FindingState, Kind, Severity
from driftctl.model.goal import Goal, Node
from driftctl.model.runs import RunRow
from driftctl.storage.guard_state import Mode
from driftctl.system.paths import command_line
from driftctl.text.decoding import printable

_REPORTED_AT_ONCE = (Kind.CODE_ELIDED, Kind.CODE_REPEATED, Kind.FUNCTION_REWRITTEN, Kind.FILE_REWRITTEN)
_REPORTED_AT_STOP = (*BROKEN_CODE_KINDS, Kind.FILE_REVERTED, Kind.FUNCTION_REVERTED, Kind.TEST_WEAKENED)
"""These are normal midway through a refactoring."""
_MAX_LISTED = 3


def hint(context: EventContext, hits: Sequence[RuleHit] = (), *, has_new_step: bool = False) -> Verdict:
    """Build the hint about the hits, the new step's findings and any queued hints."""
    if context.mode is Mode.RECORD or not (latest := context.journal.runs.latest(context.agent)):
        return ALLOW
    steps = latest.state.steps if has_new_step else []
    found = [it for it in _open_findings(context, steps[0], _REPORTED_AT_ONCE) if it.step in steps] if steps else []
    streak = _off_goal_streak(context, steps)
    with context.run() as run:
        waiting, run.state.hints = run.state.hints, []
        unreported = [it for it in found if run.state.first_time(f"hint {it.id}")]
        is_new_streak = bool(streak) and run.state.off_goal not in (it.step for it in streak)
        run.state.off_goal = streak[0].step if streak else run.state.off_goal
    lines = [*waiting, *(messages.with_advice(it.kind, it.message) for it in hits)]
    lines += [messages.with_advice(it.kind, it.message, command_line(it.command)) for it in unreported[:_MAX_LISTED]]
    if is_new_streak and context.goal:
        paths = sorted({file.path for node in streak for file in node.work.files})
        lines += [messages.off_goal(len(streak), paths), messages.whole_goal(context.goal)]
    elif hits or waiting:
        lines.append(messages.reminder(context.goal))
    return Verdict(Action.HINT, messages.with_prefix(*lines)) if lines else ALLOW


def closing_notice(context: EventContext, run: RunRow, found: Sequence[Finding]) -> str:
    """List the findings that the user has not yet been told about."""
    unreported = sorted((it for it in found if run.state.first_time(it.id)), key=lambda it: -it.severity.rank)
    if not unreported or context.mode is Mode.RECORD:
        return ""
    lines = []
    for finding in unreported[:_MAX_LISTED]:
        lines += [finding.message, f"  {command_line(finding.command)}" if finding.command else ""]
    more = f"`driftctl drift` has {len(unreported) - _MAX_LISTED:,} more." if unreported[_MAX_LISTED:] else ""
    return messages.with_prefix(*map(printable, lines), more)


def losses_since(context: EventContext, step: int) -> list[Finding]:
    found = _open_findings(context, step + 1, (*_REPORTED_AT_STOP, Kind.CODE_ELIDED))
    return [it for it in found if it.session == context.session]


def written_goal(context: EventContext) -> Goal | None:
    """Return the goal, unless it is only the session's first request, which is too vague to judge later work by."""
    return goal if (goal := context.goal) and not goal.is_from_request else None


def _open_findings(context: EventContext, first: int, kinds: Sequence[Kind]) -> list[Finding]:
    found = [it for it in context.project.index.findings.since(first) if it.kind in kinds]
    found = [it for it in with_cost_and_state(context.project, found) if it.state is FindingState.OPEN]
    return [it for it in found if it.severity != Severity.NOTE]


def _off_goal_streak(context: EventContext, steps: Sequence[int]) -> list[Node]:
    """Return the run's latest consecutive off-goal steps, newest first, if there are enough to report."""
    count = context.settings.guard_off_goal_steps
    if len(steps) < count or last_analyzed_step(context.project) < steps[-1] or not (goal := written_goal(context)):
        return []
    streak = []
    for node in reversed(latest_nodes(context.project, goal, steps[0])):
        if node.step in steps and node.distance is not None:
            if not node.off_goal:
                break
            streak.append(node)
    return streak if len(streak) >= count else []
