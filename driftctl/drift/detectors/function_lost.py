"""A removed or renamed function is still called or imported, and nothing supplies that name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from driftctl.drift.heuristics.removed_function import Missing, stem_of
from driftctl.drift.heuristics.usages import Use, remaining_uses
from driftctl.drift.history import History
from driftctl.model.changes import ChangeOrigin, FileChange, StepChange
from driftctl.model.findings import Finding, Kind, Severity, function_watch
from driftctl.model.source import FileKind, Function
from driftctl.system.paths import folder_of

_CALLED_BY_NAME = re.compile(r"(?!__\w+__$|(?:constructor|default|initialize)$)[^\W\d][\w$]*|\$[\w$]*")
_OPENS_A_LIBRARY = re.compile(r"\s*(?:#\s*include\s*<|require\b|source\s|\.\s|using\s|include\s|import\s+\w+\s*$)")
_COMPILED = (".pyx", ".s", ".S", ".asm", ".m", ".mm", ".cu", ".vue", ".svelte", ".coffee")
_WATCHED = 30


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    seen = set()
    for it in change.functions:
        old, new = it.before, it.after
        if not old or (new and new.name == old.name) or not _is_called_by_name(old):
            continue
        file = change.by_path.get(old.path)
        if not file or not file.before or file.maker is not ChangeOrigin.AUTHOR:
            continue
        missing = Missing.of(old, file.before, file.path)
        if missing in seen or not (uses := remaining_uses(missing, history)):
            continue
        seen.add(missing)
        sure = [use for use in uses if use.certain and not _may_have_come_in(missing, use, change)]
        fate = f"renamed to {new.name} in {new.path}" if new else f"removed from {old.path}"
        get_back = history.cite.get_function_back(change.number - 1, old, file.before)
        yield Finding(
            Kind.FUNCTION_LOST,
            Severity.ERROR if sure else Severity.NOTE,
            change.number,
            f"{old.qualified} was {fate}, but {_describe(sure or uses, certain=bool(sure))}",
            history.cite.diff(change.number - 1, change.number, old.path, new.path) if new else get_back,
            path=old.path,
            function=old.name,
            line=_line_now(old, file),
            related_steps=(change.number - 1,),
            confident=bool(sure),
            mark=old.container,
            watched=(
                file.path,
                function_watch(old.name),
                *list(dict.fromkeys(use.path for use in sure or uses))[:_WATCHED],
            ),
            evidence=asdict(missing),
        )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """The function is back, or its callers have let go of it."""
    if finding.step == change.number:
        return False
    uses = remaining_uses(Missing(**finding.evidence), history)
    return not any(use.certain or not finding.confident for use in uses)


def _is_called_by_name(function: Function) -> bool:
    """Constructors and operators are not, nor is a test that has a title for a name."""
    is_constructor = function.name == function.container.rpartition(".")[2]
    return bool(_CALLED_BY_NAME.fullmatch(function.name)) and not is_constructor and function.name in function.header


def _may_have_come_in(missing: Missing, use: Use, change: StepChange) -> bool:
    """The step brought in code that is not read: a library that the caller opens, or a generated file nearby."""
    caller = change.by_path.get(use.path)
    if caller and caller.after and missing.family not in ("python", "script", "go", "rust"):
        lines = caller.after.lines
        if any(_OPENS_A_LIBRARY.match(lines[line]) for line in caller.added):
            return True
    if caller and caller.after and missing.owner and missing.private:  # Its class may have been given a base.
        header = re.compile(rf"\b(?:class|object) {re.escape(missing.owner)}\b")
        if any(header.search(caller.after.lines[line]) for line in caller.added):
            return True
    suffix = missing.path[missing.path.rfind(".") :]
    return any(
        missing.name in file.after.text or (not file.after.raw and folder_of(file.path) == folder_of(missing.path))
        for file in change.files
        if file.after and file.after.nature is not FileKind.CODE
        if file.path.endswith(suffix) or (stem_of(file.path) == stem_of(missing.path) and file.path.endswith(_COMPILED))
    )


def _describe(uses: Sequence[Use], *, certain: bool) -> str:
    first = uses[0]
    others = len({use.path for use in uses}) - 1
    verb = "import" if first.imported else "call"
    text = f"{first.path}:{first.line} " + (f"still {verb}s it" if certain else f"may still {verb} it")
    return text + (f", and so {'does 1 more file' if others == 1 else f'do {others} more files'}" if others else "")


def _line_now(function: Function, file: FileChange) -> int | None:
    """Where it was, in the file as it is now."""
    if not file.after or not file.after.lines or file.path != function.path:
        return None
    shift = sum(len(hunk.new) - len(hunk.old) for hunk in file.hunks if hunk.old.stop < function.start_line)
    return max(1, min(function.start_line + shift, len(file.after.lines)))
