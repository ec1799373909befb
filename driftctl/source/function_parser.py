"""Finds the functions in a file with tree-sitter.

A query marks each `@function` with its `@name`, and its `@parameters`, `@body` and `@owner` where it has them. It marks
each `@container`, such as a class, with its `@name`. Where a grammar has no single node for these, `@prefix` marks what
goes before the name, `@parameters_end` the closing bracket, and `@declarator` a C declarator.
"""

import hashlib
import importlib
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import tree_sitter
from tree_sitter import Node, Tree

from driftctl.model.source import Code, Function, Outline
from driftctl.source.components import is_component, only_scripts
from driftctl.source.grammar_workarounds import error_nodes, parse_with_workarounds
from driftctl.source.incremental_parser import IncrementalParser, ParsedVersion
from driftctl.source.languages import Language
from driftctl.source.outline_reuse import OutlineEntry, Reuse, Span
from driftctl.system.paths import decode, encode
from driftctl.text.lexer import lex

_MAX_DEPTH = 200
"""Matching takes quadratic time in depth, and real definitions are never nested this deep."""
_WRAPPERS = frozenset(
    {"decorated_definition", "export_statement", "lexical_declaration", "variable_declaration", "expression_statement"}
    | {"template_declaration", "var_declaration", "linkage_specification"}
)
_ATTRIBUTE_TYPES = frozenset({"decorator", "attribute_item"})
_ELIXIR_ATTRIBUTE = re.compile(rb"@(?:doc|spec|impl|tag|deprecated)\b")
_SIGNATURES = frozenset({"function_signature", "method_signature", "export_statement"})
_TEST_MACRO = re.compile(r"(?:TYPED_)?TEST(?:_[FP])?")
_OPERATOR = re.compile(r"\b(operator)\b")
_TEMPLATE_ARGUMENTS = re.compile(r"<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>")
_OWNER_NOISE = re.compile(r"\.prototype\b|^(?:module\.)?exports\b\.?|^this\b\.?|<.*>|\[.*\]|[*&\s]+")
_TREES = IncrementalParser()

_Captures = dict[tuple[int, int], dict[str, Node]]
"""The captures of each definition, by its start and its negated end, so that outer ones sort first."""


class Definition(NamedTuple):
    """A function or a container."""

    parts: Mapping[str, Node]
    name: str
    container: str
    nested: bool

    @property
    def node(self) -> Node:
        return self.parts.get("function") or self.parts["container"]

    @property
    def qualified(self) -> str:
        return f"{self.container}.{self.name}" if self.container else self.name


@cache
def _parser_and_query(language: Language) -> tuple[tree_sitter.Parser, tree_sitter.Query]:
    module, _, function = language.grammar.partition(".")
    grammar = tree_sitter.Language(getattr(importlib.import_module(f"tree_sitter_{module}"), function)())
    folder = Path(__file__).with_name("queries")
    query = "".join((folder / f"{name}.scm").read_text() for name in (language.queries or language.name).split())
    return tree_sitter.Parser(grammar), tree_sitter.Query(grammar, query)


def parse_tree(path: str, raw: bytes, language: Language) -> Node:
    return _parse(path, raw, language, for_outline=False).tree.root_node


def _parse(path: str, raw: bytes, language: Language, *, for_outline: bool) -> ParsedVersion:
    """A tree of rewritten code is given as a version of its own, because the next cannot reuse its outline."""
    parser, versions = _parser_and_query(language)[0], []

    def parse_first(code: bytes) -> Tree:
        versions.append(_TREES.parse(parser, path, code, for_outline=for_outline))
        return versions[0].tree

    code = only_scripts(path, raw) if is_component(path) else raw
    tree = parse_with_workarounds(parser, language.name, code, parse_first)
    return versions[0] if versions[0].tree is tree and versions[0].raw == raw else ParsedVersion(raw, tree)


def load_grammar(language: Language) -> None:
    """Do ahead of time what makes the first parse of a language slow."""
    _parser_and_query(language)


def parse_outline(path: str, raw: bytes, language: Language) -> Outline:
    version = _parse(path, raw, language, for_outline=True)
    root = version.tree.root_node
    if version.entries is None:
        version.entries, version.reuse = _read_entries(path, raw, language, root, version.reuse), None
    scopes = zip(version.entries, _scopes(version.entries), strict=True)
    functions = tuple(_placed(it.function, it, *scope) for it, scope in scopes if it.function)
    return Outline(functions, tuple(range(it.start_point[0], it.end_point[0] + 1) for it in error_nodes(root)))


def find_definitions(root: Node, raw: bytes, language: Language) -> list[Definition]:
    """Return the functions and containers in order of their start."""
    matches = sorted(_query(root, language).items(), key=itemgetter(0))
    entries = [_entry(key, parts, raw) for key, parts in matches]
    rows = zip(matches, entries, _scopes(entries), strict=True)
    return [Definition(parts, entry.name, *scope) for (_, parts), entry, scope in rows]


