"""Recording the project's files as a step."""

import math
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftctl.config.files import read_ignore_file
from driftctl.drift.analyzer import analyze_with_deadline
from driftctl.drift.findings import findings_since, with_cost_and_state
from driftctl.model.agent_events import Actor
from driftctl.model.findings import Finding, FindingState
from driftctl.model.prompts import Prompt, Spend
from driftctl.model.steps import BASELINE, Cause, Change, Entry, Skip, State, Step, changed_values, differences
from driftctl.notify.trigger import notify_after
from driftctl.project.background import start_background
from driftctl.project.change_detector import ChangeCandidates
from driftctl.project.deferred import complete_steps, locked_when_complete
from driftctl.project.project import Project
from driftctl.project.scan import scan_paths, scan_project
from driftctl.project.scan_plan import ScanPlan, plan_scan
from driftctl.project.step_names import STEP_NAME
from driftctl.project.unstored_files import file_clock, files_that_existed, last_scan_time, save_scan_time
from driftctl.storage.layout import STORING_LOCK
from driftctl.system.errors import UsageError
from driftctl.system.paths import is_within
from driftctl.text.redaction import redact_name, redact_start, secret_values
from driftctl.worktree.git import reflog
from driftctl.worktree.stat_cache import ABSENT

_ACTIVITY_RESOLUTION = 0.002
"""A session's last activity is rewritten only when it is older than this fraction of `session.gap`."""


@dataclass(frozen=True)
class SnapshotOptions:
    label: str | None = None
    task: str | None = None
    request: str | None = None
    actor: str | None = None
    spend: Spend = field(default_factory=Spend)
    time: float | None = None
    client: str | None = None
    """The agent client that was given the request."""
    is_setup: bool = False
    """Start no session unless there is work to put in it. The first session then takes over the baseline."""
    thorough: bool = False
    """Compare every file's stamp, even if inotify reports what changed."""
    attempt: str | None = None
    """An id that a retry repeats after the daemon has died, so that nothing is recorded twice."""
    secrets: Sequence[str] = ()
    """Values to redact from the request, besides those in the environment."""
    max_request: int | None = None
    """The length to which the request is cut once it is redacted."""
    named_paths: Iterable[str] = ()
    """The paths that an agent's call names. They are read first, if there is no time to read all."""
    analysis_time: float = math.inf
    """The most seconds to spend on findings, if that is less than `limits.analysis_time`."""

    def __post_init__(self) -> None:
        if self.label is not None and (not self.label.strip() or STEP_NAME.fullmatch(self.label)):
            raise UsageError(f"The label {self.label!r} is blank or looks like a step name. Choose another.")


@dataclass(frozen=True)
class Snapshot:
    step: int
    created: bool
    session: int
    head: str | None
    changes: Sequence[Change]
    skipped: Mapping[str, Skip]
    newly_skipped: Mapping[str, Skip]
    findings: Sequence[Finding] = ()
    pending: bool = False
    prompt: int | None = None
    """The prompt that its request started."""


def take_snapshot(project: Project, options: SnapshotOptions, *, finish_analysis: bool = False) -> Snapshot:
    """Record the files as a step, analyze it, and send any alerts. Every kind of caller comes through here."""
    with notify_after(project.location):
        with project.locked() if project.is_time_limited else locked_when_complete(project):
            snapshot = capture(project, options)
        if project.index.deferred.first_unfinished():
            start_background(project, STORING_LOCK)
        raised, pending = analyze_with_deadline(project, options.analysis_time, finish=finish_analysis)
        new = {it.id: it.step for it in raised}  # Another process may have analyzed this step.
        own_step = snapshot.step if snapshot.created else None
        recent = findings_since(project, min([*new.values(), snapshot.step])) if new or own_step else []
        findings = [it for it in with_cost_and_state(project, recent) if it.id in new or it.step == own_step]
        return replace(snapshot, findings=[it for it in findings if it.state is FindingState.OPEN], pending=pending)


def capture(project: Project, options: SnapshotOptions) -> Snapshot:
    """Record the files as a step if they changed, without analyzing it. The lock must be held."""
    if not project.is_time_limited:
        complete_steps(project)
    index, step_table, started = project.index, project.index.steps, file_clock()
    now = time.time() if options.time is None else options.time
    read_ignore_file(project.root, project.reporter)  # For its warning. The detector may not need to read it.
    candidates = project.change_detector.find_candidates(index, project.settings, thorough=options.thorough)
    listing, plan = candidates.listing, plan_scan(project, candidates, options.named_paths)
    previous, scan = scan_project(project, listing) if plan.paths is None else scan_paths(project, listing, plan.paths)
    head = candidates.positions[""].head if "" in candidates.positions else None
    session, follows_idle = _choose_session(project, options.task, now)
    number = step_table.last()
    changes = differences(previous.files, scan.state.files)
    skip_changes = changed_values(previous.skipped, scan.state.skipped)
    skipped = {path: reason for path, reason in (step_table.skipped(number) | skip_changes).items() if reason}
    # A newly skipped file needs a step only if an older version of it is stored, and is now stale.
    became_stale = skip_changes.keys() & previous.files.keys()
    created = bool(
        not number or changes or previous.permissions != scan.state.permissions or became_stale or plan.deferred
    )
    if created:
        number += 1
        is_outside = follows_idle and bool(options.request or options.actor == Actor.USER)
        existed = _existed(project, changes, previous, plan) if number > BASELINE else ()
        cause, actor = Cause.OUTSIDE if is_outside else Cause.EDIT, options.actor and redact_name(options.actor)
        step = Step(number, session, now, cause, actor, head, existed=existed)
        if options.attempt:
            index.db.put("attempt", [options.attempt, number])
        if plan.deferred:
            index.deferred.add(number, plan.deferred, last_scan_time(project) if number > BASELINE else 0)
        publish(project, _attribute_to_git(project, step, candidates, changes, plan), previous, scan.state)
    save_scan_time(project, started)
    unrecorded = set() if created else skip_changes.keys()
    created = created or (bool(options.attempt) and index.db.get("attempt") == [options.attempt, number])
    positions = {folder: it.to_json() for folder, it in candidates.positions.items()}
    with project.journal.db.transaction():
        if not options.is_setup or (created and number > BASELINE):
            _save_metadata(project, options, session, number, now, created=created)
        if positions != project.journal.git_positions():
            project.journal.set_git_positions(positions)
    project.sync()
    if scan.stamps or plan.missed:
        with index.db.transaction():
            step_table.set_stamps(scan.stamps)
            index.deferred.remove(plan.missed)
    project.change_detector.update_cache(candidates, plan.with_stamps(scan), unrecorded, index, project.settings)
    newly_skipped = {path: it for path, it in skip_changes.items() if it and not is_within(path, listing.worktrees)}
    listed = step_table.changes(number) if created else []
    prompt = project.journal.prompts.current_number(options.task) if options.request else None
    return Snapshot(number, created, session, head, listed, skipped, newly_skipped, prompt=prompt)


