"""Puts an old version of one function into the current file, and leaves every other byte unchanged."""

import re
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, replace

from driftctl.model.source import FileKind, Function
from driftctl.source.editing.insert_function import FunctionInserter
from driftctl.source.editing.snippet import Snippet
from driftctl.source.editing.syntax_members import Extent, SyntaxTree, is_broken, parses_worse
from driftctl.source.editing.whitespace import ends_line, indent_at, indent_of, line_start, line_stop
from driftctl.source.function_matching import match_functions
from driftctl.source.function_parser import with_wrappers
from driftctl.source.source_cache import FileVersion
from driftctl.system.errors import DriftError
from driftctl.system.paths import encode
from driftctl.text.decoding import byte_order_mark

_PREAMBLE = re.compile(r"package_\w+|php_tag|file_scoped_namespace_declaration|namespace_definition|hash_bang_line")
_CLOSER = re.compile(rb"\s*(?:[)\]{}]|end\b)")


@dataclass(frozen=True)
class FunctionEdit:
    version: FileVersion
    function: Function
    """The function as it is in `version`."""
    replaced: Function | None = None
    rebuilt: tuple[str, ...] = ()
    """The containers that had to be recreated."""


def put_function(
    old: FileVersion, function: Function, current: FileVersion, successor: Function | None
) -> FunctionEdit:
    """Replace or insert the function. `successor` is its version in the current file, if the history shows one."""
    source, target = SyntaxTree(old), SyntaxTree(current)
    origins = match_functions(old.outline.functions, current.outline.functions, {old.path: current.path})
    successors = {was: now for now, was in origins.items()}
    overloads = [it for it in old.outline.functions if it.qualified == function.qualified and it is not function]
    successor = _function_to_replace(function, current, successor, {successors.get(it) for it in overloads})
    successors.pop(function, None)
    if not overloads and is_broken(current) and (extent := _guess_extent(source, function, target)):
        raw = _replace_extent(Snippet.of(source, source.function_extent(function), semicolon=True), current.raw, extent)
        result = _verify(raw, function, current, extent)
        if result and result[1].qualified == function.qualified and not is_broken(result[0]):
            return FunctionEdit(*result, successor or function)
        if not successor or successor.broken or target.function_extent(successor).code_stop != extent.code_stop:
            raise _unsafe_error(function, current)
    if successor and not successor.broken:
        raw = _overwrite(source, function, target, successor)
        if result := _verify(raw, function, current, target.function_extent(successor)):
            return FunctionEdit(*result, successor)
    if successor and (successor.qualified == function.qualified or successor.broken):
        raise _unsafe_error(function, current)
    inserter = FunctionInserter(source, target, successors)
    try:
        raw = inserter.insert(function)
    except DriftError as error:
        summary = f"Cannot insert {function.qualified} into {current.path}. Nothing was changed."
        raise DriftError(f"{summary}\n{error}") from error
    if not (result := _verify(raw, function, current, None)):
        raise _unsafe_error(function, current)
    return FunctionEdit(*result, None, tuple(inserter.rebuilt))


def preamble(version: FileVersion) -> bytes:
    """Return the lines that a file needs before any function, such as its `package` line."""
    raw, root = version.raw, SyntaxTree(version).root
    nodes = [it for it in root.named_children if _PREAMBLE.fullmatch(it.type) and not it.child_by_field_name("body")]
    starts = {line_start(raw, it.start_byte) for it in nodes} | ({0} if raw.startswith(b"#!") else set())
    return b"".join(raw[start : line_stop(raw, start)] for start in sorted(starts))


def encode_like(raw: bytes, original: bytes) -> bytes:
    """Encode UTF-8 content with the original file's byte-order mark and encoding."""
    mark, encoding = byte_order_mark(original)
    if encoding == "utf-8":
        return mark + raw
    if original.decode(encoding, "replace").encode(encoding) != original:
        raise DriftError("The file is not valid UTF-16, so it cannot be edited safely. Nothing was changed.")
    return mark + raw.decode(errors="replace").encode(encoding)


