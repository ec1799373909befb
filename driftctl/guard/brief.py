"""Collects the brief, a handover for a model. It reads no clock, so the same history gives the same brief."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from driftctl.drift.findings import runnable_command, summarize_drift
from driftctl.drift.goal_timeline import GoalTimeline, latest_request
from driftctl.drift.heuristics.requests import Action, Subject
from driftctl.drift.prompt_requests import PromptRequests
from driftctl.model.calls import CheckRun
from driftctl.model.changes import Removal
from driftctl.model.findings import Finding, FindingState, Kind, Severity
from driftctl.model.goal import Goal
from driftctl.model.step_references import Command, StepReferences
from driftctl.model.steps import BASELINE, LINK, Session
from driftctl.project.project import Project
from driftctl.runner.results import Green, last_failure, last_green
from driftctl.source.file_kind import kind_by_name
from driftctl.storage.index.functions import Deletion, deleted_files, removed_functions
from driftctl.text.decoding import read_text
from driftctl.text.markdown import checklist

_MAX_SESSIONS, _MAX_LOSSES, _MAX_FINDINGS, _MAX_TODOS, _MAX_PATHS = 6, 15, 6, 3, 4
_MAX_PLAN_BYTES = 1 << 20


@dataclass(frozen=True)
class Loss:
    step: int
    """The step that removed it."""
    path: str
    function: str | None
    """None for a whole file."""
    functions: Sequence[str]
    """The functions that were in a deleted file."""
    command: Command


def _losses(project: Project, findings: Sequence[Finding]) -> tuple[list[Loss], int]:
    """Return the first few undismissed losses, and their total. Functions still called come first, then the latest."""
    closed = {
        (it.step, it.path, it.function)
        for it in findings
        if it.kind is Kind.WORK_DELETED and it.confident and it.state is not FindingState.OPEN
    }
    called = {it.function for it in findings if it.kind is Kind.FUNCTION_LOST and it.state is FindingState.OPEN}
    deletions = {(it.step, it.path): it for it in deleted_files(project.index.db) if not kind_by_name(it.path)}
    dismissed = {(it.step, it.path) for it in findings if it.state is FindingState.DISMISSED and not it.function}
    functions: dict[tuple[int, str], list[str]] = defaultdict(list)
    gone: list[Deletion | Removal] = []
    for removal in _unintended(project, removed_functions(project.index.analysis), findings, called):
        function = removal.function
        key = (removal.step, function.path)
        if function.nested or (*key, function.name) in closed:
            continue
        if key in deletions and ((*key, None) not in closed or key in dismissed):
            functions[key].append(function.qualified)
        else:
            gone.append(removal)
    gone += [it for key, it in deletions.items() if (*key, None) not in closed]
    gone = [it for it in gone if not project.index.steps.follows_gap(it.step)]
    gone.sort(key=lambda it: (not (isinstance(it, Removal) and it.function.name in called), -it.step))
    return [_loss(project, it, functions) for it in gone[:_MAX_LOSSES]], len(gone)


def _unintended(
    project: Project, removals: Sequence[Removal], findings: Sequence[Finding], called: Set[str | None]
) -> Iterator[Removal]:
    """Leave out the functions whose removal was asked for, or that went with a file whose removal was."""
    intended = {(it.step, it.path) for it in findings if it.discards_file and it.evidence.get("is_intended")}
    requests = PromptRequests(project)
    requests.prompts(it.step for it in removals)  # One query for them all.
    for removal in removals:
        function, request = removal.function, requests.at(removal.step)
        is_intended = (removal.step, function.path) in intended
        if request and not is_intended and request.mentions(Action.DISCARD):
            subject = Subject(function.path, function.qualified, is_recent=requests.is_recent(function.path, request))
            is_intended = request.asks_to(Action.DISCARD, subject)
        if function.name in called or not is_intended:
            yield removal


def _loss(project: Project, removal: Deletion | Removal, functions: Mapping[tuple[int, str], Sequence[str]]) -> Loss:
    step = removal.step - 1
    if not isinstance(removal, Removal):
        command = runnable_command(project, StepReferences().restore_file(step, removal.path))
        return Loss(removal.step, removal.path, None, functions[removal.step, removal.path], command)
    function = removal.function
    entry = project.shadow.entry(project.commit(step), function.path)
    source = project.sources.of(function.path, entry) if entry else None
    same_start = (it for it in (source.outline.functions if source else ()) if it.start_byte == function.start_byte)
    function = next((it for it in same_start if it.qualified == function.qualified), function)
    command = runnable_command(project, StepReferences().restore_function(step, function, source))
    return Loss(removal.step, function.path, function.qualified, (), command)


@dataclass(frozen=True)
class PastSession:
    session: Session
    steps: int
    files: int
    top_paths: Sequence[str]
    """The paths that it changed most often."""


@dataclass(frozen=True)
class Todo:
    text: str
    source: str


@dataclass(frozen=True)
class Brief:
    """The lists are truncated. Each `total_` field has the full length of the list before it."""

    step: int
    goal: Goal | None
    sessions: Sequence[PastSession]
    total_sessions: int
    lost: Sequence[Loss]
    total_lost: int
    flagged: Sequence[Finding]
    total_flagged: int
    todo: Sequence[Todo]
    green: Green | None
    failing: CheckRun | None


def build_brief(project: Project) -> Brief:
    drift = summarize_drift(project, everything=True)
    goal, active = GoalTimeline(project).current(), project.journal.most_recently_active()
    if goal and goal.is_from_request and active and len(project.journal.prompts.in_session(active.session)) > 1:
        goal = latest_request(project, active.task) or goal
    # Skip empty sessions, which an unchanged snapshot after an idle period creates.
    sessions = [it for it in reversed(drift.sessions) if it.request or it.last_step]
    flagged = sorted(
        (it for it in drift.shown if it.state is FindingState.OPEN and it.kind is not Kind.WORK_DELETED),
        key=lambda it: (it.severity is Severity.NOTE, -it.step, -it.severity.rank, it.id),
    )
    return Brief(
        project.last_step(),
        goal,
        [_past_session(project, it) for it in sessions[:_MAX_SESSIONS]],
        len(sessions),
        *_losses(project, drift.shown),
        flagged[:_MAX_FINDINGS],
        len(flagged),
        _todo(project, goal),
        last_green(project),
        last_failure(project),
    )


def _past_session(project: Project, session: Session) -> PastSession:
    table = project.index.steps
    span = range(max(session.first_step or 0, BASELINE + 1), (session.last_step or 0) + 1)
    steps = [step for step in span if table.session_of(step) == session.number and not table.follows_gap(step)]
    paths = Counter(change.path for step in steps for change in table.changes(step))
    return PastSession(session, len(steps), len(paths), sorted(paths, key=lambda it: (-paths[it], it))[:_MAX_PATHS])


def _todo(project: Project, goal: Goal | None) -> list[Todo]:
    """Return the first unticked requirements, and the first unticked items of the plan."""
    required = [Todo(it.text, goal.source) for it in goal.requirements if not it.done] if goal else []
    settings, commit = project.settings, project.commit(project.last_step())
    planned = []
    for path in sorted(filter(settings.is_plan_file, {settings.plan_file, *project.index.steps.root_paths()})):
        if (entry := project.shadow.entry(commit, path)) and entry.mode != LINK:
            items = checklist(read_text(project.shadow.read(entry.blob)[:_MAX_PLAN_BYTES]))
            planned += [Todo(it.text, path) for it in items if not it.done]
    return list({it.text: it for it in (*required[:_MAX_TODOS], *planned[:_MAX_TODOS])}.values())
