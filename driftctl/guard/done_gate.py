"""Holding what an agent says against the project.

Checks among an agent's calls, and whether the work that it calls done has passed one.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from driftctl.guard.context import EventContext
from driftctl.guard.rules.message_rules import MessageRules
from driftctl.guard.rules.repetition import quote
from driftctl.model.agent_events import Actor
from driftctl.model.calls import Check, Outcome, RuleHit, ToolUse
from driftctl.model.runs import WatchedRun
from driftctl.model.step_references import StepReferences
from driftctl.model.steps import BASELINE, Cause
from driftctl.project.project import Project
from driftctl.runner.results import attribute_to_step, code_changes, declared_for
from driftctl.system import git
from driftctl.text.decoding import well_formed
from driftctl.toolcalls.excerpts import first_part, redacted_start
from driftctl.toolcalls.shell_parser import parse
from driftctl.toolcalls.test_commands import judge, recognise

_FOLDERS_SEARCHED = 20_000


def judge_message(context: EventContext, run: WatchedRun, message: str) -> tuple[list[RuleHit], Sequence[str]]:
    """The alarms, and the agent's latest claims."""
    step_table = context.project.index.steps
    last_own = step_table.session_spans().get(context.session, (0, 0))[1]
    dialogue = MessageRules(context.settings, run.notes.dialogue)
    alarms = dialogue.check_message(
        context.without_secrets(message),
        exists=lambda name: _exists(context, name),
        files_changed=last_own > BASELINE,
    )
    run.notes.dialogue = dialogue.to_json()
    return list(alarms), dialogue.latest_claims


def _exists(context: EventContext, name: str) -> bool:
    """As a path or the end of one, now or at any step, or as a branch. In doubt, it does."""
    root = context.location.root
    tail = name.removeprefix(f"{root}/").removeprefix("./").rstrip("/")
    if any(os.path.lexists(os.path.join(it, os.path.expanduser(name))) for it in (root, context.event.folder)):
        return True
    if context.project.index.steps.ever_had_path(tail):
        return True
    branches = git.ask(root, "for-each-ref", "--format=%(refname)") or ""
    if any(ref.endswith(f"/{tail}") for ref in branches.split()):
        return True
    for searched, (folder, folders, _) in enumerate(os.walk(root)):  # For ignored files.
        if searched > _FOLDERS_SEARCHED or os.path.lexists(os.path.join(folder, tail)):
            return True
        folders[:] = [it for it in folders if it != ".git"]
    return False


_STEPS_SEARCHED = 30
"""Of those that a check ran on. Work seldom returns to a tree older than that."""


class Unverified(NamedTuple):
    message: str
    since: int


def judged_check(context: EventContext, call: ToolUse, command: str, first_step: int) -> Check | None:
    if not (candidate := recognise(parse(command), declared_for(context.project, context.session))):
        return None
    verdict = judge(candidate, call.exit_status, call.result)
    root = context.location.root
    folder = os.path.relpath(os.path.realpath(context.event.folder or root), root)
    # A relative `cd` tells nothing: some clients report the folder that the command ended in.
    moves = [
        it.words[1]
        for it in candidate.script.stages[: candidate.spans[0].start]
        if it.words[0] == "cd" and it.words[1:]
    ]
    place = next((it for it in map(os.path.expanduser, reversed(moves)) if os.path.isabs(it)), context.event.folder)
    if call.in_background:
        verdict = Outcome.UNKNOWN, "it was started in the background"
    elif not Path(os.path.realpath(place or root)).is_relative_to(root):
        verdict = Outcome.UNKNOWN, "it ran outside the project"
    excerpt = first_part(redacted_start(command, context.secrets))
    step, outcome, reason = attribute_to_step(
        context.project, candidate, command, verdict, first_step, context.files.step
    )
    return Check(step, candidate.key(folder), excerpt, outcome, reason)


def unverified(context: EventContext, first_step: int) -> Unverified | None:
    """None if the task changed no code since that step, or a check has passed on the code as it is."""
    project, last = context.project, context.files.step
    first_step = project.index.steps.after(first_step - 1)  # It may have been pruned.
    changed = {it.path for it in code_changes(project, first_step, last)}
    if not any(_is_by_task(context, step) for step in _steps_changing(project, changed, first_step, last)):
        return None
    checks = [it for it in project.journal.calls.checks() if it.step <= last and project.index.steps.commit(it.step)]
    steps = sorted({it.step for it in checks})[-_STEPS_SEARCHED:]
    same_code = {step for step in steps if not code_changes(project, step, last)}
    on_this_code = [it for it in checks if it.step in same_code]
    decided = [it for it in on_this_code if it.outcome is not Outcome.UNKNOWN]
    if decided and decided[-1].outcome is Outcome.PASS:
        return None
    if decided:
        return Unverified(f"{quote(decided[-1].command)} failed at step {decided[-1].step}, on this code", first_step)
    passed = max((it.step for it in checks if it.outcome is Outcome.PASS), default=None)
    since = passed or first_step
    differing = {it.path for it in code_changes(project, since, last)}
    steps_since = StepReferences().steps(_steps_changing(project, differing, since, last) or [last])
    message = (
        f"the last passing check ran at step {passed}; {steps_since} changed code since"
        if passed
        else f"{steps_since} changed code, and no check has passed"
    )
    if on_this_code:
        message += f"; {quote(on_this_code[-1].command)} proves nothing: {on_this_code[-1].reason}"
    return Unverified(well_formed(message), since)


def _steps_changing(project: Project, paths: set[str], after: int, last: int) -> Sequence[int]:
    steps = range(after + 1, last + 1) if paths else ()
    return [n for n in steps if any({it.path, it.old_path} & paths for it in project.index.steps.changes(n))]


def _is_by_task(context: EventContext, number: int) -> bool:
    step = context.project.step(number)
    if step.cause is not Cause.EDIT or step.actor == Actor.USER:
        return False
    # A step with no such actor is from a `driftctl run` or a `snapshot`, which the agent may well have called.
    return step.actor != Actor.AGENT or context.journal.task_of(step.session) == context.agent.task
