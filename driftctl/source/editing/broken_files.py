"""Finds functions by their text and indentation, for files in which a syntax error misleads the parser."""

import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from driftctl.model.source import FileKind, Function
from driftctl.source.editing.syntax_members import SyntaxTree, ancestors, contains, is_invalid_python
from driftctl.source.editing.whitespace import indent_at, indent_of, line_start, line_stop
from driftctl.source.function_parser import parse_outline
from driftctl.source.function_similarity import RELATED, word_overlap
from driftctl.source.source_cache import FileVersion
from driftctl.system.paths import encode

_CLOSER = re.compile(rb"\s*(?:[)\]{}]|end\b|where\b)")
_FRAMES = (b"%s\n", b"class A {\n%s\n}\n", b"a = {\n%s\n}\n")
"""A method or an entry parses only inside its class or object."""


def find_by_text(source: SyntaxTree, function: Function, raw: bytes) -> Iterator[tuple[int, int]]:
    """Yield each place that starts with the function's first words: the end of the name, and the end of its block."""
    name_stop = _name_stop(source, function)
    opening = source.raw[line_start(source.raw, name_stop) : name_stop]
    indent = rb"[ \t]+" if indent_of(opening) else b""
    pattern = rb"(?m)^%s%s(?![\w$])(?![^\n{=]*;\r?$)" % (indent, re.escape(opening.lstrip()))
    for found in re.finditer(pattern, raw):
        stop = block_stop(raw, found.start())
        yield found.end(), stop - raw.endswith(b"},", 0, stop)


def mend(source: SyntaxTree, function: Function, target: SyntaxTree, start: int, stop: int) -> FileVersion | None:
    """Swap the text after a name for the old function's, unless it may belong to another overload.

    The decorators and modifiers stay, so the parser can then tell which function this is.
    """
    extent = source.function_extent(function)
    old_start = _name_stop(source, function)
    old_stop = extent.separator_stop if source.raw.endswith(b";", 0, extent.separator_stop) else extent.code_stop
    old, new = source.tokens(old_start, old_stop).split(), target.tokens(start, stop).split()
    assert source.version.grammar
    has_parameters = "".join(function.parameters) in "".join(new[: 2 * len(function.header)])
    may_differ = function.name in ("init", "_") or (source.version.grammar.overloads and not has_parameters)
    if may_differ and word_overlap(old, new) < RELATED:
        return None
    text = source.raw[old_start:old_stop].replace(
        b"\n" + indent_at(source.raw, old_start), b"\n" + indent_at(target.raw, start)
    )
    return FileVersion(target.version.path, "", target.raw[:start] + text + target.raw[stop:], FileKind.CODE)


def names_defined(version: FileVersion, start: int, stop: int) -> Counter[str]:
    """Count the functions in a range. Each indented block is parsed alone, so an error above it cannot hide it."""
    assert version.grammar
    raw, names = version.raw[:stop], Counter[str]()
    prefix = b"<?php " if version.language == "php" else b""
    for line in re.compile(rb"[^\r\n]*\w[^\r\n]*").finditer(raw, start):
        block = raw[line.start() : block_stop(raw, line.start())].lstrip()
        for frame in _FRAMES:
            outline = parse_outline("", prefix + frame % block, version.grammar)
            first_line = 1 + (frame != _FRAMES[0])
            found = {it.name for it in outline.functions if it.start_line == first_line and encode(it.name) in line[0]}
            if found or not outline.errors:
                names.update(found.difference(version.grammar.syntax.keywords.split()))
                break
    return names


def has_unclear_edges(tree: SyntaxTree, function: Function) -> bool:
    """Return whether an error follows a function, or the indentation contradicts the parser above or around it."""
    raw = tree.raw
    following = len(raw) - len(raw[line_stop(raw, function.end_byte - 1) :].lstrip())
    if any(it.is_error for it in ancestors(tree.root.descendant_for_byte_range(following, following + 1))):
        return True
    earlier = [it.node for it in tree.definitions if it.node.end_byte <= function.start_byte]
    around = [it.node for it in tree.definitions if contains(it.node, tree.node(function))]
    for node in around + sorted(earlier, key=lambda it: it.end_byte)[-1:]:
        stop = line_stop(raw, node.end_byte - 1)
        takes_outer_bracket = len(indent_at(raw, node.end_byte - 1)) < len(indent_at(raw, node.start_byte))
        goes_on = node in around and block_stop(raw, node.start_byte, stop) > stop
        if takes_outer_bracket or (goes_on and not _ends_namespace(raw, stop, around)):
            return True
    return False


def _ends_namespace(raw: bytes, offset: int, around: list[Node]) -> bool:
    """Return whether only a namespace's bracket follows. Its members are often not indented."""
    return any("namespace" in it.type and raw[offset : it.end_byte].strip() == b"}" for it in around)


def has_only_inner_errors(tree: SyntaxTree, function: Function) -> bool:
    """Return whether a function's errors leave its extent certain, as when the grammar lacks some valid syntax."""
    version, raw = tree.version, tree.raw
    if any(version.code.unclosed_brackets(function.lines)) or is_invalid_python(version):
        return False
    ends_with_block = line_stop(raw, block_stop(raw, _name_stop(tree, function)) - 1) == line_stop(
        raw, function.end_byte - 1
    )
    return ends_with_block and not has_unclear_edges(tree, function)


def block_stop(raw: bytes, start: int, after: int = 0) -> int:
    """Return the end of the lines that are indented under the one at `start`, with their closing bracket."""
    depth = len(indent_at(raw, start))
    stop = at = after or line_stop(raw, start)
    while line := raw[at : line_stop(raw, at)]:
        width = len(indent_of(line))
        if line.strip() and (width < depth or (width == depth and not _CLOSER.match(line))):
            break
        at += len(line)
        stop = at if line.strip() else stop
    return len(raw[:stop].rstrip())


def _name_stop(source: SyntaxTree, function: Function) -> int:
    node, name = source.node(function), encode(function.name)
    named = node.child_by_field_name("name") or node.child_by_field_name("declarator") or node
    found = source.raw.find(name, named.start_byte, node.end_byte)
    return found + len(name) if found >= 0 else named.end_byte
