"""A file's syntax tree as lists of members, such as statements or methods, and checks that an edit still parses."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node

from driftctl.model.source import Function
from driftctl.source import function_parser
from driftctl.source.components import Script, find_scripts, is_component
from driftctl.source.editing.whitespace import ends_line, indent_at, line_start, line_stop, starts_line
from driftctl.source.function_parser import Definition, first_attribute, is_attribute, last_code_node, with_wrappers
from driftctl.source.source_cache import FileVersion
from driftctl.system.paths import decode
from driftctl.text.lexer import lex


def parses_worse(after: FileVersion, before: FileVersion) -> bool:
    return after.outline.errors > before.outline.errors or (is_broken(after) and not is_broken(before))


@lru_cache(maxsize=4)
def is_broken(version: FileVersion) -> bool:
    """Check for syntax errors. Python also goes through `ast`: the grammar accepts bad indents and empty blocks."""
    return bool(version.outline.errors) or is_invalid_python(version)


def is_invalid_python(version: FileVersion) -> bool:
    if version.language != "python":
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(version.raw.decode(errors="replace"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True
    return False


_MEMBER_LIST = re.compile(
    r"\w*block|\w*body(?:_statement|_declarations)?|\w*declaration_list|\w*statements|statement_list|var_spec_list"
    r"|compound_statement|object|table_constructor|preproc_(?:if|el)\w*|(?:if|else)_(?:statement|clause)|do_group|then"
    r"|file_scoped_namespace_declaration"
)
_FILE_DIRECTIVE = re.compile(rb"#!|#.*coding[:=]|# frozen_string_literal|//go:build|//!")
_SEPARATOR = re.compile(rb"[ \t]*[,;]")


@dataclass(frozen=True)
class Extent:
    """A member's offsets, in order: the comment above, the code, its comma or semicolon, and the trailing comment."""

    start: int
    code_start: int
    code_stop: int
    separator_stop: int
    stop: int


class SyntaxTree:
    def __init__(self, version: FileVersion) -> None:
        assert version.grammar
        self.version = version
        self.raw = version.raw
        self.root = function_parser.parse_tree(version.path, version.raw, version.grammar)
        self.definitions = function_parser.find_definitions(self.root, version.raw, version.grammar)
        self.scripts = find_scripts(version.path, version.raw) if is_component(version.path) else []
        self._by_node = {it.node: it for it in self.definitions}
        named = [it.node for it in self.definitions if it.name and "function" in it.parts]
        self._nodes = dict(zip(version.outline.functions, named, strict=True))

    def node(self, function: Function) -> Node:
        return self._nodes[function]

    def script_at(self, offset: int) -> Script | None:
        return next((it for it in self.scripts if offset in it.span), None)

    def member(self, node: Node) -> Node:
        """Return the statement, method or entry that a node is part of."""
        while (parent := node.parent) and parent != self.root and not _MEMBER_LIST.fullmatch(parent.type):
            node = parent
        return node

    def members(self, body: Node) -> list[Node]:
        heads = [body.child_by_field_name(it) for it in ("name", "condition")]
        return [it for it in body.named_children if not (_is_comment(it) or is_attribute(it) or it in heads)]

    def owner(self, node: Node) -> Definition | None:
        """Return the innermost definition around a node."""
        return next((self._by_node[it] for it in ancestors(node.parent) if it in self._by_node), None)

    def tokens(self, start: int, stop: int) -> str:
        """Return the tokens of a range, with spaces between them."""
        assert self.version.grammar
        return " ".join(lex(decode(self.raw[start:stop]), self.version.grammar.syntax).tokens)

    def heading(self, node: Node) -> str:
        """Return a node's tokens from its attributes up to its body, or else to the end of its first line."""
        body = self._by_node[node].parts.get("body") if node in self._by_node else None
        body = body or node.child_by_field_name("body") or node.child_by_field_name("consequence")
        stop = body.start_byte if body else min(node.end_byte, line_stop(self.raw, node.start_byte))
        tokens = self.tokens(first_attribute(with_wrappers(node)).start_byte, stop)
        return tokens if body else tokens.partition("{")[0]

    def function_extent(self, function: Function) -> Extent:
        return self.extent(with_wrappers(self.node(function)))

    def extent(self, node: Node) -> Extent:
        raw, code_start = self.raw, first_attribute(node).start_byte
        code_stop = code_start + len(raw[code_start : last_code_node(node).end_byte].rstrip())
        separator = _SEPARATOR.match(raw, code_stop)
        stop = separator_stop = separator.end() if separator else code_stop
        rest = raw[stop : line_stop(raw, stop)]
        if rest.strip() and (comment := self._comment_at(stop + len(rest) - len(rest.lstrip()))):
            stop = comment[1] if ends_line(raw, comment[1]) else stop
        depth = len(indent_at(raw, code_start))
        while ends_line(raw, stop) and len(inner := indent_at(raw, below := line_stop(raw, stop))) > depth:
            if below == len(raw) or not (comment := self._comment_at(below + len(inner))):
                break
            stop = comment[1]
        return Extent(self.comment_start(code_start), code_start, code_stop, separator_stop, stop)

    def comment_start(self, start: int) -> int:
        """Return the start of the comments directly above `start`, with no blank line between."""
        raw, depth = self.raw, len(indent_at(self.raw, start))
        while starts_line(raw, start) and (stop := line_start(raw, start)):
            above = line_start(raw, stop - 1)
            if not (line := raw[above:stop].rstrip()) or not (comment := self._comment_at(above + len(line) - 1)):
                break
            is_inner = len(indent_at(raw, comment[0])) > depth
            if is_inner or not starts_line(raw, comment[0]) or _FILE_DIRECTIVE.match(raw, comment[0]):
                break
            start = comment[0]
        return start

    def is_in_string(self, offset: int) -> bool:
        """Return whether a line starts inside a string other than a docstring, so that its indentation is data."""
        for node in ancestors(self.root.descendant_for_byte_range(offset, offset + 1)):
            if node.start_byte < offset and re.search("string|heredoc|nowdoc|text_block", node.type):
                string = node.parent if node.type in ("string_content", "string_end") and node.parent else node
                is_statement = bool(string.parent and string.parent.type in ("expression_statement", "block"))
                return node.type != "concatenated_string" and not (self.version.language == "python" and is_statement)
            if _MEMBER_LIST.fullmatch(node.type):
                break
        return False

    def _comment_at(self, offset: int) -> tuple[int, int] | None:
        comments = [it for it in ancestors(self.root.descendant_for_byte_range(offset, offset + 1)) if _is_comment(it)]
        if not comments:
            return None
        start = comments[-1].start_byte
        return start, start + len(self.raw[start : comments[-1].end_byte].rstrip(b"\r\n"))


def ancestors(node: Node | None) -> Iterator[Node]:
    """Yield the node and then its ancestors."""
    while node:
        yield node
        node = node.parent


def contains(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def excerpt(version: FileVersion, function: Function) -> slice:
    """Locate a function with its comments, as whole lines unless it shares them with other code."""
    raw, extent = version.raw, SyntaxTree(version).function_extent(function)
    start = line_start(raw, extent.start) if starts_line(raw, extent.start) else extent.start
    return slice(start, line_stop(raw, extent.stop) if ends_line(raw, extent.stop) else extent.code_stop)


def _is_comment(node: Node) -> bool:
    return node.type.endswith("comment")
