"""Reports a removed function, or logic that was cut from one, that comes back in any file and under any name."""

from collections import defaultdict
from collections.abc import Iterator

from driftctl.drift.heuristics.cut_logic import find_cut_logic
from driftctl.drift.heuristics.placeholders import removes_placeholder
from driftctl.drift.history import MOVE_WINDOW, History
from driftctl.model.changes import ChangeType, DeletedBlob, FileChange, StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import FileKind, Function
from driftctl.text.fingerprints import BLOCK_LINES, block_fingerprints, blocks_within, content_lines, token_count
from driftctl.text.path_kinds import is_documentation

_MIN_DOC_LINES = 20
"""In documentation, a shorter block is usually the opening that all the examples share, and so is only a note."""


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    for added in change.outermost(ChangeType.ADDED):
        if not (removal := added.undoes):
            yield from _detect_cut_logic(added.function, change, history)
            continue
        if len(removal.function.body) < history.settings.rewrite_tokens:
            continue
        old, new = removal.function, added.function
        is_move = change.number - removal.step <= MOVE_WINDOW and (old.path, old.container) != (new.path, new.container)
        if is_move or history.is_made_by_git(removal.step, old.path) or removes_placeholder(change.by_path[new.path]):
            continue
        as_name = "" if old.name == new.name else f" as {new.qualified}"
        from_path = "" if old.path == new.path else f" from {old.path}"
        yield Finding(
            Kind.FUNCTION_REWRITTEN,
            Severity.WARNING,
            change.number,
            f"{old.qualified} is back in {new.path}{as_name}; {history.references.step(removal.step)} dropped "
            f"it{from_path}",
            history.references.diff(removal.step - 1, change.number, old.path, new.path),
            path=new.path,
            function=new.name,
            line=new.start_line,
            related_steps=(removal.step,),
            mark=f"{new.qualified} {new.digest}",
            evidence={"identity": added.identity, "is_same": old.digest == new.digest},
        )
    for file in change.authored:
        if file.source.kind is FileKind.TEXT and len(file.added) >= BLOCK_LINES:
            yield from _detect_text_blocks(file, change.number, history)


def _detect_cut_logic(new: Function, change: StepChange, history: History) -> Iterator[Finding]:
    """Report a new function whose logic an earlier step cut out of another function."""
    step, cite = change.number, history.references
    if not (found := find_cut_logic(change.by_path[new.path], new, history)):
        return
    removal, old = found
    # Extracting a helper can take a few steps, but not another prompt.
    if step - removal.step > MOVE_WINDOW or history.prompt_of(step) != history.prompt_of(removal.step):
        in_path = "" if old.path == new.path else f" in {old.path}"
        yield Finding(
            Kind.FUNCTION_REWRITTEN,
            Severity.WARNING,
            step,
            f"{new.qualified} in {new.path} has the logic that {cite.step(removal.step)} cut from "
            f"{old.qualified}{in_path}",
            cite.diff(removal.step - 1, step, old.path, new.path),
            path=new.path,
            function=new.name,
            line=new.start_line,
            related_steps=(removal.step,),
            mark=f"{new.qualified} {new.digest}",
            evidence={"is_same": True},
        )


def _detect_text_blocks(file: FileChange, step: int, history: History) -> Iterator[Finding]:
    """Report runs of lines that come back to a text file, with one finding for each removal that they undo."""
    returned: dict[DeletedBlob, set[int]] = defaultdict(set)
    added = set(file.added)
    removals = history.latest_removals(it for it, line in file.source.fingerprints if line in added)
    for block in blocks_within(content_lines(file.path, file.source.text), added) if removals else ():
        for position, fingerprint in enumerate(block_fingerprints(block).hashes):
            if fingerprint in removals and file.source.fingerprint_counts.get(fingerprint) == 1:
                returned[removals[fingerprint]].update(line for line, _ in block[position : position + BLOCK_LINES])
    for removal, lines in returned.items():
        is_move = step - removal.step <= MOVE_WINDOW and removal.path != file.path
        if is_move or token_count(file.source.lines[line] for line in lines) < history.settings.rewrite_tokens:
            continue
        from_path = "" if removal.path == file.path else f" from {removal.path}"
        yield Finding(
            Kind.FUNCTION_REWRITTEN,
            Severity.NOTE if is_documentation(file.path) and len(lines) < _MIN_DOC_LINES else Severity.WARNING,
            step,
            f"{len(lines)} lines are back in {file.path}; {history.references.step(removal.step)} dropped "
            f"them{from_path}",
            history.references.diff(removal.step - 1, step, removal.path, file.path),
            path=file.path,
            line=min(lines) + 1,
            related_steps=(removal.step,),
            confident=False,
            mark=f"{removal.step} {removal.path}",
            evidence={"is_same": True},
        )
