"""Reports a deleted file, and the removal of a function that an earlier step added."""

from collections.abc import Iterator
from functools import partial

from driftctl.drift.heuristics.moves import MOVED_SHARE, is_deleted_work, is_part_of_move
from driftctl.drift.history import History
from driftctl.model.changes import ChangeType, FileChange, StepChange
from driftctl.model.findings import Finding, Kind, Severity, function_dependency
from driftctl.model.source import FileKind
from driftctl.model.steps import BASELINE, Cause
from driftctl.text.fingerprints import block_fingerprints, blocks_within, content_lines
from driftctl.text.phrases import counted


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    if change.step.cause is Cause.OUTSIDE:
        return  # changed-between-sessions reports these.
    step, cite = change.number, history.references
    note = partial(Finding, Kind.WORK_DELETED, Severity.NOTE, step, related_steps=(step - 1,))
    for file in change.authored:
        if file.after and file.after.kind is FileKind.TEXT:
            for lines, added_at, fingerprints in _cut_blocks(file, change):
                yield note(
                    f"lines {lines} were removed from {file.path}; {cite.step(added_at)} added them",
                    cite.diff(step - 1, step, file.old_path, file.path),
                    path=file.path,
                    confident=False,
                    mark=lines,
                    watched=(file.path,),
                    evidence={"prints": fingerprints, "added_at": added_at},
                )
        elif is_deleted_work(file, change, history):
            size = f" ({counted(len(file.source.lines), 'line')})" if file.source.lines else ""
            yield note(
                f"{file.path} was deleted{size}",
                cite.restore_file(step - 1, file.path),
                path=file.path,
                watched=(file.path, function_dependency(file.source.blob)),
                evidence={"blob": file.source.blob if file.source.raw.strip() else None},
            )
    for edit in change.outermost(ChangeType.REMOVED):
        function = edit.function
        file = change.by_path[function.path]
        if edit.added_at > BASELINE and file.after:
            yield note(
                f"{function.qualified} was removed from {function.path}; {cite.step(edit.added_at)} added it",
                cite.restore_function(step - 1, function, file.before),
                path=function.path,
                function=function.name,
                mark=f"{function.qualified} {function.digest}",
                watched=(function_dependency(edit.identity),),
                evidence={"identity": edit.identity, "added_at": edit.added_at},
            )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether the work is back, or its deletion was the first half of a move."""
    if finding.function:
        return any(it.undoes and it.identity == finding.evidence["identity"] for it in change.functions)
    if fingerprints := finding.evidence.get("prints"):
        paths = history.files_with_fingerprints(fingerprints, 1)
        return sum(bool(paths[it]) for it in fingerprints) >= MOVED_SHARE * len(fingerprints)
    if any(not it.before and it.source.blob == finding.evidence.get("blob") for it in change.files):
        return True
    file = change.by_path.get(finding.path or "")
    return bool(file and file.after) or is_part_of_move(finding.path, finding.step, change, history)


def _cut_blocks(file: FileChange, change: StepChange) -> Iterator[tuple[str, int, list[int]]]:
    """Yield the line range, origin and first fingerprints of each block of earlier work that was cut, not replaced."""
    origins = change.removed_blame.get(file.old_path, {})
    if not file.before or not origins:
        return
    cut = {line for hunk in file.hunks if not hunk.new for line in hunk.old}.intersection(file.removed)
    for block in blocks_within(content_lines(file.old_path, file.before.text), cut) if cut else ():
        added_at = [origins[line] for line, _ in block if line in origins]
        if len(added_at) >= MOVED_SHARE * len(block) and (fingerprints := block_fingerprints(block).hashes):
            yield f"{block[0][0] + 1}-{block[-1][0] + 1}", min(added_at), list(fingerprints[:8])