def _function_to_replace(
    function: Function, current: FileVersion, successor: Function | None, taken: Set[Function | None]
) -> Function | None:
    """Prefer a function with the same name, since both cannot coexist. `taken` holds other overloads' successors."""
    if successor and successor.qualified == function.qualified:
        return successor
    overloads = bool(current.grammar and current.grammar.overloads)
    for container in dict.fromkeys((function.container, (successor or function).container)):
        named = [it for it in current.outline.functions if (it.container, it.name) == (container, function.name)]
        free = [it for it in named if it not in taken]
        if found := [it for it in free if it.parameters == function.parameters] or ([] if overloads else free):
            return found[-1]
    # A method's text makes no sense as a plain function, nor the other way round.
    fits = successor and (bool(successor.container), successor.nested) == (bool(function.container), function.nested)
    return successor if fits else None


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


def _guess_extent(source: SyntaxTree, function: Function, target: SyntaxTree) -> Extent | None:
    """Locate the function in a file that does not parse, by its first words and by indentation."""
    old, raw = source.raw, target.raw
    node = source.node(function)
    name_start = old.find(encode(function.name), (node.child_by_field_name("name") or node).start_byte)
    opening = old[line_start(old, name_start) : name_start].lstrip() + encode(function.name)
    container_start = raw.find(encode(function.container.rpartition(".")[2]))
    indent = rb"[ \t]+" if indent_at(old, name_start) else b""
    pattern = re.compile(rb"^%s(%s)(?![\w$])(?![^\n]*;\r?$)" % (indent, re.escape(opening)), re.MULTILINE)
    if name_start < 0 or not (found := pattern.search(raw, max(container_start, 0))):
        return None
    start, depth = found.start(1), found.start(1) - found.start()
    while (at := line_start(raw, start)) and raw.startswith((b"@", b"#["), above := line_start(raw, at - 1) + depth):
        start = above
    stop = at = line_stop(raw, found.end())
    while line := raw[at : line_stop(raw, at)]:
        width = len(indent_of(line))
        if line.strip() and (width < depth or (width == depth and not _CLOSER.match(line))):
            break
        at += len(line)
        stop = at if line.strip() else stop
    stop = len(raw[:stop].rstrip())
    return Extent(target.comment_start(start), start, stop - raw.endswith(b"},", 0, stop), stop, stop)


def _verify(
    raw: bytes, function: Function, current: FileVersion, replaced: Extent | None
) -> tuple[FileVersion, Function] | None:
    """Return the new file and the function in it, unless the edit damaged that function or any other."""
    after = FileVersion(current.path, "", raw, FileKind.CODE)
    if parses_worse(after, current):
        return None
    start, stop = (replaced.start, replaced.stop) if replaced else (0, 0)
    others = Counter(it.qualified for it in current.outline.functions if not start <= it.start_byte < stop)
    if not is_broken(current) and others - Counter(it.qualified for it in after.outline.functions):
        return None
    changed = next((at for at, (a, b) in enumerate(zip(raw, current.raw, strict=False)) if a != b), len(current.raw))
    same = [
        it
        for it in after.outline.functions
        if (it.name, it.parameters) == (function.name, function.parameters)
        and (it.digest == function.digest or _compact_body(it) == _compact_body(function))
    ]
    near = start if replaced else changed
    return (after, min(same, key=lambda it: abs(it.start_byte - near))) if same else None


def _compact_body(function: Function) -> str:
    return "".join("".join(function.body).split())


def _unsafe_error(function: Function, current: FileVersion) -> DriftError:
    cause = f"{current.path} does not parse" if is_broken(current) else f"{current.path} would no longer parse"
    return DriftError(
        f"{function.qualified} cannot be put back safely: {cause}.\n"
        "Nothing was changed. Copy it in from `driftctl show`, or restore the whole file."
    )
