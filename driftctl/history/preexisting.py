"""The files that a step seems to add, but that may have existed before it. Taking work back never removes them."""

from collections.abc import Collection, Mapping, Sequence

from pathspec import GitIgnoreSpec

from driftctl.config.exclusions import is_valid_pattern
from driftctl.config.files import IGNORE_FILE
from driftctl.model.steps import Cause, Change, Entry, Skip, State, differences
from driftctl.project.project import Project
from driftctl.project.unstored_files import files_that_existed
from driftctl.system.paths import basename
from driftctl.text.decoding import read_text
from driftctl.worktree.spelling import fold, ignores_case


def preexisting_in(project: Project, number: int) -> set[str]:
    """Return the step's paths whose file was, or may have been, on disk and not stored just before it."""
    step, step_table = project.step(number), project.index.steps
    if step.cause is Cause.RESTORE and not step.pruned:
        return set()
    changes = step_table.changes(number)
    found, added = set(step.existed), _added(changes)
    found -= _put_back(project, number, changes, found - added)
    if step.pruned and found - added:  # One of the pruned steps may have renamed such a file.
        return found | added
    if added:
        paths = added.union(step_table.ever_secret())
        before, after = step_table.skipped_among(step.previous, paths), step_table.skipped_among(number, paths)
        found |= _in_doubt(project, changes, before, after)
        if ignores_case(project.root):  # A step of version 0.1 can hold one file under two spellings.
            others = {fold(path) for path in project.state(number).files.keys() - added}
            found |= {path for path in added if fold(path) in others}
    return found


def preexisting_since(project: Project, target: int, target_files: Collection[str], current: State) -> set[str]:
    """Return the current files that may have been on disk, and not stored, at the target step."""
    step_table, last = project.index.steps, project.state(project.last_step())
    history = [(n, step_table.changes(n), preexisting_in(project, n)) for n in step_table.numbers(after=target)]
    unrecorded = differences(last.files, current.files)
    existed = files_that_existed(project, unrecorded, last.skipped)
    doubtful = _in_doubt(project, unrecorded, last.skipped, current.skipped)
    history.append((step_table.last() + 1, unrecorded, {*existed, *doubtful}))
    found: set[str] = set()
    for number, changes, new in history:
        renamed = {it.path for it in changes if it.after and it.old_path in found}
        deleted = {it.path for it in changes if not it.after} & found
        # A file that was moved and much changed looks like a deletion and an addition.
        moved = _added(changes) if deleted else set()
        # An old name stays in the set, because a restore or git may bring the file back there.
        new |= moved
        found |= renamed | new - _put_back(project, number, changes, {it for it in new if it in target_files})
    return found


def _put_back(project: Project, number: int, changes: Sequence[Change], paths: Collection[str]) -> set[str]:
    """Return those of the paths that only got one of their own earlier versions back, as from a backup copy."""
    found = set()
    for path, _, _, after in (it for it in changes if it.path in paths):
        versions = (it.change.after for it in project.index.steps.versions(path, before=number))
        if after and after.blob in (it.blob for it in versions if it):
            found.add(path)
    return found


def _added(changes: Sequence[Change]) -> set[str]:
    return {it.path for it in changes if it.after and (not it.before or it.path != it.old_path)}


def _in_doubt(
    project: Project, changes: Sequence[Change], skipped_before: Mapping[str, Skip], skipped: Mapping[str, Skip]
) -> set[str]:
    """Return the added files that may replace an unstored one, although their own inode is new."""
    added = _added(changes)
    secrets_gone = {path for path, reason in skipped_before.items() if reason is Skip.SECRET} - skipped.keys()
    if secrets_gone - added:  # Any new file may be the only copy of it.
        return {it.path for it in changes if not it.before}
    doubtful = added & skipped_before.keys()
    for path, before, after in _ignore_file_changes(changes):
        base = path.removesuffix(basename(path))
        old, new = _patterns(project, before), _patterns(project, after)
        for file in (it for it in added if it.startswith(base)):
            was_ignored, is_ignored = (it.check_file(file.removeprefix(base)).include for it in (old, new))
            if was_ignored is not is_ignored and (was_ignored or is_ignored is False):
                doubtful.add(file)
    return doubtful


def _ignore_file_changes(changes: Sequence[Change]) -> list[tuple[str, Entry | None, Entry | None]]:
    """Return each changed ignore file with its versions. A renamed one counts as deleted, and added."""
    before = {it.old_path: it.before for it in changes if it.before}
    after = {it.path: it.after for it in changes if it.after}
    paths = (path for path in before.keys() | after.keys() if basename(path) == ".gitignore" or path == IGNORE_FILE)
    return [(path, before.get(path), after.get(path)) for path in paths]


def _patterns(project: Project, entry: Entry | None) -> GitIgnoreSpec:
    lines = read_text(project.shadow.read(entry.blob)).splitlines() if entry else []
    return GitIgnoreSpec.from_lines(filter(is_valid_pattern, lines))
