"""The done gate: recognizing checks among an agent's calls, and whether its finished work has passed one."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from driftctl.drift.heuristics.trivia import differs_only_in_trivia
from driftctl.guard.context import EventContext
from driftctl.guard.rules.repetition import quote
from driftctl.model.agent_events import Actor
from driftctl.model.calls import CheckRun, Outcome, ToolUse
from driftctl.model.findings import Kind
from driftctl.model.step_references import StepReferences
from driftctl.model.steps import Cause, Change
from driftctl.project.code_changes import code_changes
from driftctl.project.project import Project
from driftctl.runner.results import attribute_to_step, declared_for
from driftctl.text.decoding import well_formed
from driftctl.toolcalls.excerpts import first_part, redacted_start
from driftctl.toolcalls.file_names import holds_logic
from driftctl.toolcalls.shell_parser import parse
from driftctl.toolcalls.test_commands import judge_tests, recognize_tests

_STEPS_SEARCHED = 30
"""How many of the steps that a check ran on are compared with the current code. Work seldom returns to an older one."""


class Unverified(NamedTuple):
    message: str
    since: int
    is_minor: bool = False
    """The run left only comments, layout, settings, data or styles unchecked."""


def check_in_call(context: EventContext, call: ToolUse, command: str, first_step: int) -> CheckRun | None:
    if not (candidate := recognize_tests(parse(command), declared_for(context.project, context.session), call.result)):
        return None
    verdict = judge_tests(candidate, call.exit_status, call.result)
    root = context.location.root
    folder = os.path.relpath(os.path.realpath(context.event.folder or root), root)
    # A relative `cd` tells nothing: some clients report the folder that the command ended in.
    cd_targets = [
        it.words[1]
        for it in candidate.script.stages[: candidate.spans[0].start]
        if it.words[0] == "cd" and it.words[1:]
    ]
    cwd = next((it for it in map(os.path.expanduser, reversed(cd_targets)) if os.path.isabs(it)), context.event.folder)
    if call.in_background:
        verdict = Outcome.UNKNOWN, "it was started in the background"
    elif not Path(os.path.realpath(cwd or root)).is_relative_to(root):
        verdict = Outcome.UNKNOWN, "it ran outside the project"
    excerpt = first_part(redacted_start(command, context.secrets))
    check = CheckRun(first_step, candidate.key(folder), excerpt, *verdict)
    return attribute_to_step(context.project, check, candidate, command, context.files.step)


def unverified(context: EventContext, first_step: int) -> Unverified | None:
    """Say why the work is unverified, or return None if the task changed no code or a check passed on this code."""
    project, last = context.project, context.files.step
    first_step = project.index.steps.after(first_step - 1)  # It may have been pruned.
    changed = {it.path for it in code_changes(project, first_step, last)}
    if not any(_is_by_task(context, step) for step in _steps_changing(project, changed, first_step, last)):
        return None
    checks = [it for it in project.journal.calls.test_runs() if it.step <= last and project.index.steps.commit(it.step)]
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
    unchecked = [it for it in code_changes(project, max(since, first_step), last) if it.path in changed]
    return Unverified(well_formed(message), since, not any(_changes_logic(project, it) for it in unchecked))


def is_worth_a_note(context: EventContext, work: Unverified) -> bool:
    """A session has one open note at most, since every later stop would say the same."""
    return not work.is_minor and not context.journal.guard_findings.has_open(Kind.UNVERIFIED_DONE, context.session)


def _changes_logic(project: Project, change: Change) -> bool:
    if not holds_logic(change.path):
        return False
    if not change.before or not change.after or change.old_path != change.path:
        return True
    before, after = (project.sources.of(change.path, it) for it in (change.before, change.after))
    return not differs_only_in_trivia(after, before)


def _steps_changing(project: Project, paths: set[str], after: int, last: int) -> Sequence[int]:
    steps = range(after + 1, last + 1) if paths else ()
    return [n for n in steps if any({it.path, it.old_path} & paths for it in project.index.steps.changes(n))]


def _is_by_task(context: EventContext, number: int) -> bool:
    step = context.project.step(number)
    if step.cause is not Cause.EDIT or step.actor == Actor.USER:
        return False
    # A step with neither actor comes from `driftctl run` or `snapshot`, which the agent may have called.
    return step.actor != Actor.AGENT or context.journal.task_of(step.session) == context.agent.task
