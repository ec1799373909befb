"""Storing the files that a step was recorded without, because an agent was waiting and they were too many.

They are read in batches without the lock. Each batch is then added to its step's commit, and to those of the later
steps, which have not touched these files. So the history ends up as if the step had been read at once, and whatever
has been stored is kept if the process is killed. Analysis waits until a step is whole.
"""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import accumulate, groupby
from operator import attrgetter

from driftctl.model.steps import BASELINE, Entry, State, Step, changed_values, differences
from driftctl.project.change_detector import lister_for
from driftctl.project.project import Project
from driftctl.project.scan import scan_paths, survey
from driftctl.project.unstored_files import files_that_existed
from driftctl.source.renames import pair_renames
from driftctl.storage import layout
from driftctl.storage.index.deferred import MISSED, DeferredFile
from driftctl.system.errors import Busy
from driftctl.system.reporter import SILENT
from driftctl.worktree.git.ls_files import Listing
from driftctl.worktree.scanner import Scan

_BATCH_FILES, _BATCH_BYTES = 2000, 64 << 20
_URGENT_FILES, _URGENT_BYTES = 300, 8 << 20
_LOCK_POLL = 0.2


def complete_steps(project: Project, *, wait: bool = True) -> None:
    """Store all deferred files. If another process is doing that, wait for it or else return."""
    while project.index.deferred.first_unfinished():
        with ExitStack() as stack:
            try:
                if not project.is_locked:  # Otherwise the other process is waiting for this one.
                    stack.enter_context(layout.locked(project.location.store, _LOCK_POLL, layout.STORING_LOCK))
            except Busy:
                if not wait:
                    return
                _report_progress(project)
            else:
                _complete_first_step(project)
        project.refresh()


@contextmanager
def locked_when_complete(project: Project) -> Iterator[None]:
    """Hold the lock while no step lacks a file. Most of what they lack is stored before the lock is taken."""
    complete_steps(project)
    with project.locked():
        complete_steps(project)
        yield


def store_now(project: Project, listing: Listing, paths: Collection[str]) -> None:
    """Store the deferred files that a call names, and the first few in the folders that it names."""
    table = project.index.deferred
    files = table.among(paths)
    for path in paths:
        files |= {it.path: it for it in table.below(path, max(0, _URGENT_FILES - len(files)))}
    chosen = _within([it for it in files.values() if it.step != MISSED], _URGENT_BYTES)
    for _, batch in groupby(sorted(chosen, key=attrgetter("step")), attrgetter("step")):
        _store_batch(project, listing, list(batch))


def _complete_first_step(project: Project) -> None:
    index = project.index
    if not (number := index.deferred.first_unfinished()):
        return
    _report_progress(project)
    listing = lister_for(project.location).list_all()
    while project.index is index and (files := index.deferred.of_step(number, _BATCH_FILES)):
        _store_batch(project, listing, _within(files, _BATCH_BYTES))
        _report_progress(project)
    if project.index is not index:
        return
    # A file's old name and its new one may have been in different batches.
    previous = index.steps.commit(index.steps.before(number))
    changes = project.shadow.changes(previous, project.commit(number)) if index.steps.removes_files(number) else []
    changes = pair_renames(changes, project.shadow)
    moved = {it.path for it in changes if it.path != it.old_path and it.before == it.after}
    with project.locked():
        if project.index is index and index.deferred.first_unfinished() == number:
            with index.db.transaction():
                if not moved.isdisjoint((step := project.step(number)).existed):
                    _amend(project, replace(step, existed=tuple(it for it in step.existed if it not in moved)), {})
                if changes:
                    index.steps.replace_changes(number, changes)
                index.deferred.finish(number)


def _store_batch(project: Project, listing: Listing, files: Sequence[DeferredFile]) -> None:
    """Add files of one step to it. Those that have changed since are left to the next snapshot."""
    index, number, paths = project.index, files[0].step, {it.path for it in files}
    with project.shadow.writing(0 if project.is_locked else sys.maxsize):
        previous, scan = scan_paths(project, listing, paths, SILENT)
    stamps = survey(project, paths)[1].seen
    with project.locked():
        if project.index is not index:
            return
        still_deferred = index.deferred.among(paths)
        files = [it for it in files if still_deferred.get(it.path) == it]
        kept = {it.path for it in files if it.stamp == scan.seen.get(it.path) == stamps[it.path]}
        # A `gc` may have deleted the new pack, which no step referred to. Such files are read again.
        new = differences(previous.files, scan.state.files)
        lost = {it.path for it in new if it.after and not project.shadow.has(it.after.blob)}
        kept -= lost
        with index.db.transaction():
            _add_to_step(project, number, _only(previous, kept), replace(scan, state=_only(scan.state, kept)), files)
            index.steps.set_stamps({path: it for path, it in scan.stamps.items() if path in kept})
            index.deferred.remove(kept - scan.dirty)
            index.deferred.mark_missed({it.path for it in files} - lost - (kept - scan.dirty))


def _add_to_step(project: Project, number: int, previous: State, scan: Scan, files: Sequence[DeferredFile]) -> None:
    changes = differences(previous.files, scan.state.files)
    permissions = changed_values(previous.permissions, scan.state.permissions)
    skipped = changed_values(previous.skipped, scan.state.skipped)
    if not (changes or permissions or skipped):
        return
    step, existed = project.step(number), list[str]()
    if number > BASELINE:
        since = project.index.deferred.previous_scan_time(number)
        existed = files_that_existed(project, changes, previous.skipped, since)
        existed += {it.path for it in files if it.existed} & {it.path for it in changes if not it.before}
    whole = replace(
        step,
        permissions={**step.permissions, **permissions},
        skipped={**step.skipped, **skipped},
        existed=tuple(sorted({*step.existed, *existed})),
    )
    _amend(project, whole, {it.path: it.after for it in changes})
    project.index.steps.extend(replace(step, permissions=permissions, skipped=skipped), changes)


def _amend(project: Project, step: Step, edits: Mapping[str, Entry | None]) -> None:
    """Write a step and all later ones again, with the edits. If this is killed halfway, the index is rebuilt."""
    shadow, step_table = project.shadow, project.index.steps
    steps = [step, *map(project.step, step_table.numbers(after=step.number))]
    parent, commits = step_table.commit(step_table.before(step.number)), {}
    for it, tree in zip(steps, shadow.write_trees([project.commit(it.number) for it in steps], edits), strict=True):
        parent = commits[it.number] = shadow.write_commit(parent, tree, it)
    step_table.set_commits(commits)
    shadow.publish(commits[steps[-1].number])


def _only(state: State, paths: Collection[str]) -> State:
    """Return the part of a state that is about these files, or about any folder."""
    return replace(
        state,
        files={path: it for path, it in state.files.items() if path in paths},
        permissions={path: it for path, it in state.permissions.items() if path in paths or path.endswith("/")},
        skipped={path: it for path, it in state.skipped.items() if path in paths},
    )


def _within(files: Sequence[DeferredFile], size: int) -> list[DeferredFile]:
    """Return files from the start of the list until they add up to this size."""
    return [
        it for it, before in zip(files, accumulate((it.size for it in files), initial=0), strict=False) if before < size
    ]


def _report_progress(project: Project) -> None:
    if progress := project.index.deferred.progress():
        project.reporter.progress("Storing files", progress.files - progress.files_left, progress.files)
