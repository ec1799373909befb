"""One old function in today's file, with every other byte as it was."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from driftctl.model.source import FileKind, Function
from driftctl.source.editing.insert_function import Insertion
from driftctl.source.editing.snippet import Snippet
from driftctl.source.editing.syntax_members import Extent, Syntax, is_broken, parses_worse
from driftctl.source.editing.whitespace import ends_line, indent_at, indent_of, line_start, line_stop
from driftctl.source.function_matching import Matcher
from driftctl.source.function_parser import with_wrappers
from driftctl.source.source_cache import FileVersion
from driftctl.system.errors import DriftError
from driftctl.system.paths import encode
from driftctl.text.decoding import byte_order_mark

_PREAMBLE = re.compile(r"package_\w+|php_tag|file_scoped_namespace_declaration|namespace_definition|hash_bang_line")
_CLOSER = re.compile(rb"\s*(?:[)\]{}]|end\b)")


@dataclass(frozen=True)
class Graft:
    version: FileVersion
    function: Function
    """As it now stands."""
    replaced: Function | None = None
    rebuilt: tuple[str, ...] = ()
    """The containers that had to be made again."""


def graft(old: FileVersion, function: Function, today: FileVersion, heir: Function | None) -> Graft:
    """`heir` is what the function has become in today's file, where its history says so."""
    source, target = Syntax(old), Syntax(today)
    origins = Matcher(old.outline.functions, today.outline.functions, {old.path: today.path}).match()
    successors = {was: now for now, was in origins.items()}
    heir = _to_replace(old, function, today, heir, successors)
    successors.pop(function, None)
    is_alone = sum(it.qualified == function.qualified for it in old.outline.functions) == 1
    if is_alone and is_broken(today):
        for extent in _broken_extents(source, function, target):
            raw = _replaced(Snippet.of(source, source.function_extent(function), semicolon=True), today.raw, extent)
            result = _checked(raw, function, today, extent)
            if result and result[1].qualified == function.qualified and not is_broken(result[0]):
                return Graft(*result, heir or function)
            if not heir or heir.broken or target.function_extent(heir).code_stop != extent.code_stop:
                raise _unsafe(function, today)
    if heir:
        extent = target.function_extent(heir)
        if not heir.broken and (result := _checked(_over(source, function, target, heir), function, today, extent)):
            return Graft(*result, heir)
        if heir.qualified == function.qualified or heir.broken:
            raise _unsafe(function, today)
    insertion = Insertion(source, target, successors)
    try:
        raw = insertion.insert(function)
    except DriftError as error:
        raise DriftError(f"{function.qualified} has no place in {today.path}. Nothing was changed.\n{error}") from error
    if not (result := _checked(raw, function, today, None)):
        raise _unsafe(function, today)
    return Graft(*result, None, tuple(insertion.rebuilt))


def preamble(version: FileVersion) -> bytes:
    """What a file in this language needs before any function, such as its `package` line."""
    raw, syntax = version.raw, Syntax(version)
    nodes = [
        it for it in syntax.root.named_children if _PREAMBLE.fullmatch(it.type) and not it.child_by_field_name("body")
    ]
    starts = {line_start(raw, it.start_byte) for it in nodes} | ({0} if raw.startswith(b"#!") else set())
    return b"".join(raw[start : line_stop(raw, start)] for start in sorted(starts))


def encoded_like(raw: bytes, model: bytes) -> bytes:
    """With the byte-order mark and the encoding that parsing took off the model."""
    mark, encoding = byte_order_mark(model)
    if encoding == "utf-8":
        return mark + raw
    if model.decode(encoding, "replace").encode(encoding) != model:
        raise DriftError("The file is not valid UTF-16, so it cannot be edited safely. Nothing was changed.")
    return mark + raw.decode(errors="replace").encode(encoding)


def _to_replace(
    old: FileVersion,
    function: Function,
    today: FileVersion,
    heir: Function | None,
    successors: Mapping[Function, Function],
) -> Function | None:
    """A function that holds its name comes first, because the two could not stand side by side."""
    if heir and heir.qualified == function.qualified:
        return heir
    overloads = bool(today.grammar and today.grammar.overloads)
    twins = [it for it in old.outline.functions if it.qualified == function.qualified and it is not function]
    taken = {successors.get(it) for it in twins}
    for container in dict.fromkeys((function.container, (heir or function).container)):
        named = [it for it in today.outline.functions if (it.container, it.name) == (container, function.name)]
        free = [it for it in named if it not in taken]
        if found := [it for it in free if it.parameters == function.parameters] or ([] if overloads else free):
            return found[-1]
    # A method's text makes no sense as a plain function, nor the other way round.
    return heir if heir and (bool(heir.container), heir.nested) == (bool(function.container), function.nested) else None


