"""The hints that the agent gets after a call, and the notice that the user gets at the end of a run."""

from collections.abc import Sequence

from driftctl.drift.analyzer import last_analyzed_step
from driftctl.drift.findings import with_cost_and_state
from driftctl.drift.heuristics import requests
from driftctl.drift.history import MOVE_WINDOW
from driftctl.drift.prompt_requests import PromptRequests
from driftctl.drift.tree import latest_nodes
from driftctl.guard import messages
from driftctl.guard.context import EventContext
from driftctl.model.agent_events import ALLOW, Action, Actor, Verdict
from driftctl.model.calls import RuleHit
from driftctl.model.findings import BROKEN_CODE_KINDS, REVERT_KINDS, Finding, FindingState, Kind, Severity
from driftctl.model.goal import Node
from driftctl.model.runs import RunRow
from driftctl.model.steps import Cause
from driftctl.project.prompts import calls_of_steps
from driftctl.storage.guard_state import Mode
from driftctl.system.paths import command_line
from driftctl.text.decoding import printable

_REPORTED_AT_ONCE = (Kind.CODE_ELIDED, Kind.FUNCTION_REWRITTEN, Kind.FILE_REWRITTEN)
_REPORTED_AT_STOP = (*BROKEN_CODE_KINDS, *REVERT_KINDS, Kind.WORK_DELETED, Kind.TEST_WEAKENED, Kind.CODE_REPEATED)
"""These are normal midway through a refactoring."""
_MAX_LISTED = 3
_LONG_MOVE = 10


def hint(
    context: EventContext, hits: Sequence[RuleHit] = (), *, has_new_step: bool = False, is_check: bool = False
) -> Verdict:
    """Build the hint about the hits, the new step's findings and any queued hints."""
    if context.mode is Mode.RECORD or not (latest := context.journal.runs.latest(context.agent)):
        return ALLOW
    steps = latest.state.steps if has_new_step else []
    found = [it for it in _open_findings(context, steps[0], _REPORTED_AT_ONCE) if it.step in steps] if steps else []
    found += _lasting_copies(context, latest, is_check=is_check) if has_new_step or is_check else []
    streak = _off_goal_streak(context, steps)
    if not (hits or found or streak or latest.state.hints):
        return ALLOW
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
    """List the findings that the user has not yet been told about. A copy is left to an agent that was told."""
    found = [it for it in found if it.kind is not Kind.CODE_REPEATED or f"hint {it.id}" not in run.state.told]
    unreported = sorted((it for it in found if run.state.first_time(it.id)), key=lambda it: it.urgency)
    if not unreported or context.mode is Mode.RECORD:
        return ""
    lines = []
    for finding in unreported[:_MAX_LISTED]:
        lines += [finding.message, f"  {command_line(finding.command)}" if finding.command else ""]
    more = f"`driftctl drift` has {len(unreported) - _MAX_LISTED:,} more." if unreported[_MAX_LISTED:] else ""
    return messages.with_prefix(*map(printable, lines), more)


def losses_since(context: EventContext, step: int) -> list[Finding]:
    """Return the session's open warnings, except about what the user did."""
    found = _open_findings(context, step + 1, (*_REPORTED_AT_STOP, Kind.CODE_ELIDED))
    found = [it for it in found if it.session == context.session]
    by_user = {it.number for it in context.project.index.steps.rows(it.step for it in found) if it.actor == Actor.USER}
    return [it for it in found if it.step not in by_user or it.severity is Severity.ERROR]


def restored_files(context: EventContext, since: int) -> list[str]:
    """Return the files that an undo or a restore changed after a step, unless one of the agent's calls ran it."""
    if context.mode is Mode.RECORD:
        return []
    project, steps = context.project, context.project.index.steps
    restores = [it.number for it in steps.rows(steps.numbers(after=since)) if it.cause is Cause.RESTORE]
    if not restores:
        return []
    own = {step for step, call in calls_of_steps(project, restores).items() if call.task == context.agent.task}
    return sorted({it.path for step in restores if step not in own for it in steps.changes(step)})


def _open_findings(context: EventContext, first: int, kinds: Sequence[Kind]) -> list[Finding]:
    found = [it for it in context.project.index.findings.since(first) if it.kind in kinds]
    found = [it for it in with_cost_and_state(context.project, found) if it.state is FindingState.OPEN]
    return [it for it in found if it.severity != Severity.NOTE]


def _lasting_copies(context: EventContext, run: RunRow, *, is_check: bool) -> list[Finding]:
    """Return the run's copies that have lasted too long to be the first half of a move."""
    steps = run.state.steps
    found = [it for it in _open_findings(context, steps[0], [Kind.CODE_REPEATED]) if it.step in steps] if steps else []
    if not found or last_analyzed_step(context.project) < steps[-1]:
        return []
    if is_check:
        return found
    request = PromptRequests(context.project).at(steps[-1])
    # A move that was asked for may update many callers before it removes the original.
    wait = _LONG_MOVE if request and request.mentions(requests.Action.REPLACE) else MOVE_WINDOW
    return [it for it in found if sum(step > it.step for step in steps) >= wait]


def _off_goal_streak(context: EventContext, steps: Sequence[int]) -> list[Node]:
    """Return the run's latest consecutive off-goal steps, newest first, if there are enough to report."""
    count = context.settings.guard_off_goal_steps
    if len(steps) < count or last_analyzed_step(context.project) < steps[-1] or not (goal := context.written_goal):
        return []
    streak = []
    for node in reversed(latest_nodes(context.project, goal, context.agent.task, steps[0])):
        if node.step in steps and node.distance is not None:
            if not node.off_goal:
                break
            streak.append(node)
    return streak if len(streak) >= count else []
