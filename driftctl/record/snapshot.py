"""Recording the project's files as a step."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftctl.config.files import read_ignore_file
from driftctl.drift.analyzer import analyze_with_deadline, last_analyzed_step
from driftctl.drift.findings import findings_since, with_cost_and_state
from driftctl.model.findings import Finding, FindingState
from driftctl.model.steps import BASELINE, Cause, Change, Skip, Spend, State, Step, changed, differences
from driftctl.notify.trigger import notify_after
from driftctl.project.change_detector import ChangeCandidates
from driftctl.project.project import Project, is_step_name
from driftctl.project.scan import scan_all, scan_some
from driftctl.system.errors import UsageError
from driftctl.text.redaction import redact, secret_values
from driftctl.worktree.git import reflog

_MOMENT = 0.002
"""Of the idle time that ends a session."""


@dataclass(frozen=True)
class SnapshotOptions:
    """What the caller knows about a snapshot."""

    label: str | None = None
    task: str | None = None
    request: str | None = None
    actor: str | None = None
    spend: Spend = field(default_factory=Spend)
    time: float | None = None
    thorough: bool = False
    """Look at every file, even where a watch says what changed."""
    attempt: str | None = None
    """The same for a second try after the daemon has died, so that nothing is recorded twice."""
    secrets: Sequence[str] = ()
    """Values to redact from the request, besides those in the environment."""
    max_request: int | None = None
    """The length to which the request is cut once it is redacted."""
    analysis_time: float = math.inf
    """The most seconds to spend on findings, if that is less than `limits.analysis_time`."""

    def __post_init__(self) -> None:
        if self.label is not None and (not self.label.strip() or is_step_name(self.label)):
            raise UsageError(f"The label {self.label!r} could not be told from a step's own name. Choose another.")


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


def take_snapshot(project: Project, options: SnapshotOptions, *, finish_analysis: bool = False) -> Snapshot:
    """Record the files as a step, analyze it, and send any alerts. Every kind of caller comes through here."""
    with notify_after(project.location):
        return _record_and_analyze(project, options, finish_analysis=finish_analysis)


def _record_and_analyze(project: Project, options: SnapshotOptions, *, finish_analysis: bool) -> Snapshot:
    with project.locked():
        analyzed = last_analyzed_step(project)
        recorded = capture(project, options)
    first_new = analyzed or recorded.step + (not recorded.created and not options.request)
    raised, pending = analyze_with_deadline(project, options.analysis_time, finish=finish_analysis)
    # A rebuilt index raises old findings again, and they are no news. Another process may have analysed this step.
    news = {it.id: it.step for it in raised if it.step >= first_new}
    own = recorded.step if recorded.created else None
    latest = findings_since(project, min([*news.values(), recorded.step])) if news or own else []
    found = [
        it
        for it in with_cost_and_state(project, latest)
        if it.state is FindingState.OPEN and (it.id in news or it.step == own)
    ]
    return replace(recorded, findings=found, pending=pending)


def capture(project: Project, options: SnapshotOptions) -> Snapshot:
    """The lock must be held."""
    index, step_table = project.index, project.index.steps
    now = time.time() if options.time is None else options.time
    change_detector = project.change_detector
    read_ignore_file(project.root, project.reporter)  # For its warning. The detector may not need to read it.
    sighting = change_detector.find_candidates(index, project.settings, thorough=options.thorough)
    listing, suspects = sighting.listing, sighting.suspects
    previous, scan = scan_all(project, listing) if suspects is None else scan_some(project, listing, suspects)
    head = sighting.positions[""].head if "" in sighting.positions else None
    session, follows_silence = _session(project, options.task, now)
    number = step_table.last()
    changes = differences(previous.files, scan.state.files)
    skip_changes = changed(previous.skipped, scan.state.skipped)
    skipped = {path: reason for path, reason in (step_table.skipped(number) | skip_changes).items() if reason}
    # That a file which was never stored is skipped can wait for the next step. That a stored one is stale cannot.
    created = not number or bool(
        changes or previous.permissions != scan.state.permissions or skip_changes.keys() & previous.files.keys()
    )
    if created:
        number += 1
        is_outside = follows_silence and bool(options.request or options.actor == "user")
        step = Step(number, session, now, Cause.OUTSIDE if is_outside else Cause.EDIT, options.actor, head)
        if options.attempt:
            index.db.put("attempt", [options.attempt, number])
        publish(project, _attribute_to_git(project, step, sighting, changes), previous, scan.state)
    unrecorded = set() if created else skip_changes.keys()
    created = created or (bool(options.attempt) and index.db.get("attempt") == [options.attempt, number])
    _save_metadata(project, options, sighting, session, number, now, created=created)
    project.sync()
    if scan.stamps:
        with index.db.transaction():
            step_table.set_stamps(scan.stamps)
    change_detector.update_cache(sighting, scan, unrecorded, step_table, project.settings)
    newly_skipped = {path: reason for path, reason in skip_changes.items() if reason}
    listed = step_table.changes(number) if created else []
    return Snapshot(number, created, session, head, listed, skipped, newly_skipped)


def _attribute_to_git(project: Project, step: Step, candidates: ChangeCandidates, changes: Sequence[Change]) -> Step:
    past = {folder: reflog.Position(**facts) for folder, facts in project.journal.git_positions().items()}
    part = reflog.gits_part(project.root, past, candidates.positions, changes)
    cause = Cause.GIT if changes and len(part.moved | part.unstashed) == len(changes) else step.cause
    return replace(
        step,
        cause=Cause.BASELINE if step.number == BASELINE else cause,
        by_git=() if cause is Cause.GIT else tuple(sorted(part.moved)),
        unstashed=tuple(sorted(part.unstashed)),
    )


def write_step(project: Project, parent: str | None, step: Step, before: State, after: State) -> str:
    tree = project.shadow.write_tree(parent, {it.path: it.after for it in differences(before.files, after.files)})
    whole = replace(
        step,
        umask=after.umask if step.number == BASELINE else None,
        permissions=changed(before.permissions, after.permissions),
        skipped=changed(before.skipped, after.skipped),
    )
    return project.shadow.write_commit(parent, tree, whole)


def publish(project: Project, step: Step, before: State, after: State) -> None:
    project.shadow.publish(write_step(project, project.shadow.tip(), step, before, after))
    project.has_recorded = True


def current_task(project: Project) -> str | None:
    """The task that a restore belongs to: the one that is running, if any is."""
    running = project.journal.running(time.time() - project.settings.session_gap)
    return running.task if running else None


def _session(project: Project, task: str | None, now: float) -> tuple[int, bool]:
    """The task's session, and whether it is a new one that starts while no other runs."""
    journal, gap = project.journal, project.settings.session_gap
    own, any_task = journal.latest_session(task), journal.most_recently_active()
    if own and now - own.active < gap:
        return own.session, False
    number = max(journal.last_session_number(), project.index.steps.last_session()) + 1
    return number, any_task is not None and not journal.running(now - gap)


