"""What `status` says about alerts and export.

How the store is doing.
"""

import errno
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from driftctl.config.settings import Settings
from driftctl.drift.analyzer import analysis_errors, last_analyzed_step
from driftctl.drift.findings import findings_since, with_cost_and_state
from driftctl.guard.brake.target import BrakeTarget
from driftctl.guard.commands import GuardState, state
from driftctl.maintenance import gc
from driftctl.model.calls import Check
from driftctl.model.findings import FindingState
from driftctl.model.steps import Skip, Spend, Step
from driftctl.notify.alerts import delivery, outbox
from driftctl.notify.otel import export
from driftctl.project.log import sessions
from driftctl.project.open import open_project
from driftctl.project.project import Project
from driftctl.runner.results import Green, last_failure, last_green
from driftctl.storage import layout
from driftctl.storage.journal.journal import Journal
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError, RetryCommand
from driftctl.system.reporter import Reporter


def troubles(journal: Journal, settings: Settings) -> list[str]:
    """An export that was asked for by hand has already said how it went."""
    found = delivery.troubles(outbox.queued(journal.db), settings)
    if settings.export_auto and (cause := export.trouble(journal)):
        found.append(f"The last export failed. {cause}. `driftctl export --pending` shows what waits.")
    return found


_LOCK_WAIT = 3.0


@dataclass(frozen=True)
class Status:
    root: Path
    store: Path
    replay: bool = False
    size: int = 0
    last: Step | None = None
    sessions: int = 0
    files: int = 0
    skipped: Mapping[str, Skip] = field(default_factory=dict)
    open_findings: int = 0
    pending_steps: int = 0
    spend: Spend = field(default_factory=Spend)
    green: Green | None = None
    failing: Check | None = None
    degraded: Sequence[str] = ()
    steps: int = 0
    """Those that are kept."""
    is_readable: bool = True
    guard: GuardState | None = None
    hints: Sequence[str] = ()


def status(location: Location, settings: Settings, reporter: Reporter) -> Status:
    """People ask for it when something is wrong, so a store that cannot be used is an answer, not an error."""
    found = Status(location.root, location.store)
    troubles = []
    if location.has_store:
        troubles += _unwritable(location.store)
        try:
            with open_project(location, reporter=reporter, settings=settings, lock_timeout=_LOCK_WAIT) as project:
                found = _of_the_store(project)
        except RetryCommand:
            raise
        except (DriftError, OSError) as error:
            found = replace(found, size=layout.size_of(location.store), is_readable=False)
            troubles.append(f"The store cannot be read: {' '.join(str(error).split())}")
    try:
        found = replace(found, guard=None if found.replay else state(BrakeTarget(location), settings))
    except (DriftError, OSError) as error:
        troubles.append(f"The guard does nothing: {error}")
    return replace(found, degraded=[*troubles, *found.degraded])


def _unwritable(folder: Path) -> list[str]:
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(bytes(4096))
        if not all(os.access(it, os.W_OK) for it in (folder / layout.JOURNAL, folder / layout.SHADOW) if it.exists()):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        return [f"Nothing can be recorded, because the store cannot be written: {error.strerror}."]
    return []


def _of_the_store(project: Project) -> Status:
    step_table, folder = project.index.steps, project.location.store
    if not (last := step_table.last()):
        return Status(project.root, folder, size=layout.size_of(folder))
    set_aside = [f"A damaged journal was set aside as {path}" for path in layout.damaged_journals(folder)]
    return Status(
        root=project.root,
        store=folder,
        replay=project.is_replay,
        size=layout.size_of(folder),
        last=project.step(last),
        sessions=len(sessions(project)),
        files=step_table.count_files(),
        skipped=step_table.skipped(last),
        open_findings=sum(
            it.state is FindingState.OPEN for it in with_cost_and_state(project, findings_since(project, 0))
        ),
        pending_steps=step_table.count(after=last_analyzed_step(project)),
        steps=step_table.count(),
        spend=project.journal.whole_spend(),
        green=last_green(project),
        failing=last_failure(project),
        degraded=[*analysis_errors(project), *set_aside, *troubles(project.journal, project.settings)],
        hints=gc.hints(project),
    )