def _existed(project: Project, changes: Sequence[Change], previous: State, plan: ScanPlan) -> tuple[str, ...]:
    never_stored = (it.path for it in changes if not it.before and it.path in plan.missed)
    return tuple(sorted({*files_that_existed(project, changes, previous.skipped), *never_stored}))


def _attribute_to_git(
    project: Project, step: Step, candidates: ChangeCandidates, changes: Sequence[Change], plan: ScanPlan
) -> Step:
    if step.number == BASELINE:
        return replace(step, cause=Cause.BASELINE)
    previous = {folder: reflog.Position(**data) for folder, data in project.journal.git_positions().items()}
    if not reflog.may_have_changed_files(previous, candidates.positions):
        return step
    unread = (Change(it.path, it.path, None, None if it.stamp == ABSENT else Entry("", 0)) for it in plan.deferred)
    changes = [*changes, *unread]
    git_changes = reflog.changes_by_git(project.root, previous, candidates.positions, changes)
    cause = Cause.GIT if changes and len(git_changes.moved | git_changes.unstashed) == len(changes) else step.cause
    return replace(
        step,
        cause=cause,
        by_git=() if cause is Cause.GIT else tuple(sorted(git_changes.moved)),
        unstashed=tuple(sorted(git_changes.unstashed)),
    )


def publish(project: Project, step: Step, before: State, after: State) -> None:
    parent = project.shadow.tip()
    tree = project.shadow.write_tree(parent, {it.path: it.after for it in differences(before.files, after.files)})
    complete = replace(
        step,
        umask=after.umask if step.number == BASELINE else None,
        permissions=changed_values(before.permissions, after.permissions),
        skipped=changed_values(before.skipped, after.skipped),
    )
    project.shadow.publish(project.shadow.write_commit(parent, tree, complete))
    project.has_recorded = True


def current_task(project: Project) -> str | None:
    """Return the running task, if any, which is the one that a restore belongs to."""
    running = project.journal.active_session(time.time() - project.settings.session_gap)
    return running.task if running else None


def _choose_session(project: Project, task: str | None, now: float) -> tuple[int, bool]:
    """Return the task's session, and whether it is a new one that starts while no other is running."""
    journal, gap = project.journal, project.settings.session_gap
    own, any_task = journal.latest_session(task), journal.most_recently_active()
    if own and now - own.active < gap:
        return own.session, False
    number = max(journal.last_session_number(), project.index.steps.last_session_with_work()) + 1
    return number, any_task is not None and not journal.active_session(now - gap)


def _save_metadata(
    project: Project, options: SnapshotOptions, session: int, step: int, now: float, *, created: bool
) -> None:
    """Write the session's activity, the label, the prompt and the spend to the journal."""
    journal, task = project.journal, options.task
    is_retry = options.attempt and journal.db.get("attempt") == options.attempt
    has_metadata = (options.label or options.request or options.spend != Spend()) and not is_retry
    own = journal.latest_session(task)
    is_fresh = own and own.session == session and now - own.active < project.settings.session_gap * _ACTIVITY_RESOLUTION
    if has_metadata or not is_fresh or options.time is not None:  # Each write costs a disk sync.
        journal.record_activity(session, task, now)
    has_prompt = bool(journal.prompts.current_number(task))
    if created and not (has_prompt and (options.request or options.actor == Actor.USER)):
        journal.spend.assign(task, step)
    if not has_metadata:
        return
    if options.attempt:
        journal.db.put("attempt", options.attempt)
    if options.label:
        journal.add_label(step, options.label)

    def charge() -> None:
        if options.spend != Spend():
            journal.spend.add(task, now, options.spend, step=step if created else None)

    if has_prompt:  # A cost that comes with a request was spent before it.
        charge()
    if options.request:
        text = redact_start(options.request, options.max_request, [*secret_values(os.environ), *options.secrets])
        journal.prompts.add(Prompt(0, session, step, now, text, task, options.client), made_step=created)
    if not has_prompt:
        charge()
