"""A removed function comes back, in any file."""

from collections import defaultdict
from collections.abc import Iterator

from driftctl.drift.history import MOVE_WINDOW, History
from driftctl.model.changes import ChangeType, DeletedBlob, FileChange, StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import FileKind
from driftctl.text.fingerprints import BLOCK_LINES, block_prints, blocks_among, content_lines, token_count
from driftctl.text.path_kinds import is_documentation

_A_SECTION = 20
"""Lines. In a manual, fewer are the start of one example, which every example shares."""


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    for added in change.outermost(ChangeType.ADDED):
        if not (removal := added.returns) or len(removal.function.body) < history.settings.rewrite_tokens:
            continue
        old, new = removal.function, added.function
        moving = change.number - removal.step <= MOVE_WINDOW and (old.path, old.container) != (new.path, new.container)
        if moving or history.made_by_git(removal.step, old.path):
            continue
        as_name = "" if old.name == new.name else f" as {new.qualified}"
        from_path = "" if old.path == new.path else f" from {old.path}"
        yield Finding(
            Kind.FUNCTION_REWRITTEN,
            Severity.WARNING,
            change.number,
            f"{old.qualified} is back in {new.path}{as_name}; {history.cite.step(removal.step)} dropped it{from_path}",
            history.cite.diff(removal.step - 1, change.number, old.path, new.path),
            path=new.path,
            function=new.name,
            line=new.start_line,
            related_steps=(removal.step,),
            mark=f"{new.qualified} {new.digest}",
        )
    for file in change.blamed:
        if file.source.nature is FileKind.TEXT and len(file.added) >= BLOCK_LINES:
            yield from _blocks(file, change.number, history)


def _blocks(file: FileChange, step: int, history: History) -> Iterator[Finding]:
    """One finding for each removal that is undone, however many runs of lines it took."""
    back: dict[DeletedBlob, set[int]] = defaultdict(set)
    for block in blocks_among(content_lines(file.path, file.source.text), set(file.added)):
        for position, (fingerprint, _) in enumerate(block_prints(block)):
            if file.source.print_counts.get(fingerprint) == 1 and (grave := history.removed_block(fingerprint)):
                back[grave].update(line for line, _ in block[position : position + BLOCK_LINES])
    for grave, lines in back.items():
        moving = step - grave.step <= MOVE_WINDOW and grave.path != file.path
        if moving or token_count(file.source.lines[line] for line in lines) < history.settings.rewrite_tokens:
            continue
        from_path = "" if grave.path == file.path else f" from {grave.path}"
        yield Finding(
            Kind.FUNCTION_REWRITTEN,
            Severity.NOTE if is_documentation(file.path) and len(lines) < _A_SECTION else Severity.WARNING,
            step,
            f"{len(lines)} lines are back in {file.path}; {history.cite.step(grave.step)} dropped them{from_path}",
            history.cite.diff(grave.step - 1, step, grave.path, file.path),
            path=file.path,
            line=min(lines) + 1,
            related_steps=(grave.step,),
            confident=False,
            mark=f"{grave.step} {grave.path}",
        )
