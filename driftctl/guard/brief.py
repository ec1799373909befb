"""The files and functions that earlier steps had and that are still gone, with the way to get each back.

A handover for a model. It reads no clock, so the same history gives the same brief.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.drift.findings import summarize_drift
from driftctl.drift.goal_timeline import GoalTimeline
from driftctl.model.calls import Check
from driftctl.model.changes import Removal
from driftctl.model.findings import Finding, FindingState, Kind, Severity
from driftctl.model.goal import Goal
from driftctl.model.step_references import Command, StepReferences
from driftctl.model.steps import BASELINE, LINK, Session
from driftctl.project.project import Project
from driftctl.runner.results import Green, last_failure, last_green
from driftctl.source.file_kind import nature_by_name
from driftctl.storage.index.functions import Deletion, deleted_files, removed_functions
from driftctl.text.decoding import read_text
from driftctl.text.markdown import checklist


@dataclass(frozen=True)
class Loss:
    step: int
    """The step that removed it."""
    path: str
    function: str | None
    """None for a whole file."""
    held: Sequence[str]
    """The functions that went with a file."""
    command: Command


def losses(project: Project, findings: Sequence[Finding], limit: int) -> tuple[list[Loss], int]:
    """The latest few, after those that are still called, and how many there are. What was dismissed is not missed."""
    closed = {
        (it.step, it.path, it.function)
        for it in findings
        if it.kind is Kind.WORK_DELETED and it.confident and it.state is not FindingState.OPEN
    }
    called = {it.function for it in findings if it.kind is Kind.FUNCTION_LOST and it.state is FindingState.OPEN}
    deletions = {(it.step, it.path): it for it in deleted_files(project.index.db) if not nature_by_name(it.path)}
    dismissed = {(it.step, it.path) for it in findings if it.state is FindingState.DISMISSED and not it.function}
    held: dict[tuple[int, str], list[str]] = defaultdict(list)
    gone: list[Deletion | Removal] = []
    for removal in removed_functions(project.index.db):
        function = removal.function
        place = (removal.step, function.path)
        if function.nested or (*place, function.name) in closed:
            continue
        if place in deletions and ((*place, None) not in closed or place in dismissed):
            held[place].append(function.qualified)
        else:
            gone.append(removal)
    gone += [it for place, it in deletions.items() if (*place, None) not in closed]
    gone = [it for it in gone if not project.index.steps.follows_gap(it.step)]
    gone.sort(key=lambda it: (not (isinstance(it, Removal) and it.function.name in called), -it.step))
    return [
        _function(project, it) if isinstance(it, Removal) else _file(project, it, held[it.step, it.path])
        for it in gone[:limit]
    ], len(gone)


def _file(project: Project, deletion: Deletion, held: Sequence[str]) -> Loss:
    command = StepReferences().restore_file(deletion.step - 1, deletion.path)
    return Loss(deletion.step, deletion.path, None, held, _for_store(project, command))


def _function(project: Project, removal: Removal) -> Loss:
    function, step = removal.function, removal.step - 1
    entry = project.shadow.entry(project.commit(step), function.path)
    source = project.sources.of(function.path, entry) if entry else None
    there = (it for it in (source.outline.functions if source else ()) if it.start_byte == function.start_byte)
    function = next((it for it in there if it.qualified == function.qualified), function)
    command = StepReferences().restore_function(step, function, source)
    return Loss(removal.step, function.path, function.qualified, (), _for_store(project, command))


def _for_store(project: Project, command: Command) -> Command:
    if project.is_replay and command[0] == "restore":
        command = ("show", *command[1:])
    return (*project.location.store_option, *command)


_SESSIONS, _LOSSES, _FINDINGS, _ITEMS, _PATHS = 6, 15, 6, 3, 4
_LONGEST_PLAN = 1 << 20


@dataclass(frozen=True)
class PastSession:
    session: Session
    steps: int
    files: int
    busiest: Sequence[str]
    """The paths that it changed most often."""


@dataclass(frozen=True)
class Todo:
    text: str
    source: str


@dataclass(frozen=True)
class Brief:
    """Each list is the head of a longer one, whose length is beside it."""

    step: int
    goal: Goal | None
    sessions: Sequence[PastSession]
    all_sessions: int
    lost: Sequence[Loss]
    all_lost: int
    flagged: Sequence[Finding]
    all_flagged: int
    todo: Sequence[Todo]
    green: Green | None
    failing: Check | None


def brief(project: Project) -> Brief:
    found = summarize_drift(project, everything=True)
    goal = GoalTimeline(project).current()
    # An idle spell followed by a snapshot with no change makes a session, and that is no news.
    sessions = [it for it in reversed(found.sessions) if it.request or it.last_step]
    flagged = sorted(
        (it for it in found.shown if it.state is FindingState.OPEN and it.kind is not Kind.WORK_DELETED),
        key=lambda it: (it.severity is Severity.NOTE, -it.step, -it.severity.rank, it.id),
    )
    return Brief(
        project.last_step(),
        goal,
        [_past(project, it) for it in sessions[:_SESSIONS]],
        len(sessions),
        *losses(project, found.shown, _LOSSES),
        flagged[:_FINDINGS],
        len(flagged),
        _todo(project, goal),
        last_green(project),
        last_failure(project),
    )


def _past(project: Project, session: Session) -> PastSession:
    step_table = project.index.steps
    span = range(max(session.first_step or 0, BASELINE + 1), (session.last_step or 0) + 1)
    steps = [
        step for step in span if step_table.session_of(step) == session.number and not step_table.follows_gap(step)
    ]
    paths = Counter(change.path for step in steps for change in step_table.changes(step))
    return PastSession(session, len(steps), len(paths), sorted(paths, key=lambda it: (-paths[it], it))[:_PATHS])


def _todo(project: Project, goal: Goal | None) -> list[Todo]:
    """The first unticked requirements, and the first unticked items of the plan."""
    required = [Todo(it.text, goal.source) for it in goal.requirements if not it.done] if goal else []
    settings, commit = project.settings, project.commit(project.last_step())
    planned = []
    for path in sorted(filter(settings.is_plan_file, {settings.plan_file, *project.index.steps.root_paths()})):
        if (entry := project.shadow.entry(commit, path)) and entry.mode != LINK:
            items = checklist(read_text(project.shadow.read(entry.blob)[:_LONGEST_PLAN]))
            planned += [Todo(it.text, path) for it in items if not it.done]
    return list({it.text: it for it in (*required[:_ITEMS], *planned[:_ITEMS])}.values())