def _save_metadata(
    project: Project,
    options: SnapshotOptions,
    candidates: ChangeCandidates,
    session: int,
    step: int,
    now: float,
    *,
    created: bool,
) -> None:
    """A write costs a sync, so none is made only to move a session's clock by a moment."""
    journal = project.journal
    positions = {folder: it.remembered() for folder, it in candidates.positions.items()}
    has_moved = positions != journal.git_positions()
    is_news = bool(options.label or options.request) or options.spend != Spend()
    if is_news and options.attempt and journal.db.get("attempt") == options.attempt:
        is_news = False
    own = journal.latest_session(options.task)
    is_fresh = own and own.session == session and now - own.active < project.settings.session_gap * _MOMENT
    with journal.db.transaction():
        if is_news or not is_fresh or options.time is not None:
            journal.note_activity(session, options.task, now)
        if has_moved:
            journal.set_git_positions(positions)
        if is_news and options.attempt:
            journal.db.put("attempt", options.attempt)
        if is_news and options.label:
            journal.add_label(step, options.label)
        if is_news and options.request:
            journal.add_request(session, step, now, _redacted_request(options))
        if is_news and options.spend != Spend():
            journal.add_spend(options.task, now, options.spend)
        if created:
            journal.settle_spend(options.task, step)


def _redacted_request(options: SnapshotOptions) -> str:
    limit = options.max_request
    # More than the limit is redacted, so that a secret that straddles it is still recognized.
    text = (options.request or "")[: limit and 4 * limit]
    return redact(text, [*secret_values(os.environ), *options.secrets])[:limit]
