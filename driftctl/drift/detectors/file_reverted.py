"""Reports a file that returns to the exact bytes of an earlier version."""

from collections.abc import Iterator

from driftctl.drift.heuristics.moves import is_part_of_move, is_redo
from driftctl.drift.heuristics.trivia import differs_only_in_trivia
from driftctl.drift.history import History
from driftctl.model.changes import ChangeOrigin, FileChange, StepChange, Version
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import FileKind


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    for file in change.authored:
        if not file.before or not file.after or file.path != file.old_path:
            continue
        if FileKind.FOREIGN in (file.before.kind, file.after.kind) or not (steps := _steps_since(file, history)):
            continue
        earlier, *undone = steps
        is_generated = file.after.kind is FileKind.GENERATED
        fixes_syntax = file.before.outline.errors > file.after.outline.errors
        is_minor = is_generated or fixes_syntax or history.settings.is_plan_file(file.path)
        is_minor = is_minor or differs_only_in_trivia(file.before, file.after)
        cite, previous = history.references, change.number - 1
        blobs = [it.change.after.blob for it in history.versions(file.path) if it.change.after]
        yield Finding(
            Kind.FILE_REVERTED,
            Severity.NOTE if is_minor else Severity.WARNING,
            change.number,
            f"{file.path} is back to its version of {cite.step(earlier)}, which undoes {cite.steps(undone)}",
            cite.diff(previous, change.number, file.path) if is_minor else cite.restore_files(previous, file.path),
            path=file.path,
            related_steps=tuple(steps),
            confident=not is_generated,
            watched=(file.path,),
            evidence={
                "undone": file.before.blob,
                "restored": file.after.blob,
                "is_redo": is_redo(blobs, file.before.blob, file.after.blob),
            },
        )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether the undone work is restored, or the revert was half of a move."""
    if not finding.confident:  # A finding about a generated file is recorded, but is never open.
        return True
    file = change.by_path.get(finding.path or "")
    if file and file.after and file.origin is not ChangeOrigin.AUTHOR:
        return file.origin is ChangeOrigin.STASH or file.after.blob == finding.evidence["undone"]
    return is_part_of_move(finding.path, finding.step, change, history)


def _steps_since(file: FileChange, history: History) -> list[int]:
    """Return the step that last wrote this content, under any of the file's names, and each that changed it since."""
    if not history.has_seen_blob(file.source.blob):
        return []
    versions = history.versions(file.path)
    for lineage in (_follow_renames(file.path, versions[-1].step if versions else 0, history), reversed(versions)):
        steps: list[int] = []
        for step, change in lineage:
            blob = change.after.blob if change.after else None
            if not change.before or change.before.blob != blob:
                steps.append(step)
                if blob == file.source.blob and len(steps) > 1:
                    return steps[::-1]
    return []


def _follow_renames(path: str, step: int, history: History) -> Iterator[Version]:
    """Yield the file's versions up to `step`, latest first, and follow its renames."""
    pending = [version for version in history.versions(path) if version.step <= step]
    while pending and (version := pending.pop()).change.path == path:
        yield version
        if version.change.old_path != path:
            path = version.change.old_path
            pending = [older for older in history.versions(path) if older.step < version.step]
