"""Asks the import resolver what a step broke, and later whether that is still so."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from driftctl.drift.history import History
from driftctl.model.changes import FileChange, StepChange, once_per_change
from driftctl.model.findings import LAYOUT_DEPENDENCY, Finding
from driftctl.model.imports import RESOLVED_LANGUAGES, BrokenReference, LostNames
from driftctl.model.source import FileKind, Source
from driftctl.model.steps import LINK, REGULAR, Entry


def broken_by(change: StepChange, history: History) -> list[BrokenReference]:
    """Return the references that an author's changes broke."""
    changed = {it.old_path: it.path if it.after else None for it in change.files if may_take_away(it)}
    if not any(path in change.authored_by_path for path in changed):
        return []
    from driftctl.source.modules.broken import find_broken_references  # Most steps take nothing away.
    from driftctl.source.modules.files import ChangedTree
    from driftctl.source.modules.resolver import Resolver

    entries: dict[str, Entry | None] = {it.path: None for it in change.files}
    for old in (it.before for it in change.files if it.before):
        entries[old.path] = Entry(old.blob, LINK if old.kind is FileKind.FOREIGN else REGULAR)
    lost = {it.path: names for it in change.files if it.path in changed and (names := lost_names(it))}
    broken = find_broken_references(Resolver(ChangedTree(history.tree, entries)), history.resolver, changed, lost)
    return [it for it in broken if it.cause in change.authored_by_path]


def evidence_of(broken: Sequence[BrokenReference]) -> dict[str, Any]:
    return {"references": sorted({(it.reference.module, it.reference.name) for it in broken})}


def watched_paths(broken: Sequence[BrokenReference]) -> tuple[str, ...]:
    paths = {path for it in broken for path in (it.path, it.origin, it.cause, *it.searched)}
    return (*sorted(paths), LAYOUT_DEPENDENCY) if paths else ()


def is_still_broken(finding: Finding, history: History) -> bool:
    if not finding.evidence["references"]:
        return False
    from driftctl.source.modules.broken import still_broken

    paths = [it for it in finding.watched if not it.startswith("/")]
    return still_broken(history.resolver, paths, finding.evidence["references"], certain=finding.confident)


@once_per_change
def lost_names(file: FileChange) -> LostNames | None:
    """Return None if the two versions alone cannot tell."""
    from driftctl.source.modules.broken import lost_between

    return lost_between(file.before, file.after) if file.before and file.after and file.path == file.old_path else None


@once_per_change
def may_take_away(file: FileChange) -> bool:
    """Whether the file is gone from its path, or lost a line that is not just inside a function."""
    old = file.before
    if not old or not file.after or file.path != old.path:
        return bool(old)
    if old.language not in RESOLVED_LANGUAGES:
        return False
    lines = [line for hunk in file.hunks for line in hunk.old if old.code.shape_of(line)]
    if old.language == "python" and not file.after.outline.errors:
        lines = _outside_kept_definitions(old, file.after, lines)
    for line in lines:
        tokens, outer = old.code.tokens_of(line), old.outline.functions_at(line)[:1]
        if not outer or line == outer[0].start_line - 1 or not {outer[0].name, "export", "global"}.isdisjoint(tokens):
            return True
    return False


def _outside_kept_definitions(old: Source, new: Source, lines: Sequence[int]) -> list[int]:
    """Leave out the lines of the Python classes and functions that the module still defines at its top level."""
    is_kept, outside = cache(partial(_defines, new)), []
    owner, searched = "", 0
    for line in lines:
        above = (_defined_name(old, n) for n in range(line, searched - 1, -1) if _is_top_level(old, n))
        owner, searched = next(above, owner), line + 1
        if not (owner and is_kept(owner)) or "global" in old.code.tokens_of(line):
            outside.append(line)
    return outside


def _defines(source: Source, name: str) -> bool:
    lines = (n for n, line in enumerate(source.lines) if name in line)
    return any(_is_top_level(source, n) and _defined_name(source, n) == name for n in lines)


def _is_top_level(source: Source, line: int) -> bool:
    return source.lines[line][:1] > " " and bool(source.code.shape_of(line))


def _defined_name(source: Source, line: int) -> str:
    """Return the name if the line starts a class or a function."""
    tokens = source.code.tokens_of(line)
    return tokens[1] if tokens[0] in ("class", "def") and tokens[1:] else ""