def _read_entries(path: str, raw: bytes, language: Language, root: Node, reuse: Reuse | None) -> list[OutlineEntry]:
    entries = {(it.start, -it.stop): it for it in reuse.kept} if reuse else {}
    for key, parts in (_query_spans(root, language, reuse.to_query) if reuse else _query(root, language)).items():
        if key not in entries:
            entry = entries[key] = _entry(key, parts, raw)
            if entry.is_function and entry.name:
                entries[key] = entry._replace(function=_build_function(path, raw, language, parts, entry.name))
    return [entries[key] for key in sorted(entries)]


def _query(root: Node, language: Language, span: Span | None = None) -> _Captures:
    cursor = tree_sitter.QueryCursor(_parser_and_query(language)[1])
    cursor.set_max_start_depth(_MAX_DEPTH)
    if span:
        cursor.set_byte_range(*span)
    matches: _Captures = {}
    for _, captures in cursor.matches(root):
        parts = {name: nodes[0] for name, nodes in captures.items()}
        node = parts.get("function") or parts["container"]
        if "function" in parts or (node.start_byte, -node.end_byte) not in matches:
            matches[node.start_byte, -node.end_byte] = parts
    return matches


def _query_spans(root: Node, language: Language, spans: Sequence[Span]) -> _Captures:
    """A span is widened until it holds its functions whole, or else a match might lack an optional part."""
    matches: _Captures = {}
    for span in spans:
        while True:
            found = _query(root, language, span)
            covered = [span, *((start, -negated) for (start, negated), it in found.items() if "function" in it)]
            if span == (span := (min(it[0] for it in covered), max(it[1] for it in covered))):
                break
        matches |= found
    return matches


def _entry(key: tuple[int, int], parts: dict[str, Node], raw: bytes) -> OutlineEntry:
    owner, name = _c_owner_and_name(parts, raw) if "declarator" in parts else _owner_and_name(parts, raw)
    return OutlineEntry(key[0], -key[1], owner, name, "function" in parts, None)


def _scopes(entries: Iterable[OutlineEntry]) -> Iterator[tuple[str, bool]]:
    """Yield the container of each entry, and whether it is inside a function."""
    enclosing: list[tuple[float, str, bool]] = [(math.inf, "", False)]
    for entry in entries:
        while enclosing[-1][0] <= entry.start:
            enclosing.pop()
        _, outer, nested = enclosing[-1]
        container = _dotted(outer, entry.owner)
        yield container, nested
        enclosing.append((entry.stop, _dotted(container, entry.name), nested or entry.is_function))


def _dotted(outer: str, inner: str) -> str:
    return f"{outer}.{inner}" if outer and inner else outer or inner


def _placed(read: Function, entry: OutlineEntry, container: str, nested: bool) -> Function:
    """Return a new object, since the functions of two versions must not compare as equal."""
    lines, offset = entry.lines_moved, entry.bytes_moved
    place = (read.start_line + lines, read.end_line + lines, read.start_byte + offset, read.end_byte + offset)
    code = (read.header, read.parameters, read.body, read.digest)
    return Function(read.path, read.name, container, *place, *code, nested, read.broken)


def _text(node: Node | None, raw: bytes) -> str:
    return decode(raw[node.start_byte : node.end_byte]) if node else ""


def _owner_and_name(parts: Mapping[str, Node], raw: bytes) -> tuple[str, str]:
    name = _text(parts.get("name") or parts["function"].child_by_field_name("name"), raw)
    if "prefix" in parts:
        name = _text(parts["prefix"], raw) + (" " if name[:1].isalpha() and parts["prefix"].type != "~" else "") + name
    elif name.startswith(("'", '"', "`")):
        name = name[1:-1]
    elif "container" in parts:
        name = _OWNER_NOISE.sub("", name).replace("::", ".")
    return _OWNER_NOISE.sub("", _text(parts["owner"], raw)) if "owner" in parts else "", name


def _c_owner_and_name(parts: dict[str, Node], raw: bytes) -> tuple[str, str]:
    """Read a C or C++ declarator. Also add its innermost parameter list, the function's own, to `parts`."""
    node: Node | None = parts["declarator"]
    spelling = ""
    while node:
        if parameters := node.child_by_field_name("parameters"):
            parts["parameters"] = parameters
            named = node.child_by_field_name("declarator")
            spelling = _text(named, raw) or decode(raw[parts["declarator"].start_byte : parameters.start_byte])
        node = node.child_by_field_name("declarator") or next(reversed(node.named_children), None)
    if _TEST_MACRO.fullmatch(spelling) and len(words := parts["parameters"].named_children) == 2:
        return _text(words[0], raw), _text(words[1], raw)
    scope, keyword, symbol = [*_OPERATOR.split(" ".join(spelling.split()), maxsplit=1), "", ""][:3]
    owner, _, name = _TEMPLATE_ARGUMENTS.sub("", scope).rpartition("::")
    return _OWNER_NOISE.sub("", owner).replace("::", "."), name.strip("*& ") + keyword + symbol