def _over(source: Syntax, function: Function, target: Syntax, heir: Function) -> bytes:
    was, now = source.node(function), target.node(heir)
    if was.type == now.type and with_wrappers(was).type != with_wrappers(now).type and "declarator" in was.type:
        bare = [it for it in (was, now) if with_wrappers(it) == it]
        if bare:  # On one side it shares its `const` with others.
            return _replaced(Snippet.of(source, source.extent(was)), target.raw, target.extent(now))
    old, extent = source.function_extent(function), target.function_extent(heir)
    if extent.start == 0 and old.start == old.code_start:  # A comment at the very top may well be the file's.
        extent = Extent(extent.code_start, extent.code_start, extent.code_stop, extent.separator_stop, extent.stop)
    return _replaced(Snippet.of(source, old), target.raw, extent)


def _replaced(cutting: Snippet, raw: bytes, extent: Extent) -> bytes:
    separator, indent = raw[extent.code_stop : extent.separator_stop], indent_at(raw, extent.start)
    text = cutting.fitted(raw, indent, separator, remark=ends_line(raw, extent.stop))
    return raw[: extent.start] + text + raw[extent.stop :]


def _broken_extents(source: Syntax, function: Function, target: Syntax) -> Iterator[Extent]:
    """Where the function may be in a file that does not parse, going by its first words and by indentation."""
    old, raw = source.raw, target.raw
    node = source.node(function)
    named = old.find(encode(function.name), (node.child_by_field_name("name") or node).start_byte)
    opening = old[line_start(old, named) : named].lstrip() + encode(function.name)
    after = raw.find(encode(function.container.rpartition(".")[2]))
    indent = rb"[ \t]+" if indent_at(old, named) else b""
    pattern = re.compile(rb"^%s(%s)(?![\w$])(?![^\n]*;\r?$)" % (indent, re.escape(opening)), re.MULTILINE)
    if named < 0 or not (found := pattern.search(raw, max(after, 0))):
        return
    start, depth = found.start(1), found.start(1) - found.start()
    while (at := line_start(raw, start)) and raw[(above := line_start(raw, at - 1)) + depth :].startswith(
        (b"@", b"#[")
    ):
        start = above + depth
    stop = at = line_stop(raw, found.end())
    while line := raw[at : line_stop(raw, at)]:
        width = len(indent_of(line))
        if line.strip() and (width < depth or (width == depth and not _CLOSER.match(line))):
            break
        at += len(line)
        stop = at if line.strip() else stop
    stop = len(raw[:stop].rstrip())
    yield Extent(target.comment_start(start), start, stop - raw.endswith(b"},", 0, stop), stop, stop)


def _checked(
    raw: bytes, function: Function, today: FileVersion, replaced: Extent | None
) -> tuple[FileVersion, Function] | None:
    """The new file and the function in it, if it reads as it did and the other functions still do."""
    after = FileVersion(today.path, "", raw, FileKind.CODE)
    if parses_worse(after, today):
        return None
    start, stop = (replaced.start, replaced.stop) if replaced else (0, 0)
    others = Counter(it.qualified for it in today.outline.functions if not start <= it.start_byte < stop)
    if not is_broken(today) and others - Counter(it.qualified for it in after.outline.functions):
        return None
    changed = next((at for at, (a, b) in enumerate(zip(raw, today.raw, strict=False)) if a != b), len(today.raw))
    same = [
        it
        for it in after.outline.functions
        if (it.name, it.parameters) == (function.name, function.parameters)
        and (it.digest == function.digest or _squeezed(it) == _squeezed(function))
    ]
    near = start if replaced else changed
    return (after, min(same, key=lambda it: abs(it.start_byte - near))) if same else None


def _squeezed(function: Function) -> str:
    return "".join("".join(function.body).split())


def _unsafe(function: Function, today: FileVersion) -> DriftError:
    cause = f"{today.path} does not parse" if is_broken(today) else f"{today.path} would no longer parse"
    return DriftError(
        f"{function.qualified} cannot be put back safely: {cause}.\n"
        "Nothing was changed. Copy it in from `driftctl show`, or restore the whole file."
    )
