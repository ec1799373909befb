"""Restoring files from a step. The current files are recorded first, so every restore can be undone."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftctl.drift.analyzer import analyze_with_deadline
from driftctl.history.broken_imports import BrokenImport, broken_imports
from driftctl.history.overwrites import HeadMove, changed_by_git, head_move, own_edits_since
from driftctl.history.preexisting import preexisting_since
from driftctl.history.show import missing_file_error
from driftctl.model.steps import EXECUTABLE, LINK, Cause, Change, Entry, Skip, State, Step, usual_permissions
from driftctl.project.deferred import locked_when_complete
from driftctl.project.project import Project
from driftctl.project.scan import scan_project
from driftctl.record.snapshot import Snapshot, SnapshotOptions, capture, current_task, publish
from driftctl.system.errors import DriftError
from driftctl.system.paths import folders_above, is_within
from driftctl.worktree.git.layout import linked_worktrees
from driftctl.worktree.writer import Plan, Writer

_Selection = Callable[[State], Mapping[str, Entry | None]]
"""Given the current files, returns those to write, with None for each to delete."""


@dataclass(frozen=True)
class Restoration:
    source: int
    changes: Sequence[Change]
    backup: int | None = None
    """The step that holds the files as they were just before."""
    step: int | None = None
    stale: Mapping[str, Skip] = field(default_factory=dict)
    not_written: Mapping[str, Skip] = field(default_factory=dict)
    """Files that were not written, because what is there now cannot be backed up."""
    kept_added: Sequence[str] = ()
    """Files added since the step, which stay because --delete was not given."""
    kept_existing: Sequence[str] = ()
    """Files that stay as they are, because they may have existed at the step, without being stored."""
    own_edits: Sequence[str] = ()
    """Files in which the user's own later edits are overwritten."""
    head_move: HeadMove | None = None
    narrowed: Sequence[str] = ()
    unlinked: Sequence[str] = ()
    """Files whose other hard links keep the replaced content."""
    repo_option: Sequence[str] = ()
    """The `--repo` option that the command to undo this needs."""
    broken_imports: Sequence[BrokenImport] = ()

    @property
    def is_partial(self) -> bool:
        return bool(self.not_written.keys() - self.stale.keys())


def restore(
    project: Project, name: str, paths: Sequence[str], *, delete: bool = False, dry_run: bool = False
) -> Restoration:
    with locked_when_complete(project):
        number = project.step_named(name)
        target = project.state(number)
        scope = set(paths) or {""}
        current = scan_project(project)[1].state
        known = [*target.files, *(current.files if delete else ())] if paths else []
        known_paths = {"", *known, *(folder for path in known for folder in folders_above(path))}
        for path in paths:
            if path not in known_paths:
                raise missing_file_error(project, path, number)

        # A file that was ignored at that step is restored only if it is named.
        ignored = {it for it, reason in target.skipped.items() if reason in (Skip.IGNORED, Skip.SPARSE)} - scope
        chosen = {it: entry for it, entry in target.files.items() if is_within(it, scope) and it not in ignored}
        kept: list[str] = []

        def select_files(current: State) -> dict[str, Entry | None]:
            wanted = {**dict.fromkeys(_added_since(target, current, scope) if delete else ()), **chosen}
            existing = preexisting_since(project, number, target.files, current) - (scope & chosen.keys())
            kept[:] = sorted(it for it in existing & wanted.keys() if current.files.get(it, wanted[it]) != wanted[it])
            for path in kept:
                del wanted[path]
            return wanted

        own_edits = own_edits_since(project, number, current)
        result = _write_files(project, number, target, current, select_files, scope, dry_run=dry_run)
        unnamed = [it.path for it in result.changes if it.path not in scope]
        result = replace(
            result,
            kept_added=[] if delete else _added_since(target, current, scope),
            kept_existing=kept,
            own_edits=sorted(own_edits.intersection(unnamed) - changed_by_git(project, number)),
            head_move=head_move(project, number, unnamed) if unnamed else None,
        )
    if result.step:
        analyze_with_deadline(project)
    return result


