"""Collecting what `status` shows about the store, the guard, alerts and export."""

import errno
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from driftctl.config.settings import Settings
from driftctl.drift.analyzer import analysis_errors, last_analyzed_step
from driftctl.drift.findings import count_open
from driftctl.guard.brake.target import BrakeTarget
from driftctl.guard.commands import GuardStatus, read_guard_status
from driftctl.maintenance import gc
from driftctl.maintenance.stores import long_gone_stores
from driftctl.model.calls import CheckRun
from driftctl.model.prompts import Spend
from driftctl.model.steps import Skip, Step
from driftctl.notify.alerts import delivery, outbox
from driftctl.notify.otel import export
from driftctl.project.log import session_numbers
from driftctl.project.moves import move_hints
from driftctl.project.open import open_project
from driftctl.project.project import Project
from driftctl.runner.results import Green, last_failure, last_green
from driftctl.storage import layout
from driftctl.storage.index.deferred import Progress
from driftctl.storage.location import Location
from driftctl.storage.shadow import usage
from driftctl.system.errors import DriftError, RetryCommand
from driftctl.system.reporter import Reporter
from driftctl.text.phrases import counted
from driftctl.worktree import stat_cache

_LOCK_TIMEOUT = 3.0


@dataclass(frozen=True)
class Status:
    root: Path
    store: Path
    replay: bool = False
    size: int = 0
    last: Step | None = None
    sessions: int = 0
    prompts: int = 0
    files: int = 0
    skipped: Mapping[str, Skip] = field(default_factory=dict)
    open_findings: int = 0
    pending_steps: int = 0
    spend: Spend = field(default_factory=Spend)
    green: Green | None = None
    failing: CheckRun | None = None
    degraded: Sequence[str] = ()
    steps: int = 0
    """The number of steps that are kept."""
    is_readable: bool = True
    guard: GuardStatus | None = None
    hints: Sequence[str] = ()
    storing: Progress | None = None


def status(location: Location, settings: Settings, reporter: Reporter) -> Status:
    """Return the status. It is used to diagnose problems, so an unusable store is reported and not raised."""
    result = Status(location.root, location.store, hints=() if location.has_store else move_hints(location))
    errors = []
    if location.has_store:
        errors += _write_errors(location.store)
        try:
            with open_project(location, reporter=reporter, settings=settings, lock_timeout=_LOCK_TIMEOUT) as project:
                result = _store_status(project)
        except RetryCommand:
            raise
        except (DriftError, OSError) as error:
            result = replace(result, size=layout.size_of(location.store), is_readable=False)
            errors.append(f"The store cannot be read: {' '.join(str(error).split())}")
    try:
        result = replace(result, guard=None if result.replay else read_guard_status(BrakeTarget(location), settings))
    except (DriftError, OSError) as error:
        errors.append(f"The guard does nothing: {error}")
    return replace(result, degraded=[*errors, *result.degraded], hints=[*result.hints, *_long_gone_hints()])


def _long_gone_hints() -> list[str]:
    with suppress(OSError):
        if gone := long_gone_stores():
            projects = counted(len(gone), "long-gone project")
            return [f"Steps are still kept for {projects}. See `driftctl store list`."]
    return []


def _write_errors(store_dir: Path) -> list[str]:
    try:
        with tempfile.TemporaryFile(dir=store_dir, buffering=0) as probe:
            probe.write(bytes(4096))
        parts = (store_dir / layout.JOURNAL, store_dir / layout.SHADOW)
        if not all(os.access(part, os.W_OK) for part in parts if part.exists()):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        return [f"Nothing can be recorded, because the store cannot be written: {error.strerror}."]
    return []


def _store_status(project: Project) -> Status:
    step_table, store_dir = project.index.steps, project.location.store
    if not (last := step_table.last()):
        return Status(project.root, store_dir, size=layout.size_of(store_dir))
    errors = [f"A damaged journal was set aside as {path}" for path in layout.damaged_journals(store_dir)]
    errors += (f"A nested repository is not recorded, because {it}" for it in stat_cache.refusal_reasons(store_dir))
    errors += delivery.describe_problems(outbox.queued(project.journal.db), project.settings)
    if project.settings.export_auto and (
        cause := export.last_error(project.journal)
    ):  # A manual export reports itself.
        errors.append(f"The last export failed. {cause}. `driftctl export --pending` shows what waits.")
    if project.settings.export_auto and (loss := export.last_loss(project.journal)):
        errors.append(f"An export was refused. {loss}")
    objects = usage.measure(store_dir)
    return Status(
        root=project.root,
        store=store_dir,
        replay=project.is_replay,
        size=usage.store_size(store_dir, objects),
        last=project.step(last),
        sessions=len(session_numbers(project)),
        prompts=project.journal.prompts.last_number(),
        files=step_table.count_files(),
        skipped=step_table.skipped(last),
        open_findings=count_open(project),
        pending_steps=step_table.count(after=last_analyzed_step(project)),
        steps=step_table.count(),
        storing=project.index.deferred.progress(),
        spend=project.journal.spend.total(),
        green=last_green(project),
        failing=last_failure(project),
        degraded=[*analysis_errors(project), *errors],
        hints=[*move_hints(project.location, project.step(step_table.first()).time), *gc.hints(project, objects)],
    )