def _build_function(path: str, raw: bytes, language: Language, parts: Mapping[str, Node], name: str) -> Function:
    """The result has no scope yet, because that can change while the function does not."""
    node = with_wrappers(parts["function"])
    first = first_attribute(node)
    body = parts.get("body")
    last = last_code_node(node) if language.indented or (body and body.type == "indented_block") else node
    parameters = parts.get("parameters") or (body and body.parent and body.parent.child_by_field_name("parameters"))
    signature = raw[parameters.start_byte : parts.get("parameters_end", parameters).end_byte] if parameters else b""
    body_start = body.start_byte if body else last.end_byte
    indent = b" " * body.start_point[1] if body and language.indented else b""
    tokens, digest = _tokens_and_digest(indent + raw[body_start : body.end_byte] if body else b"", language)
    return Function(
        path=path,
        name=name,
        container="",
        start_line=first.start_point[0] + 1,
        end_line=last.end_point[0] + (last.end_point[1] > 0),
        start_byte=first.start_byte,
        end_byte=last.end_byte,
        header=_tokens_and_digest(raw[first.start_byte : body_start], language)[0],
        parameters=_tokens_and_digest(signature, language)[0],
        body=tokens,
        digest=digest,
        nested=False,
        broken=node.has_error,
    )


def is_attribute(node: Node) -> bool:
    kind = node.type
    return kind in _ATTRIBUTE_TYPES or (kind == "unary_operator" and bool(_ELIXIR_ATTRIBUTE.match(node.text or b"")))


def first_attribute(node: Node) -> Node:
    """Return the first decorator, attribute or overload signature before a definition, or else the definition."""
    first = current = node
    while previous := current.prev_named_sibling:
        if is_attribute(previous) or (previous.type in _SIGNATURES and _is_signature(previous, node)):
            first = previous
        elif not previous.is_extra:
            break
        current = previous
    return first


def _is_signature(node: Node, definition: Node) -> bool:
    signature, function = (it.child_by_field_name("declaration") or it for it in (node, definition))
    if not signature.type.endswith("_signature"):
        return False
    theirs, ours = (it.child_by_field_name("name") for it in (signature, function))
    return bool(theirs and ours and theirs.text == ours.text)


def with_wrappers(node: Node) -> Node:
    """Return the node that includes a function's decorators, its `export`, and a `const` that declares only it."""
    while (parent := node.parent) and parent.type in _WRAPPERS:
        if sum(child.type == node.type for child in parent.named_children) > 1:
            break
        node = parent
    if parent and parent.type == "argument_list" and node.type.endswith("method"):  # Ruby's `private def`
        return parent.parent or node
    return node


def last_code_node(node: Node) -> Node:
    """Return the node where the code ends. The grammar includes trailing comments in an indented block."""
    while children := [child for child in node.children if not child.is_extra]:
        if node.children[-1].child_count == 0 and not node.children[-1].is_extra:
            break
        node = children[-1]
    return node


@lru_cache(maxsize=1 << 13)
def _tokens_and_digest(raw: bytes, language: Language) -> tuple[tuple[str, ...], str]:
    """Tokenize and hash some code. This is cached, because most functions in a changed file are unchanged."""
    text = decode(raw)
    code = lex(text, language.syntax)
    structure = _block_levels(text.split("\n"), code) if language.indented else []
    return tuple(code.tokens), hashlib.blake2b(encode(repr((code.tokens, structure))), digest_size=10).hexdigest()


def _block_levels(lines: Sequence[str], code: Code) -> list[tuple[int, int]]:
    """Return the index of each token at which the indentation depth changes, with the new depth."""
    levels: list[tuple[int, int]] = []
    widths: list[int] = []
    brackets, continued = 0, False
    for number, line in enumerate(lines):
        if not (shape := code.shape_of(number)):
            continue
        if brackets <= 0 and not continued:
            width = len(line) - len(line.lstrip())
            widths = [*(outer for outer in widths if outer < width), width]
            if not levels or levels[-1][1] != len(widths):
                levels.append((code.starts[number], len(widths)))
        brackets += sum(map(shape.count, "([{")) - sum(map(shape.count, ")]}"))
        continued = line.rstrip().endswith("\\") or "\n" in code.tokens[code.starts[number + 1] - 1]
    return levels
