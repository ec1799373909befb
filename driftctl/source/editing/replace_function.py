"""Puts an old version of one function into the current file, and leaves every other byte unchanged."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from driftctl.model.source import FileKind, Function, FunctionLocation
from driftctl.source.components import is_component
from driftctl.source.editing.broken_files import (
    block_stop,
    find_by_text,
    has_only_inner_errors,
    has_unclear_edges,
    mend,
    names_defined,
)
from driftctl.source.editing.identity import clashing, counterpart, identity_of
from driftctl.source.editing.insert_function import FunctionInserter
from driftctl.source.editing.snippet import Snippet
from driftctl.source.editing.syntax_members import Extent, SyntaxTree, is_broken, parses_worse
from driftctl.source.editing.whitespace import common_length, ends_line, indent_at, line_start, line_stop
from driftctl.source.function_matching import match_functions
from driftctl.source.function_parser import with_wrappers
from driftctl.source.function_similarity import is_later_version
from driftctl.source.source_cache import FileVersion
from driftctl.system.errors import DriftError
from driftctl.system.paths import encode

_PREAMBLE = re.compile(r"package_\w+|php_tag|file_scoped_namespace_declaration|namespace_definition|hash_bang_line")


@dataclass(frozen=True)
class FunctionEdit:
    version: FileVersion
    function: Function
    """The function as it is in `version`."""
    replaced: FunctionLocation | None = None
    rebuilt: tuple[str, ...] = ()
    """The containers that had to be recreated."""


def put_function(
    old: FileVersion, function: Function, current: FileVersion, successor: Function | None
) -> FunctionEdit:
    """Replace or insert the function. `successor` is its version in the current file, if the history shows one."""
    source, target = SyntaxTree(old), SyntaxTree(current)
    _check_line_ends(function, old, function.start_byte, function.end_byte)
    existing = counterpart(source, function, target, successor)
    if is_broken(current):
        places = list(find_by_text(source, function, current.raw))
        if edit := next(filter(None, (_mend(source, function, target, *place) for place in places)), None):
            return edit
        known = {it.qualified for it in old.outline.functions if it.name == function.name}
        parsed = [it for it in current.outline.functions if it.qualified in known and _is_delimited(target, it)]
        # The parser's view counts only where the indentation agrees with it.
        extents = {it: target.function_extent(it) for it in parsed}
        seen = [next((it for it, at in extents.items() if at.code_stop <= stop <= at.stop), None) for _, stop in places]
        is_unclear = existing and (not _is_delimited(target, existing) or has_unclear_edges(target, existing))
        if is_unclear or (None in seen and not (existing and existing in seen)):
            raise _refusal(function, f"{current.path} does not parse")
    return _replace(source, function, target, existing) if existing else _insert(source, function, target, successor)


def preamble(version: FileVersion) -> bytes:
    """Return the lines that a file needs before any function, such as its `package` line."""
    raw, root = version.raw, (tree := SyntaxTree(version)).root
    if is_component(version.path):
        return b"".join(it.emptied() for it in tree.scripts)
    nodes = [it for it in root.named_children if _PREAMBLE.fullmatch(it.type) and not it.child_by_field_name("body")]
    starts = {line_start(raw, it.start_byte) for it in nodes} | ({0} if raw.startswith(b"#!") else set())
    return b"".join(raw[start : line_stop(raw, start)] for start in sorted(starts))


def _replace(source: SyntaxTree, function: Function, target: SyntaxTree, existing: Function) -> FunctionEdit:
    _check_removed_text(source, function, target.version, existing.start_byte, existing.end_byte, existing.name)
    after, restored = _verify(_overwrite(source, function, target, existing), source, function, target, existing)
    if len(others := clashing(after, restored)) > max(len(clashing(target, existing)), len(clashing(source, function))):
        raise _clash(function, others[0])
    return FunctionEdit(after.version, restored, existing)


def _insert(source: SyntaxTree, function: Function, target: SyntaxTree, successor: Function | None) -> FunctionEdit:
    old, current = source.version, target.version
    origins = match_functions(old.outline.functions, current.outline.functions, {old.path: current.path})
    successors = {}
    for now, was in origins.items():
        ours, theirs = identity_of(source, was), identity_of(target, now)
        is_same = (was.qualified == now.qualified and ours.clashes(theirs)) or is_later_version(was, now)
        if was is not function and is_same and (ours.role, was.nested) == (theirs.role, now.nested):
            successors[was] = now
    inserter = FunctionInserter(source, target, successors)
    try:
        raw = inserter.insert(function)
    except DriftError as error:
        summary = f"Cannot insert {function.qualified} into {current.path}. Nothing was changed."
        raise DriftError(f"{summary}\n{error}") from error
    after, restored = _verify(raw, source, function, target, None)
    if len(others := clashing(after, restored)) <= len(clashing(source, function)):
        return FunctionEdit(after.version, restored, None, tuple(inserter.rebuilt))
    is_clashing = successor and (successor.qualified, successor.header) == (others[0].qualified, others[0].header)
    if successor and is_clashing and identity_of(source, function).overlaps(identity_of(target, successor)):
        return _replace(source, function, target, successor)  # Its class or its block was renamed.
    raise _clash(function, others[0])


def _mend(source: SyntaxTree, function: Function, target: SyntaxTree, start: int, stop: int) -> FunctionEdit | None:
    """Replace the function whose name ends at `start`, if it is the same function and that fixes the file."""
    if not (mended := mend(source, function, target, start, stop)) or is_broken(mended):
        return None
    existing = counterpart(source, function, tree := SyntaxTree(mended), None)
    if not existing or not existing.start_byte < start <= existing.end_byte:
        return None
    _check_removed_text(source, function, target.version, existing.start_byte, stop, function.name)
    replaced = replace(existing, end_line=target.raw.count(b"\n", 0, stop) + 1)
    return replace(_replace(source, function, tree, existing), replaced=replaced)


def _overwrite(source: SyntaxTree, function: Function, target: SyntaxTree, successor: Function) -> bytes:
    old_node, new_node = source.node(function), target.node(successor)
    shares_const = "declarator" in old_node.type and any(with_wrappers(it) == it for it in (old_node, new_node))
    if shares_const and old_node.type == new_node.type and with_wrappers(old_node).type != with_wrappers(new_node).type:
        return _replace_extent(Snippet.of(source, source.extent(old_node)), target.raw, target.extent(new_node))
    old, extent = source.function_extent(function), target.function_extent(successor)
    if extent.start == 0 and old.start == old.code_start:  # A comment at the very top may describe the whole file.
        extent = replace(extent, start=extent.code_start)
    return _replace_extent(Snippet.of(source, old), target.raw, extent)


def _replace_extent(snippet: Snippet, raw: bytes, extent: Extent) -> bytes:
    separator, indent = raw[extent.code_stop : extent.separator_stop], indent_at(raw, extent.start)
    text = snippet.format_for(raw, indent, separator, comment=ends_line(raw, extent.stop))
    return raw[: extent.start] + text + raw[extent.stop :]


def _check_line_ends(function: Function, version: FileVersion, start: int, stop: int) -> None:
    if re.search(rb"\r(?!\n)", version.raw[start : line_stop(version.raw, stop)]):
        raise _refusal(function, f"{version.path} mixes CR with other line ends, so the function's end is unclear")


def _check_removed_text(
    source: SyntaxTree, function: Function, current: FileVersion, start: int, stop: int, name: str
) -> None:
    """Refuse if the text to replace holds another function, which an error may have made part of this one."""
    old = source.version
    _check_line_ends(function, current, start, stop)
    if is_broken(current) or block_stop(current.raw, current.raw.find(encode(name), start)) < stop:
        others = names_defined(current, start, stop)
    else:  # Its inner functions go with it, unless they used to stand outside and are nowhere else now.
        outside = {it.name for it in current.outline.functions if not start <= it.start_byte < stop}
        gone = {it.name for it in old.outline.functions if not it.nested} - outside - {function.name}
        is_suspect = any(encode(it) in current.raw[start:stop] for it in gone)
        others = Counter(gone) & names_defined(current, start, stop) if is_suspect else Counter()
    if others := others - Counter([name]):
        others -= names_defined(old, function.start_byte, function.end_byte) - Counter([function.name])
    if others:
        raise _refusal(function, f"replacing it would also remove {', '.join(sorted(others))} from {current.path}")


def _verify(
    raw: bytes, source: SyntaxTree, function: Function, target: SyntaxTree, replaced: Function | None
) -> tuple[SyntaxTree, Function]:
    """Return the new file and the function in it. Refuse if the edit damaged that function or changed any other."""
    current, after = target.version, SyntaxTree(FileVersion(target.version.path, "", raw, FileKind.CODE))
    was_broken = is_broken(current)
    changed = common_length(raw, current.raw)
    start, stop = (replaced.start_byte, replaced.end_byte) if replaced else (changed, changed)
    same = [
        it
        for it in after.version.outline.functions
        if (it.name, it.parameters, _compact_body(it)) == (function.name, function.parameters, _compact_body(function))
    ]
    restored = min(same, key=lambda it: abs(it.start_byte - start), default=None)
    is_excused = restored and _keeps_own_errors(source, function, current, after, restored)
    if not restored or (parses_worse(after.version, current) and not is_excused):
        raise _refusal(function, f"{current.path} {'does not' if was_broken else 'would no longer'} parse")
    if restored.nested != function.nested or identity_of(after, restored).role != identity_of(source, function).role:
        raise _refusal(function, f"its trait, receiver or class is no longer in {current.path}")
    if _is_constructor(function) and not _is_constructor(restored):
        raise _refusal(function, f"it is a constructor, and its class is now {restored.container}")
    if was_broken and has_unclear_edges(after, restored):
        raise _refusal(function, f"{current.path} does not parse")
    kept = Counter((it.qualified, raw[it.start_byte : it.end_byte]) for it in after.version.outline.functions)
    for other in (it for it in current.outline.functions if not start <= it.start_byte < stop):
        text = current.raw[other.start_byte : other.end_byte]
        is_around = other.start_byte < start and f"{restored.container}.".startswith(f"{other.qualified}.")
        kept[other.qualified, text] -= 1
        if not is_around and (text not in raw if was_broken else kept[other.qualified, text] < 0):
            raise _refusal(function, f"that would change {other.qualified} at {current.path}:{other.start_line}")
    return after, restored


def _keeps_own_errors(
    source: SyntaxTree, function: Function, current: FileVersion, after: SyntaxTree, restored: Function
) -> bool:
    """Return whether the only new errors are those that the function had where it came from."""
    had, has = (
        sum(it.start in where.lines and it[-1] in where.lines for it in tree.version.outline.error_lines)
        for tree, where in ((source, function), (after, restored))
    )
    is_same = function.broken and has <= had and after.version.outline.errors - has <= current.outline.errors
    return is_same and has_only_inner_errors(source, function) and has_only_inner_errors(after, restored)


def _is_delimited(tree: SyntaxTree, function: Function) -> bool:
    return not function.broken or has_only_inner_errors(tree, function)


def _is_constructor(function: Function) -> bool:
    return function.name.removeprefix("~") == function.container.rpartition(".")[2]


def _compact_body(function: Function) -> str:
    return "".join("".join(function.body).split())


def _clash(function: Function, other: Function) -> DriftError:
    return _refusal(function, f"it would clash with another {other.qualified} in {other.path}")


def _refusal(function: Function, cause: str) -> DriftError:
    return DriftError(
        f"{function.qualified} cannot be put back safely: {cause}.\n"
        "Nothing was changed. Copy it in from `driftctl show`, or restore the whole file."
    )
