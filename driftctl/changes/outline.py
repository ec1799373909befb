"""The functions in a file, by tree-sitter.

A query marks each `@function` with its `@name`, and its `@parameters`, `@body` and `@owner` where it has them. It marks
each `@container`, such as a class, with its `@name`.
"""

import hashlib
import importlib
import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

import tree_sitter
from tree_sitter import Node

from driftctl.changes.languages import Language
from driftctl.model.paths import decode, encode
from driftctl.model.source import Code, Function, Outline
from driftctl.text.lexer import lex

_DEEPEST = 200
"""Matching takes quadratic time in depth, and no one nests a definition this deep."""
_WRAPPERS = frozenset(
    {"decorated_definition", "export_statement", "lexical_declaration", "variable_declaration", "expression_statement"}
    | {"template_declaration", "var_declaration"}
)
_ATTRIBUTES = frozenset({"decorator", "attribute_item"})
_OWNER_NOISE = re.compile(r"\.prototype\b|^(?:module\.)?exports\b\.?|^this\b\.?|<.*>|\[.*\]|[*&\s]+")


@cache
def _machinery(language: Language) -> tuple[tree_sitter.Parser, tree_sitter.Query]:
    module, _, function = language.grammar.partition(".")
    grammar = tree_sitter.Language(getattr(importlib.import_module(f"tree_sitter_{module}"), function)())
    folder = Path(__file__).with_name("queries")
    query = "".join((folder / f"{name}.scm").read_text() for name in (language.queries or language.name).split())
    return tree_sitter.Parser(grammar), tree_sitter.Query(grammar, query)


def outline(path: str, raw: bytes, language: Language) -> Outline:
    parser, query = _machinery(language)
    root = parser.parse(raw).root_node
    cursor = tree_sitter.QueryCursor(query)
    cursor.set_max_start_depth(_DEEPEST)
    definitions: dict[tuple[int, int], dict[str, Node]] = {}
    for _, captures in cursor.matches(root):
        parts = {name: nodes[0] for name, nodes in captures.items()}
        node = parts.get("function") or parts["container"]
        if "function" in parts or (node.start_byte, -node.end_byte) not in definitions:
            definitions[node.start_byte, -node.end_byte] = parts
    functions = []
    around: list[tuple[int, str, bool]] = []
    for (start, negated_end), parts in sorted(definitions.items(), key=lambda item: item[0]):
        while around and around[-1][0] <= start:
            around.pop()
        _, outer, nested = around[-1] if around else (0, "", False)
        owner, name = _names(parts, raw)
        container = ".".join(filter(None, (outer, owner)))
        if name and "function" in parts:
            functions.append(_function(path, raw, language, parts, name, container, nested))
        around.append((-negated_end, ".".join(filter(None, (container, name))), nested or "function" in parts))
    return Outline(tuple(functions), _count_errors(root))


def _names(parts: dict[str, Node], raw: bytes) -> tuple[str, str]:
    """The owner and the name."""

    def text(node: Node | None) -> str:
        return decode(raw[node.start_byte : node.end_byte]) if node else ""

    if node := parts.get("declarator"):
        while node and node.type not in ("function_declarator", "operator_cast"):
            node = node.child_by_field_name("declarator") or next(reversed(node.named_children), None)
        if node and (parameters := node.child_by_field_name("parameters")):
            parts["parameters"] = parameters
        written = text(node.child_by_field_name("declarator")) if node and "parameters" in parts else text(node)
        owner, _, name = " ".join(written.split()).rpartition("::")
        return _OWNER_NOISE.sub("", owner).replace("::", "."), name
    name = text(parts["name"])
    if name.startswith(("'", '"', "`")):
        name = name[1:-1]
    elif "container" in parts:
        name = _OWNER_NOISE.sub("", name).replace("::", ".")
    return _OWNER_NOISE.sub("", text(parts.get("owner"))), name


def _function(
    path: str, raw: bytes, language: Language, parts: Mapping[str, Node], name: str, container: str, nested: bool
) -> Function:
    node = _with_wrappers(parts["function"])
    first = node
    while (previous := first.prev_named_sibling) and previous.type in _ATTRIBUTES:
        first = previous
    last = _last_code(node) if language.indented else node
    body = parts.get("body")
    parameters = parts.get("parameters") or _parameters_beside(body)
    split = body.start_byte if body else last.end_byte
    lead = b" " * body.start_point[1] if body and language.indented else b""
    tokens, digest = _digested(lead + raw[split : body.end_byte] if body else b"", language)
    return Function(
        path=path,
        name=name,
        container=container,
        start_line=first.start_point[0] + 1,
        end_line=last.end_point[0] + (last.end_point[1] > 0),
        start_byte=first.start_byte,
        end_byte=last.end_byte,
        header=_digested(raw[first.start_byte : split], language)[0],
        parameters=_digested(raw[parameters.start_byte : parameters.end_byte], language)[0] if parameters else (),
        body=tokens,
        digest=digest,
        nested=nested,
        broken=node.has_error,
    )


def _parameters_beside(body: Node | None) -> Node | None:
    return body.parent.child_by_field_name("parameters") if body and body.parent else None


def _with_wrappers(node: Node) -> Node:
    """With its decorators, its `export`, and the `const` that declares it alone."""
    while (parent := node.parent) and parent.type in _WRAPPERS:
        if sum(child.type == node.type for child in parent.named_children) > 1:
            break
        node = parent
    return node


def _last_code(node: Node) -> Node:
    """Without the comments that follow an indented block, which the grammar counts into it."""
    while children := [child for child in node.children if not child.is_extra]:
        if node.children[-1].child_count == 0 and not node.children[-1].is_extra:
            break
        node = children[-1]
    return node


@lru_cache(maxsize=1 << 13)
def _digested(raw: bytes, language: Language) -> tuple[tuple[str, ...], str]:
    """Cached, because most functions of a changed file are as they were."""
    text = decode(raw)
    code = lex(text, language.syntax)
    structure = _block_levels(text.split("\n"), code) if language.indented else []
    return tuple(code.tokens), hashlib.blake2b(encode(repr((code.tokens, structure))), digest_size=10).hexdigest()


def _block_levels(lines: Sequence[str], code: Code) -> list[tuple[int, int]]:
    """The tokens at which the depth of indentation changes, with the new depth."""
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


def _count_errors(root: Node) -> int:
    count, pending = 0, [root] if root.has_error else []
    while pending:
        node = pending.pop()
        inner = [] if node.is_error else [child for child in node.children if child.has_error]
        count += not inner
        pending += inner
    return count
