"""Reports a removed, renamed or moved function that is still called or imported where it no longer is."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from driftctl.drift.heuristics.broken_references import evidence_of, is_still_broken, watched_paths
from driftctl.drift.heuristics.pytest_fixtures import requests_of
from driftctl.drift.heuristics.removed_function import RemovedFunction, Use, describe_uses, stem_of
from driftctl.drift.heuristics.usages import find_remaining_uses
from driftctl.drift.history import History
from driftctl.model.changes import FileChange, StepChange
from driftctl.model.findings import Finding, Kind, Severity, function_dependency
from driftctl.model.imports import BrokenReference
from driftctl.model.source import FileKind, Function
from driftctl.system.paths import folder_of

_CALLABLE_NAME = re.compile(r"(?!__\w+__$|(?:constructor|default|initialize)$)[^\W\d][\w$]*|\$[\w$]*")
_LIBRARY_IMPORT = re.compile(r"\s*(?:#\s*include\s*<|require\b|source\s|\.\s|using\s|include\s|import\s+\w+\s*$)")
_COMPILED_SUFFIXES = (".pyx", ".s", ".S", ".asm", ".m", ".mm", ".cu", ".coffee")

_ReferencesByFunction = Mapping[tuple[str, str], Sequence[BrokenReference]]
"""Keyed by the function's old path and name."""


def partition(
    broken: Sequence[BrokenReference], change: StepChange
) -> tuple[_ReferencesByFunction, list[BrokenReference]]:
    """Separate the references to functions that left their file from the rest. A renamed file loses no function."""
    renamed = {it.old_path for it in change.files if it.after and it.path != it.old_path}
    left = {(it.before.path, it.before.name) for it in change.functions if it.before and not it.before.container}
    to_functions, others = defaultdict(list), []
    for it in broken:
        key = (it.origin, it.reference.name)
        if key in left and it.cause == it.origin and it.origin not in renamed and _has_left(key, change):
            to_functions[key].append(it)
        else:
            others.append(it)
    return to_functions, others


def detect(change: StepChange, history: History, references: _ReferencesByFunction) -> Iterator[Finding]:
    seen = set()
    for old, new in ((it.before, it.after) for it in change.functions):
        if not old or not (file := change.authored_by_path.get(old.path)) or not file.before:
            continue
        broken = () if old.container else references.get((old.path, old.name), ())
        is_kept = new and new.name == old.name and (new.path == file.path or "fixture" not in old.header)
        if not broken and (is_kept or not _is_called_by_name(old)):
            continue
        if (removed := RemovedFunction.from_function(old, file.before, file.path)) in seen:
            continue
        seen.add(removed)
        guessed = [] if is_kept else _guess_uses(removed, history)
        certain = [Use.of(it) for it in broken if it.certain]
        certain += [use for use in guessed if use.certain and not _may_be_newly_supplied(removed, use, change)]
        if not (uses := certain or [*map(Use.of, broken), *(use._replace(certain=False) for use in guessed)]):
            continue
        restore = history.references.restore_function(change.number - 1, old, file.before)
        yield Finding(
            Kind.FUNCTION_LOST,
            Severity.ERROR if certain else Severity.NOTE,
            change.number,
            f"{old.qualified} was {_describe_change(old, new)}, but {describe_uses(uses)}",
            history.references.diff(change.number - 1, change.number, old.path, new.path) if new else restore,
            path=old.path,
            function=old.name,
            line=_current_line(old, file),
            related_steps=(change.number - 1,),
            confident=bool(certain),
            mark=old.container,
            watched=(file.path, function_dependency(old.name), *{it.path: 0 for it in uses}, *watched_paths(broken)),
            evidence={"function": asdict(removed), **evidence_of(broken)},
        )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether the function is back, or nothing uses it any longer."""
    if finding.step == change.number or is_still_broken(finding, history):
        return False
    uses = _guess_uses(RemovedFunction(**finding.evidence["function"]), history)
    return not any(use.certain or not finding.confident for use in uses)


def _guess_uses(removed: RemovedFunction, history: History) -> list[Use]:
    """Return the uses that no import shows, and all uses in a language whose imports are not resolved."""
    return requests_of(removed, history) if removed.is_fixture else find_remaining_uses(removed, history)


def _has_left(key: tuple[str, str], change: StepChange) -> bool:
    """Whether the file no longer has the function. One that is just no longer exported has not left."""
    after = change.by_path[key[0]].after
    return not after or not any(it.qualified == key[1] for it in after.outline.functions)


def _describe_change(old: Function, new: Function | None) -> str:
    if not new:
        return f"removed from {old.path}"
    if new.name != old.name:
        return f"renamed to {new.name} in {new.path}"
    return f"moved from {old.path} to {new.container if new.path == old.path else new.path}"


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
    if removed.is_fixture:  # A new dependency may be a plugin.
        return any(
            file.added and re.search(r"pytest[-_]\w", file.source.text)
            for file in change.files
            if not file.source.language
        )
    return any(
        removed.name in file.after.text or (not file.after.raw and folder_of(file.path) == folder_of(removed.path))
        for file in change.files
        if file.after and file.after.kind is not FileKind.CODE
        if file.path.endswith(suffix) or (stem_of(file.path) == stem and file.path.endswith(_COMPILED_SUFFIXES))
    )


def _current_line(function: Function, file: FileChange) -> int | None:
    """Return the line of the changed file at which the function used to be."""
    if not file.after or not file.after.lines or file.path != function.path:
        return None
    shift = sum(len(hunk.new) - len(hunk.old) for hunk in file.hunks if hunk.old.stop < function.start_line)
    return max(1, min(function.start_line + shift, len(file.after.lines)))
