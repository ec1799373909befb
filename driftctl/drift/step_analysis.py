"""Analyzes one step: updates the index with its changes, and runs the detectors on them."""

from collections.abc import Callable, Sequence

from driftctl.drift import detectors, net_change
from driftctl.drift.function_tracker import FunctionTracker
from driftctl.drift.history import MOVE_WINDOW
from driftctl.drift.line_blame import LineBlame
from driftctl.drift.prepared_step import load_step
from driftctl.drift.search_indexer import index_changes
from driftctl.drift.step_history import IndexedHistory, record_deletions
from driftctl.model.changes import ChangeOrigin, FileChange, StepChange
from driftctl.model.findings import LAYOUT_DEPENDENCY, Finding, FindingState, function_dependency
from driftctl.model.steps import Cause, Change, Skip, Status, Step, entries_after
from driftctl.project.project import Project
from driftctl.source.keywords import describe_work
from driftctl.source.line_diff import count_lines
from driftctl.text.path_kinds import is_documentation


def analyze_step(project: Project, step: Step, changes: Sequence[Change], prepared: bytes = b"") -> list[Finding]:
    """Store and return the step's findings. Call it in a transaction, for each step in order."""
    index = project.index
    files, matches = load_step(project.sources, changes, _origin_classifier(project, step), prepared)
    for stored, file in zip(changes, files, strict=True):
        if all(it.raw for it in (file.before, file.after) if it):
            index.line_counts.put(stored, *count_lines(file.hunks))
    lines_before = index.search.line_count()
    ignored = ignore_changes(project, step)
    index_changes(index.search, project.sources, [*ignored, *changes])
    functions = FunctionTracker(project, step.number).update(files, matches)
    index.blame.add_work(step, describe_work([it for it in files if it.origin is ChangeOrigin.AUTHOR], functions))
    change = StepChange(step, files, functions, LineBlame(project, step.number).update(files), lines_before)
    record_deletions(index, step.number, files)
    history = IndexedHistory(project, step.number)
    index.findings.follow_moves(_moves(files))
    keys = [*change.by_path, *(it.path for it in ignored)]
    keys += (function_dependency(key) for it in functions for key in (it.identity, it.function.name))
    keys += (function_dependency(file.source.blob) for file in files if not file.before)
    keys += (LAYOUT_DEPENDENCY for it in files if _may_change_layout(it))
    keys.append(net_change.prompt_dependency(history.prompt_of(step.number)))
    earlier = index.findings.affected_by(keys, since=step.number - MOVE_WINDOW)
    resolved = [it for it in earlier if it.step < step.number and detectors.resolves(it, change, history)]
    for finding in (*resolved, *net_change.outdated(earlier, change, history)):
        index.findings.resolve(finding)
    found = [] if step.pruned else history.drop_stale(detectors.detect(change, history))
    new = []
    for finding in net_change.judge(project, change, history, found, earlier):
        state = FindingState.RESOLVED if detectors.resolves(finding, change, history) else finding.state
        new.append(finding._replace(session=step.session, state=state))
        index.findings.add(new[-1])
    project.sources.retire(files)
    return new


def forget_changed_files(project: Project, step: Step, changes: Sequence[Change]) -> None:
    """Forget what the index knows about the files of a step that could not be analyzed."""
    index = project.index
    for change in changes:
        index.search.put(change.old_path, None, 0, set(), set())
        index.functions.track(change.old_path, None)
    index.search.tree.update(entries_after(changes))
    index.blame.add_work(step, [])


def ignore_changes(project: Project, step: Step) -> list[Change]:
    """A stored file leaves the search index while it is ignored, or is in a linked worktree."""
    changes = []
    for path, skip in step.skipped.items():
        if skip is Skip.IGNORED:
            changes.append(Change(path, path, None, None))
        elif not skip and (versions := project.index.steps.versions(path, step.number + 1)):
            changes += [versions[-1].change._replace(old_path=path)] if versions[-1].change.path == path else []
    return changes


def _origin_classifier(project: Project, step: Step) -> Callable[[Change], ChangeOrigin]:
    skipped_before = project.index.steps.skipped(step.number - 1) if step.skipped else {}
    by_git, unstashed = set(step.by_git), set(step.unstashed)

    def origin_of(change: Change) -> ChangeOrigin:
        if step.pruned or step.cause in (Cause.SETUP, Cause.UNSEEN):
            return ChangeOrigin.UNKNOWN
        if step.cause is Cause.RESTORE:
            return ChangeOrigin.RESTORE
        if change.path in unstashed:
            return ChangeOrigin.STASH
        if step.cause is Cause.GIT or change.path in by_git:
            return ChangeOrigin.GIT
        was_excluded = skipped_before.get(change.old_path) in (Skip.IGNORED, Skip.SPARSE, Skip.SECRET)
        return ChangeOrigin.UNKNOWN if was_excluded else ChangeOrigin.AUTHOR

    return origin_of


def _may_change_layout(file: FileChange) -> bool:
    """Whether imports may now resolve to other files. Anything that is not code or documentation may be a setting."""
    return file.status is not Status.MODIFIED or not (file.source.language or is_documentation(file.path))


def _moves(files: Sequence[FileChange]) -> list[tuple[str, str]]:
    """Return the old and new path for each renamed file and for lines that moved between files."""
    pairs = {(old, it.path) for it in files for old in (it.old_path, *(path for path, _ in it.moved_from.values()))}
    return sorted((old, new) for old, new in pairs if old != new)
