"""A deleted path exists again, or a new file is mostly one that was deleted a while ago."""

from collections.abc import Iterator
from dataclasses import replace

from driftctl.drift.heuristics.moves import is_moving
from driftctl.drift.history import MOVE_WINDOW, History
from driftctl.model.changes import StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import FileKind, Source
from driftctl.model.steps import LINK, Status
from driftctl.text.lines import is_telling
from driftctl.text.similarity import jaccard

_SAMPLE = 30
_FEWEST_LINES = 5
"""Smaller files, such as a package's `__init__.py`, are alike by convention."""


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    for file in change.blamed:
        if file.before or file.source.nature is FileKind.FOREIGN:
            continue
        if finding := _same_path(file.source, change.number, history) or _same_content(
            file.source, change.number, history
        ):
            guessed = file.source.nature is FileKind.GENERATED
            yield replace(finding, severity=Severity.NOTE, confident=False) if guessed else finding


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """In a generated file it is on record, and never open."""
    return not finding.confident or is_moving(finding.path, finding.step, change, history)


def _same_path(new: Source, step: int, history: History) -> Finding | None:
    versions = history.versions(new.path)
    if not any(it.change.after and it.change.after.mode != LINK for it in versions):
        return None
    gone, how = versions[-1]
    if history.made_by_git(gone, how.path):
        return None
    if how.status is Status.RENAMED:
        message = f"{new.path} exists again; {history.cite.step(gone)} renamed it to {how.path}"
    else:
        message = f"{new.path} is written again; {history.cite.step(gone)} deleted it"
    # Nothing was lost if the old content lives on under another name, and nothing is redone in an empty file.
    minor = how.status is Status.RENAMED or (new.nature is not FileKind.DATA and not new.text.strip())
    return _finding(history, new, step, gone, new.path, message, Severity.NOTE if minor else Severity.WARNING)


def _same_content(new: Source, step: int, history: History) -> Finding | None:
    graves = [
        it for it in history.deleted_files_like(new) if step - it.step > MOVE_WINDOW and not history.current(it.path)
    ]
    own = _own_lines(new) if graves else set()
    everything = _plain_lines(new) if graves else set()
    share = history.settings.rewrite_file_share
    for grave in graves:
        old = history.source(grave.path, grave.blob)
        if (
            len(own) >= _FEWEST_LINES
            and len(own.intersection(old.keys)) >= share * len(own)
            and _is_particular(new, old, history)
            and len(everything & _plain_lines(old)) >= share / 2 * len(everything) + 1
        ):
            message = f"{new.path} is mostly {grave.path}, which {history.cite.step(grave.step)} deleted"
            return _finding(history, new, step, grave.step, grave.path, message, Severity.WARNING)
    return None


def _is_particular(new: Source, old: Source, history: History) -> bool:
    """Fixtures and manifests follow a pattern. What the two share must be more than what living files have too."""
    shared = sorted(new.print_counts.keys() & old.print_counts.keys())[:_SAMPLE]
    if not shared:
        return jaccard(_plain_lines(new), _plain_lines(old)) >= history.settings.rewrite_file_share
    return new.blob == old.blob or 2 * sum(len(history.files_with(it, 2)) < 2 for it in shared) >= len(shared)


def _own_lines(source: Source) -> set[str]:
    """Without the imports and the licence header that any two files share."""
    is_code = source.nature is FileKind.CODE
    return {
        key
        for line, key in enumerate(source.keys)
        if is_telling(key) and line not in source.imports and (not is_code or source.code.shape_of(line))
    }


def _plain_lines(source: Source) -> set[str]:
    return {"".join(line.split()) for line in source.lines} - {""}


def _finding(
    history: History, new: Source, step: int, deletion: int, old_path: str, message: str, severity: Severity
) -> Finding:
    command = history.cite.diff(deletion - 1, step, old_path, new.path)
    return Finding(Kind.FILE_REWRITTEN, severity, step, message, command, path=new.path, related_steps=(deletion,))
