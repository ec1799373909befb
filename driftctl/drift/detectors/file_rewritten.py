"""Reports a deleted path that is written again, and a new file that mostly repeats one deleted a while ago."""

from collections.abc import Iterator

from driftctl.drift.heuristics.moves import is_part_of_move
from driftctl.drift.history import MOVE_WINDOW, History
from driftctl.model.changes import StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import FileKind, Source
from driftctl.model.steps import LINK, Status
from driftctl.text.lines import is_significant
from driftctl.text.similarity import jaccard

_SAMPLE_SIZE = 30
_MIN_LINES = 5
"""Smaller files, such as a package's `__init__.py`, resemble each other by convention."""


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    for file in change.authored:
        new = file.source
        if file.before or new.kind is FileKind.FOREIGN:
            continue
        if finding := _match_path(new, change.number, history) or _match_content(new, change.number, history):
            is_generated = new.kind is FileKind.GENERATED
            yield finding._replace(severity=Severity.NOTE, confident=False) if is_generated else finding


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether the rewrite was half of a move. A finding about a generated file is recorded, but is never open."""
    return not finding.confident or is_part_of_move(finding.path, finding.step, change, history)


def _match_path(new: Source, step: int, history: History) -> Finding | None:
    versions = history.versions(new.path)
    if not any(it.change.after and it.change.after.mode != LINK for it in versions):
        return None
    removed_at, removal = versions[-1]
    if history.is_made_by_git(removed_at, removal.path):
        return None
    if removal.status is Status.RENAMED:
        message = f"{new.path} exists again; {history.references.step(removed_at)} renamed it to {removal.path}"
    else:
        message = f"{new.path} is written again; {history.references.step(removed_at)} deleted it"
    # Nothing was lost if the old content still exists under another name, and an empty file redoes no work.
    is_minor = removal.status is Status.RENAMED or (new.kind is not FileKind.DATA and not new.text.strip())
    found = _finding(history, new, step, removed_at, new.path, message, Severity.NOTE if is_minor else Severity.WARNING)
    return found._replace(evidence={"is_same": bool(removal.before and removal.before.blob == new.blob)})


def _match_content(new: Source, step: int, history: History) -> Finding | None:
    similar = history.similar_deleted_files(new)
    candidates = [it for it in similar if step - it.step > MOVE_WINDOW and not history.current_source(it.path)]
    if not candidates or len(significant := _significant_lines(new)) < _MIN_LINES:
        return None
    nonblank, share = _nonblank_lines(new), history.settings.rewrite_file_share
    for deleted in candidates:
        old = history.source(deleted.path, deleted.blob)
        if (
            len(significant.intersection(old.keys)) >= share * len(significant)
            and _shares_rare_content(new, old, history)
            and len(nonblank & _nonblank_lines(old)) >= share / 2 * len(nonblank) + 1
        ):
            message = f"{new.path} is mostly {deleted.path}, which {history.references.step(deleted.step)} deleted"
            return _finding(history, new, step, deleted.step, deleted.path, message, Severity.WARNING)
    return None


def _shares_rare_content(new: Source, old: Source, history: History) -> bool:
    """Whether the two files share more than the boilerplate of fixtures and manifests, which other files have too."""
    shared = sorted(new.fingerprint_counts.keys() & old.fingerprint_counts.keys())[:_SAMPLE_SIZE]
    if not shared:
        return jaccard(_nonblank_lines(new), _nonblank_lines(old)) >= history.settings.rewrite_file_share
    is_rare = (len(paths) < 2 for paths in history.files_with_fingerprints(shared, 2).values())
    return new.blob == old.blob or 2 * sum(is_rare) >= len(shared)


def _significant_lines(source: Source) -> set[str]:
    """Return the line keys without imports and comments (such as a license header), which any two files may share."""
    keys = ((line, key) for line, key in enumerate(source.keys) if is_significant(key) and line not in source.imports)
    return {key for line, key in keys if source.kind is not FileKind.CODE or source.code.shape_of(line)}


def _nonblank_lines(source: Source) -> set[str]:
    return {"".join(line.split()) for line in source.lines} - {""}


def _finding(
    history: History, new: Source, step: int, removed_at: int, old_path: str, message: str, severity: Severity
) -> Finding:
    command = history.references.diff(removed_at - 1, step, old_path, new.path)
    return Finding(Kind.FILE_REWRITTEN, severity, step, message, command, path=new.path, related_steps=(removed_at,))
