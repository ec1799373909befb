"""Reports a removed or renamed function that is still called or imported, when nothing else supplies its name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from driftctl.drift.heuristics.removed_function import RemovedFunction, stem_of
from driftctl.drift.heuristics.usages import Use, find_remaining_uses
from driftctl.drift.history import History
from driftctl.model.changes import FileChange, StepChange
from driftctl.model.findings import Finding, Kind, Severity, function_dependency
from driftctl.model.source import FileKind, Function
from driftctl.system.paths import folder_of

_CALLABLE_NAME = re.compile(r"(?!__\w+__$|(?:constructor|default|initialize)$)[^\W\d][\w$]*|\$[\w$]*")
_LIBRARY_IMPORT = re.compile(r"\s*(?:#\s*include\s*<|require\b|source\s|\.\s|using\s|include\s|import\s+\w+\s*$)")
_COMPILED_SUFFIXES = (".pyx", ".s", ".S", ".asm", ".m", ".mm", ".cu", ".vue", ".svelte", ".coffee")
_MAX_WATCHED_PATHS = 30


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    seen = set()
    for old, new in ((it.before, it.after) for it in change.functions):
        if not old or (new and new.name == old.name) or not _is_called_by_name(old):
            continue
        if not (file := change.authored_by_path.get(old.path)) or not file.before:
            continue
        removed = RemovedFunction.from_function(old, file.before, file.path)
        if removed in seen or not (uses := find_remaining_uses(removed, history)):
            continue
        seen.add(removed)
        certain = [use for use in uses if use.certain and not _may_be_newly_supplied(removed, use, change)]
        action = f"renamed to {new.name} in {new.path}" if new else f"removed from {old.path}"
        restore = history.references.restore_function(change.number - 1, old, file.before)
        callers = list(dict.fromkeys(use.path for use in certain or uses))
        yield Finding(
            Kind.FUNCTION_LOST,
            Severity.ERROR if certain else Severity.NOTE,
            change.number,
            f"{old.qualified} was {action}, but {_describe_uses(certain or uses, certain=bool(certain))}",
            history.references.diff(change.number - 1, change.number, old.path, new.path) if new else restore,
            path=old.path,
            function=old.name,
            line=_current_line(old, file),
            related_steps=(change.number - 1,),
            confident=bool(certain),
            mark=old.container,
            watched=(file.path, function_dependency(old.name), *callers[:_MAX_WATCHED_PATHS]),
            evidence=asdict(removed),
        )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether the function is back, or nothing uses it any longer."""
    if finding.step == change.number:
        return False
    uses = find_remaining_uses(RemovedFunction(**finding.evidence), history)
    return not any(use.certain or not finding.confident for use in uses)


def _is_called_by_name(function: Function) -> bool:
    """Return False for constructors, operators, and tests whose name is a title in a string."""
    is_constructor = function.name == function.container.rpartition(".")[2]
    return bool(_CALLABLE_NAME.fullmatch(function.name)) and not is_constructor and function.name in function.header


def _may_be_newly_supplied(removed: RemovedFunction, use: Use, change: StepChange) -> bool:
    """Whether the step added something that may supply the name but is not parsed, such as a generated file."""
    caller = change.by_path.get(use.path)
    added = [caller.after.lines[line] for line in caller.added] if caller and caller.after else []
    if removed.family not in ("python", "script", "go", "rust") and any(map(_LIBRARY_IMPORT.match, added)):
        return True
    class_header = re.compile(rf"\b(?:class|object) {re.escape(removed.owner)}\b")
    if removed.owner and removed.private and any(map(class_header.search, added)):
        return True  # The class may have been given a base class.
    stem, suffix = stem_of(removed.path), removed.path[removed.path.rfind(".") :]
    return any(
        removed.name in file.after.text or (not file.after.raw and folder_of(file.path) == folder_of(removed.path))
        for file in change.files
        if file.after and file.after.kind is not FileKind.CODE
        if file.path.endswith(suffix) or (stem_of(file.path) == stem and file.path.endswith(_COMPILED_SUFFIXES))
    )


def _describe_uses(uses: Sequence[Use], *, certain: bool) -> str:
    first = uses[0]
    others = len({use.path for use in uses}) - 1
    verb = "import" if first.imported else "call"
    text = f"{first.path}:{first.line} " + (f"still {verb}s it" if certain else f"may still {verb} it")
    return text + (f", and so {'does 1 more file' if others == 1 else f'do {others} more files'}" if others else "")


def _current_line(function: Function, file: FileChange) -> int | None:
    """Return the line of the changed file at which the function used to be."""
    if not file.after or not file.after.lines or file.path != function.path:
        return None
    shift = sum(len(hunk.new) - len(hunk.old) for hunk in file.hunks if hunk.old.stop < function.start_line)
    return max(1, min(function.start_line + shift, len(file.after.lines)))