def _write_files(
    project: Project, source: int, target: State, current: State, select: _Selection, named: set[str], *, dry_run: bool
) -> Restoration:
    """Back up the current files, write the wanted ones, and record that as a step. The lock must be held."""

    def make_plan(current: State) -> tuple[Writer, Plan, Restoration]:
        writer = Writer(project.root, current, project.shadow.read)
        wanted = select(current)
        # An older step may hold files in what is now a linked worktree.
        worktrees = linked_worktrees(project.root, {folder for path in wanted for folder in folders_above(path)})
        for path in sorted(it for it in named if is_within(it, worktrees)):
            raise DriftError(f"{path} is in a linked worktree, which is a project of its own.\nNothing was changed.")
        wanted = {path: entry for path, entry in wanted.items() if not (worktrees and is_within(path, worktrees))}
        plan = writer.plan(wanted, target)
        left = {path: current.skipped.get(path, Skip.IGNORED) for path in plan.not_backed_up}
        for path in sorted(left.keys() & named):
            raise DriftError(
                f"{path} cannot be backed up ({left[path]}), so it is not overwritten.\n"
                "Nothing was changed. Move it away, and try again."
            )
        changes = [Change(it.path, it.path, current.files.get(it.path), it.entry) for it in plan.edits]
        stale = {path: reason for path, reason in target.skipped.items() if wanted.get(path)}
        result = Restoration(source, sorted(changes), stale=stale, not_written=left)
        return writer, plan, replace(result, narrowed=plan.narrowed, unlinked=plan.unlinked)

    _, plan, result = make_plan(current)
    if dry_run or not plan.edits:
        return replace(result, broken_imports=broken_imports(project, current.files, result.changes))
    repo_option = project.location.repo_option  # The current folder may be about to be deleted.
    backup = capture(project, SnapshotOptions(task=current_task(project), thorough=True))
    current = replace(project.state(backup.step), skipped=backup.skipped)
    writer, plan, result = make_plan(current)
    try:
        writer.write(plan)
    except (DriftError, OSError) as error:
        cause = str(error)
        if not isinstance(error, DriftError):
            cause = f"Cannot write {error.filename or 'a file'}: {error.strerror}."
        partial = f"Only {len(writer.done)} of {len(plan.edits)} files were changed."
        outcome = f"{partial} Step {backup.step} holds them as they were." if writer.done else "Nothing was changed."
        raise DriftError(f"{cause}\n{outcome}") from error
    finally:
        step = _record_step(project, backup, current, writer) if writer.done else None
    broken = broken_imports(project, current.files, result.changes)
    return replace(result, backup=backup.step, step=step, repo_option=repo_option, broken_imports=broken)


def _added_since(target: State, current: State, scope: set[str]) -> list[str]:
    """Return the files added since the target. One that it skipped may have existed then, and is left out."""
    added = current.files.keys() - target.files.keys() - target.skipped.keys() - current.skipped.keys()
    return sorted(path for path in added if is_within(path, scope))


def _record_step(project: Project, backup: Snapshot, before: State, writer: Writer) -> int:
    """Record the edits as a step. A scan would also attribute concurrent writes to the restore."""
    files, permissions, skipped = dict(before.files), dict(before.permissions), dict(before.skipped)
    for edit in writer.done:
        for table in (files, permissions, skipped):
            table.pop(edit.path, None)
        if edit.entry:
            files[edit.path] = edit.entry
            usual = usual_permissions(edit.entry.mode == EXECUTABLE, before.umask)
            if edit.entry.mode != LINK and edit.permissions != usual:
                permissions[edit.path] = edit.permissions
    folders = {folder for path in files for folder in folders_above(path)}
    permissions = {path: bits for path, bits in permissions.items() if not path.endswith("/") or path[:-1] in folders}
    usual = usual_permissions(True, before.umask)
    permissions |= {f"{folder}/": bits for folder, bits in writer.made_folders.items() if bits != usual}
    step = Step(backup.step + 1, backup.session, time.time(), Cause.RESTORE, head=backup.head)
    recorded = replace(before, skipped=project.index.steps.skipped(backup.step))
    publish(project, step, recorded, State(files, permissions, skipped, before.umask))
    project.sync()
    return step.number


def write_edits(
    project: Project, source: int, current: State, target: State, wanted: Mapping[str, Entry | None], *, dry_run: bool
) -> Restoration:
    """Write files whose content was derived from the current ones, unless those have changed meanwhile."""

    def if_unchanged(backup: State) -> Mapping[str, Entry | None]:
        for path in wanted:
            if backup.files.get(path) != current.files.get(path):
                raise DriftError(f"{path} is being changed by something else.\nNothing was changed. Try again.")
        return wanted

    return _write_files(project, source, target, current, if_unchanged, set(wanted), dry_run=dry_run)
