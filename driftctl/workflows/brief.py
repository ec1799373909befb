"""A handover for a model. It reads no clock, so the same history gives the same brief."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.model.checks import Check
from driftctl.model.finding import Finding, Kind, Severity, Standing
from driftctl.model.goal import Goal
from driftctl.model.steps import BASELINE, LINK, Session
from driftctl.text.decoding import read_text
from driftctl.text.markdown import checklist
from driftctl.workflows.checks import Green, last_failure, last_green
from driftctl.workflows.findings import drift
from driftctl.workflows.goals import Goals
from driftctl.workflows.losses import Loss, losses
from driftctl.workflows.project import Project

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
    found = drift(project, everything=True)
    goal = Goals(project).current()
    # An idle spell followed by a snapshot with no change makes a session, and that is no news.
    sessions = [it for it in reversed(found.sessions) if it.request or it.last_step]
    flagged = sorted(
        (it for it in found.shown if it.state is Standing.OPEN and it.kind is not Kind.WORK_DELETED),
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
    ledger = project.index.ledger
    span = range(max(session.first_step or 0, BASELINE + 1), (session.last_step or 0) + 1)
    steps = [step for step in span if ledger.session_of(step) == session.number and not ledger.follows_gap(step)]
    paths = Counter(change.path for step in steps for change in ledger.changes(step))
    return PastSession(session, len(steps), len(paths), sorted(paths, key=lambda it: (-paths[it], it))[:_PATHS])


def _todo(project: Project, goal: Goal | None) -> list[Todo]:
    """The first unticked requirements, and the first unticked items of the plan."""
    required = [Todo(it.text, goal.source) for it in goal.requirements if not it.done] if goal else []
    settings, commit = project.settings, project.commit(project.last_step())
    planned = []
    for path in sorted(filter(settings.is_plan_file, {settings.plan_file, *project.index.ledger.root_paths()})):
        if (entry := project.shadow.entry(commit, path)) and entry.mode != LINK:
            items = checklist(read_text(project.shadow.read(entry.blob)[:_LONGEST_PLAN]))
            planned += [Todo(it.text, path) for it in items if not it.done]
    return list({it.text: it for it in (*required[:_ITEMS], *planned[:_ITEMS])}.values())
