"""A removed function comes back, in any file."""

from collections.abc import Iterator

from driftctl.model.change import Fate, FileChange, StepChange
from driftctl.model.finding import Finding, Kind, Severity, diff_command
from driftctl.model.history import MOVE_WINDOW, History
from driftctl.model.source import Nature
from driftctl.text.blocks import BLOCK_LINES, block_prints, blocks_among, content_lines, token_count


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    for added in change.outermost(Fate.ADDED):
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
            f"{old.qualified} is back in {new.path}{as_name}; step {removal.step} dropped it{from_path}",
            diff_command(removal.step - 1, change.number, old.path, new.path),
            path=new.path,
            function=new.name,
            line=new.start_line,
            related_steps=(removal.step,),
            mark=added.identity,
        )
    for file in change.blamed:
        if file.source.nature is Nature.TEXT and len(file.added) >= BLOCK_LINES:
            yield from _blocks(file, change.number, history)


def _blocks(file: FileChange, step: int, history: History) -> Iterator[Finding]:
    for block in blocks_among(content_lines(file.path, file.source.text), set(file.added)):
        back = [(line, grave) for key, line in block_prints(block) if (grave := history.removed_block(key))]
        if not back:
            continue
        first, grave = back[0]
        numbers = [line for line, _ in block]
        last = numbers[numbers.index(max(line for line, it in back if it == grave)) + BLOCK_LINES - 1]
        moving = step - grave.step <= MOVE_WINDOW and grave.path != file.path
        if moving or token_count(file.source.lines[first : last + 1]) < history.settings.rewrite_tokens:
            continue
        from_path = "" if grave.path == file.path else f" from {grave.path}"
        yield Finding(
            Kind.FUNCTION_REWRITTEN,
            Severity.WARNING,
            step,
            f"lines {first + 1}-{last + 1} of {file.path} are back; step {grave.step} dropped them{from_path}",
            diff_command(grave.step - 1, step, grave.path, file.path),
            path=file.path,
            line=first + 1,
            related_steps=(grave.step,),
            confident=False,
            mark=str(first),
        )
