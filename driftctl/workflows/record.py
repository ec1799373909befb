"""Recording the project's files as a step."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TypeVar

from driftctl.model.errors import UsageError
from driftctl.model.finding import Finding, Standing
from driftctl.model.steps import BASELINE, Cause, Change, Skip, Spend, State, Step, differences
from driftctl.snapshots import moves, store
from driftctl.snapshots.listing import Listing, list_files, on_disk
from driftctl.snapshots.scan import Scan, Scanner
from driftctl.workflows.analyse import analyse_briefly, analysed_steps
from driftctl.workflows.findings import findings_since, presented
from driftctl.workflows.project import Project, is_step_name

T = TypeVar("T")


@dataclass(frozen=True)
class Occasion:
    """What the caller knows about a snapshot."""

    label: str | None = None
    task: str | None = None
    request: str | None = None
    actor: str | None = None
    spend: Spend = field(default_factory=Spend)
    time: float | None = None
    thorough: bool = False
    """Look at every file, even where a watch says what changed."""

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
    state: State
    newly_skipped: Mapping[str, Skip]
    findings: Sequence[Finding] = ()
    pending: bool = False


def snapshot(project: Project, occasion: Occasion, *, finish_analysis: bool = False) -> Snapshot:
    with project.locked():
        analysed = analysed_steps(project)
        recorded = capture(project, occasion)
    first_new = analysed or recorded.step + (not recorded.created and not occasion.request)
    raised, pending = analyse_briefly(project, finish=finish_analysis)
    # A rebuilt index raises old findings again, and they are no news. Another process may have analysed this step.
    news = {it.id: it.step for it in raised if it.step >= first_new}
    own = recorded.step if recorded.created else None
    latest = findings_since(project, min([*news.values(), recorded.step])) if news or own else []
    found = [it for it in presented(project, latest) if it.state is Standing.OPEN and (it.id in news or it.step == own)]
    return replace(recorded, findings=found, pending=pending)


def capture(project: Project, occasion: Occasion) -> Snapshot:
    """The lock must be held."""
    ledger, journal = project.index.ledger, project.journal
    now = time.time() if occasion.time is None else occasion.time
    previous, listing, scan = scan_project(project)
    positions = {folder: moves.position(on_disk(project.root, folder)) for folder in listing.repositories}
    head = positions[""].head if "" in positions else None
    session, follows_silence = _session(project, occasion.task, now)
    number = ledger.last()
    changes = differences(previous.files, scan.state.files)
    skipped = _changed(previous.skipped, scan.state.skipped)
    # That a file which was never stored is skipped can wait for the next step. That a stored one is stale cannot.
    created = not number or bool(
        changes or previous.permissions != scan.state.permissions or skipped.keys() & previous.files.keys()
    )
    if created:
        number += 1
        past = {folder: moves.Position(**facts) for folder, facts in journal.git_positions().items()}
        part = moves.gits_part(project.root, past, positions, changes)
        cause = Cause.OUTSIDE if occasion.request and follows_silence else Cause.EDIT
        if changes and len(part.moved | part.unstashed) == len(changes):
            cause = Cause.GIT
        step = Step(
            number,
            session,
            now,
            Cause.BASELINE if number == BASELINE else cause,
            actor=occasion.actor,
            head=head,
            by_git=() if cause is Cause.GIT else tuple(sorted(part.moved)),
            unstashed=tuple(sorted(part.unstashed)),
        )
        publish(project, step, previous, scan.state)
    with journal.db.transaction():
        journal.note_activity(session, occasion.task, now)
        journal.set_git_positions({folder: asdict(it.remembered()) for folder, it in positions.items()})
        _note_occasion(project, occasion, session, number, now)
        if created:
            journal.settle_spend(occasion.task, number)
    project.sync()
    with project.index.db.transaction():
        project.index.ledger.set_stamps(scan.stamps)
    newly_skipped = {path: reason for path, reason in skipped.items() if reason}
    return Snapshot(
        number,
        created,
        session,
        head,
        project.index.ledger.changes(number) if created else [],
        scan.state,
        newly_skipped,
    )


def scan_project(project: Project) -> tuple[State, Listing, Scan]:
    """The last step, and the files as they are now. Their blobs are stored; no step is made."""
    ledger = project.index.ledger
    files, stamps = ledger.files()
    last = ledger.last()
    previous = State(files, ledger.permissions(last), ledger.skipped(last), project.umask())
    listing = list_files(project.root, project.shadow.path, [project.location.store, store.stores_home()])
    scanner = Scanner(project.root, previous, stamps, project.settings)
    return previous, listing, scanner.scan(listing, project.shadow.write_blob, project.observer)


def write_step(project: Project, parent: str | None, step: Step, before: State, after: State) -> str:
    tree = project.shadow.write_tree(parent, {it.path: it.after for it in differences(before.files, after.files)})
    whole = replace(
        step,
        umask=after.umask if step.number == BASELINE else None,
        permissions=_changed(before.permissions, after.permissions),
        skipped=_changed(before.skipped, after.skipped),
    )
    return project.shadow.write_commit(parent, tree, whole)


def publish(project: Project, step: Step, before: State, after: State) -> None:
    project.shadow.publish(write_step(project, project.shadow.tip(), step, before, after))
    project.has_recorded = True


def current_task(project: Project) -> str | None:
    """The task that a restore belongs to: the one that is running, if any is."""
    latest = project.journal.most_recently_active()
    return latest.task if latest and time.time() - latest.active < project.settings.session_gap else None


def _session(project: Project, task: str | None, now: float) -> tuple[int, bool]:
    """The task's session, and whether it is a new one that starts while no other runs."""
    journal, gap = project.journal, project.settings.session_gap
    own, any_task = journal.latest_session(task), journal.most_recently_active()
    if own and now - own.active < gap:
        return own.session, False
    number = max(journal.last_session_number(), project.index.ledger.last_session()) + 1
    return number, any_task is not None and now - any_task.active >= gap


def _note_occasion(project: Project, occasion: Occasion, session: int, step: int, now: float) -> None:
    if occasion.label:
        project.journal.add_label(step, occasion.label)
    if occasion.request:
        project.journal.add_request(session, step, now, occasion.request)
    if occasion.spend != Spend():
        project.journal.add_spend(occasion.task, now, occasion.spend)


def _changed(before: Mapping[str, T], after: Mapping[str, T]) -> dict[str, T | None]:
    return {path: after.get(path) for path, _ in before.items() ^ after.items()}
