"""Giving files back. The present is recorded first, so every restore can itself be undone.

Writing files whose content was worked out from today's, as `undo` and `restore --function` do.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftctl.drift.analyzer import analyze_with_deadline
from driftctl.model.steps import (
    EXECUTABLE,
    LINK,
    Cause,
    Change,
    Entry,
    Skip,
    State,
    Step,
    differences,
    usual_permissions,
)
from driftctl.project.project import Project
from driftctl.project.scan import scan_project
from driftctl.record.snapshot import Snapshot, SnapshotOptions, capture, current_task, publish
from driftctl.source.renames import pair_renames
from driftctl.system.errors import DriftError
from driftctl.system.paths import folders_above, is_within
from driftctl.worktree.writer import Edit, Plan, Writer


@dataclass(frozen=True)
class FileAtStep:
    step: int
    path: str
    content: bytes
    stale: Skip | None
    """Why the step holds an older version than the file then had."""


@dataclass(frozen=True)
class Restoration:
    source: int
    changes: Sequence[Change]
    backup: int | None = None
    """The step that holds the files as they were just before."""
    step: int | None = None
    stale: Mapping[str, Skip] = field(default_factory=dict)
    left: Mapping[str, Skip] = field(default_factory=dict)
    """Wanted and not written, because the store does not hold what is there now."""
    spared: Sequence[str] = ()
    """Added since, and kept for want of --delete."""
    narrowed: Sequence[str] = ()
    repo_option: Sequence[str] = ()
    """For the command that undoes it."""

    @property
    def is_partial(self) -> bool:
        return bool(self.left.keys() - self.stale.keys())


def show(project: Project, name: str, path: str) -> FileAtStep:
    number = project.step_named(name)
    skipped = project.index.steps.skipped(number).get(path)
    if entry := project.shadow.entry(project.commit(number), path):
        return FileAtStep(number, path, project.shadow.read(entry.blob), skipped)
    if project.shadow.holds(project.commit(number), path):
        raise DriftError(f"{path or 'The root'} is a folder at step {number}. Name a file.")
    raise not_at_step(project, path, number)


def restore(
    project: Project, name: str, paths: Sequence[str], *, delete: bool = False, dry_run: bool = False
) -> Restoration:
    with project.locked():
        number = project.step_named(name)
        target = project.state(number)
        places = set(paths) or {""}
        present = scan_project(project)[1].state
        _refuse_unknown(project, number, paths, [*target.files, *(present.files if delete else ())])

        def wanted_from(present: State) -> dict[str, Entry | None]:
            extra = _added_since(target, present, places) if delete else []
            # What was being ignored then is not part of that step, unless it is asked for by name.
            unwatched = {it for it, why in target.skipped.items() if why in (Skip.IGNORED, Skip.SPARSE)} - places
            chosen = {it: entry for it, entry in target.files.items() if is_within(it, places) and it not in unwatched}
            return {**dict.fromkeys(extra), **chosen}

        result = write_back(project, number, target, wanted_from, present=present, dry_run=dry_run, by_name=places)
    if result.step:
        analyze_with_deadline(project)
    return replace(result, spared=[] if delete else _added_since(target, present, places))


def write_back(
    project: Project,
    source: int,
    model: State,
    wanted_from: Callable[[State], Mapping[str, Entry | None]],
    *,
    present: State,
    dry_run: bool,
    by_name: set[str],
) -> Restoration:
    """Backs up the present, writes the wanted files, and records that as a step. The lock must be held."""

    def planned(present: State) -> tuple[Writer, Plan, Restoration]:
        writer = Writer(project.root, present, project.shadow.read)
        wanted = wanted_from(present)
        plan = writer.plan(wanted, model)
        left = {path: present.skipped.get(path, Skip.IGNORED) for path in plan.unheld}
        for path in sorted(left.keys() & by_name):
            raise DriftError(
                f"{path} cannot be backed up ({left[path]}), so it is not overwritten.\n"
                "Nothing was changed. Move it away, and try again."
            )
        changes = [Change(it.path, it.path, present.files.get(it.path), it.entry) for it in plan.edits]
        stale = {path: why for path, why in model.skipped.items() if wanted.get(path)}
        return writer, plan, Restoration(source, sorted(changes), stale=stale, left=left, narrowed=plan.narrowed)

    _, plan, result = planned(present)
    if dry_run or not plan.edits:
        return result
    repo_option = project.location.repo_option  # The current folder may be about to go.
    backup = capture(project, SnapshotOptions(task=current_task(project), thorough=True))
    present = replace(project.state(backup.step), skipped=backup.skipped)
    writer, plan, result = planned(present)
    try:
        writer.write(plan)
    except (DriftError, OSError) as error:
        cause = (
            error if isinstance(error, DriftError) else f"Cannot write {error.filename or 'a file'}: {error.strerror}."
        )
        if not writer.done:
            raise DriftError(f"{cause}\nNothing was changed.") from error
        raise DriftError(
            f"{cause}\nOnly {len(writer.done)} of {len(plan.edits)} files were changed. "
            f"Step {backup.step} holds them as they were."
        ) from error
    finally:
        step = _record(project, backup, present, writer.done, writer.made_folders) if writer.done else None
    return replace(result, backup=backup.step, step=step, repo_option=repo_option)


def not_at_step(project: Project, path: str, number: int) -> DriftError:
    if reason := project.index.steps.skipped(number).get(path):
        return DriftError(f"{path} is not stored at step {number}: {reason}.")
    versions = project.index.steps.versions(path, before=project.last_step() + 1)
    if not versions:
        return DriftError(f"No step holds {path}. Paths are literal, and relative to the current folder.")
    earlier = [version.step for version in versions if version.step <= number]
    held = project.index.steps.before(earlier[-1]) if earlier else None
    hint = f"It last existed at step {held}" if held else f"It first exists at step {versions[0].step}"
    return DriftError(f"{path} does not exist at step {number}. {hint}.")


def _refuse_unknown(project: Project, number: int, paths: Sequence[str], known: Sequence[str]) -> None:
    if paths:
        places = {"", *known, *(folder for path in known for folder in folders_above(path))}
        for path in paths:
            if path not in places:
                raise not_at_step(project, path, number)


def _added_since(target: State, present: State, places: set[str]) -> list[str]:
    """What was skipped at the target may well have existed then, so it is not among them."""
    return sorted(
        path
        for path in present.files.keys() - target.files.keys() - target.skipped.keys() - present.skipped.keys()
        if is_within(path, places)
    )


def _record(
    project: Project, backup: Snapshot, before: State, edits: Sequence[Edit], made_folders: Mapping[str, int]
) -> int:
    """From the edits and not from a scan, so that what someone else wrote meanwhile is not put down to the restore."""
    files, permissions, skipped = dict(before.files), dict(before.permissions), dict(before.skipped)
    for edit in edits:
        for table in (files, permissions, skipped):
            table.pop(edit.path, None)
        if edit.entry:
            files[edit.path] = edit.entry
            usual = usual_permissions(edit.entry.mode == EXECUTABLE, before.umask)
            if edit.entry.mode != LINK and edit.permissions != usual:
                permissions[edit.path] = edit.permissions
    folders = {folder for path in files for folder in folders_above(path)}
    permissions = {path: bits for path, bits in permissions.items() if not path.endswith("/") or path[:-1] in folders}
    permissions |= {
        f"{it}/": bits for it, bits in made_folders.items() if bits != usual_permissions(True, before.umask)
    }
    step = Step(backup.step + 1, backup.session, time.time(), Cause.RESTORE, head=backup.head)
    recorded = replace(before, skipped=project.index.steps.skipped(backup.step))
    publish(project, step, recorded, State(files, permissions, skipped, before.umask))
    project.sync()
    return step.number


def present_files(project: Project) -> tuple[State, list[Change]]:
    """The files on disk, and how they differ from the last step. The lock must be held."""
    recorded, scan = scan_project(project)
    return scan.state, pair_renames(differences(recorded.files, scan.state.files), project.shadow)


def write_edits(
    project: Project, source: int, present: State, model: State, wanted: Mapping[str, Entry | None], *, dry_run: bool
) -> Restoration:
    def if_unchanged(backup: State) -> Mapping[str, Entry | None]:
        for path in wanted:
            if backup.files.get(path) != present.files.get(path):
                raise DriftError(f"{path} is being changed by something else.\nNothing was changed. Try again.")
        return wanted

    return write_back(project, source, model, if_unchanged, present=present, dry_run=dry_run, by_name=set(wanted))
