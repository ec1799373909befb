"""Rewrites valid code that a grammar rejects or misreads into code that it understands.

Only the parser sees the result. A rewrite keeps every offset and line number, so the tree describes the real file.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from tree_sitter import Node, Parser, Tree

from driftctl.source.components import blank

_Edit = tuple[int, int, bytes]
"""A start, a stop and the text to put there, which is padded with spaces."""

_IN_JSX = (rb"(?<!&)(&)(?!&)|(?<=\w )(&&)(?= \w)", b"%")
_IMPORT_ATTRIBUTES = (rb"""(?<=['"]) +((?:with|assert) *\{[^{}]*\})""", b"")
_TYPESCRIPT = (
    (rb"\bexport +(type) +\*|\bimport +(defer) +\*|\b(accessor) +(?=[#\w])|[<,]\s*(in out|in|out) +(?=[A-Z])", b""),
    (rb"""(?<!await )\b(import\(\s*['"][^'"\n]*['"]\s*\))(?=\s*>|\.(?!then|catch)\w)""", b"T"),
    (rb"(?m)^[ \t]*(i)n(?:_\w*)?\??:", b"_"),  # A property such as `in_reply_to` is taken for the operator.
    (rb"\bfor *\( *(using) ", b"const"),
    _IMPORT_ATTRIBUTES,
)
_AFTER_ERRORS = {
    "javascript": (_IN_JSX, _IMPORT_ATTRIBUTES),
    "typescript": _TYPESCRIPT,
    "tsx": (_IN_JSX, *_TYPESCRIPT),
    "rust": ((rb"\b(unsafe) +extern\b[^{;(]*\{|\b(safe) +(?:fn|static)\b", b""),),
    "cpp": (
        # A macro that stands for members, such as `Q_OBJECT` or `GENERATED_BODY()`, becomes an empty declaration.
        (rb"(?m)^[ \t]*(Q_OBJECT|Q_GADGET|[A-Z][A-Z_]{3,}\(.*\))[ \t]*\r?\n(?!\s*(?:[{:;,]|[a-z_]\w*\())", b"int;"),
        (rb"(?m)^[ \t]*([A-Z\d_]+(?:API|EXPORT)) +(?=\w)", b"const"),
        (rb"(?<=[\w)])\s+([A-Z]+_[A-Z_]+\([^()]*\))\s*[;{=]", b""),  # An annotation, such as `GUARDED_BY(lock)`.
        (rb"(?m)\b(?:public|protected|private) +(slots|Q_SLOTS) *:|^[ \t]*((?:signals|Q_SIGNALS) *:)", b""),
    ),
}
"""For each language, patterns and the text for their one matching group. They apply only on lines near an error."""

_EXPORT_MACRO = re.compile(
    rb"(?:class|struct)[ \t]+((?:[A-Z][A-Z\d]*_[A-Z\d_]+|[A-Z]*(?:API|EXPORT|DLL))(?:\([^()\n]*\))?)[ \t]+"
    rb"(?!final\b)[\w:]+\s*(?:final\s*)?(?::(?!:)|\{)"
)
_CFG_MACRO = re.compile(rb"cfg_\w+(!)\s*\{")
_BRANCHING_MACRO = re.compile(rb"cfg_(?:if|select|match)!|\w+!\s*\{\s*\w+:\s*\{")
_RUST_BLOCK = b"extern"
"""The grammar allows any item in an `extern` block, which unlike a `mod` needs no name."""


def parse_with_workarounds(parser: Parser, language: str, raw: bytes, parse_first: Callable[[bytes], Tree]) -> Tree:
    if language == "cpp":  # `class GAME_API Door {` would be read as a function named `Door`.
        raw = _apply(raw, ((*it.span(1), b"") for it in _EXPORT_MACRO.finditer(raw)))
    tree = parse_first(raw)
    while language == "rust" and (opened := _apply(raw, _open_cfg_macros(raw, tree.root_node))) != raw:
        raw, tree = opened, parser.parse(opened)
    for pattern, text in _AFTER_ERRORS.get(language, ()) if tree.root_node.has_error else ():
        if (rewritten := _apply(raw, _near_errors(raw, tree.root_node, pattern, text))) != raw:
            attempt = parser.parse(rewritten)
            if _error_size(attempt.root_node) < _error_size(tree.root_node):
                raw, tree = rewritten, attempt
    return tree


def error_nodes(root: Node) -> Iterator[Node]:
    pending = [root] if root.has_error else []
    while pending:
        node = pending.pop()
        inner = [] if node.is_error else [child for child in node.children if child.has_error]
        pending += inner
        if not inner:
            yield node


def _error_size(root: Node) -> int:
    return sum(1 + it.end_byte - it.start_byte for it in error_nodes(root))


def _apply(raw: bytes, edits: Iterator[_Edit]) -> bytes:
    result = bytearray(raw)
    for start, stop, text in edits:
        result[start:stop] = text[: stop - start] + blank(raw[start + len(text) : stop])
    return bytes(result)


def _near_errors(raw: bytes, root: Node, pattern: bytes, text: bytes) -> Iterator[_Edit]:
    near = {row for it in error_nodes(root) for row in range(it.start_point[0] - 1, it.end_point[0] + 2)}
    row = counted = 0
    for found in re.finditer(pattern, raw) if near else ():
        start, stop = found.span(found.lastindex or 0)
        row, counted = row + raw.count(b"\n", counted, start), start
        if row in near:
            yield start, stop, text


def _open_cfg_macros(raw: bytes, root: Node) -> Iterator[_Edit]:
    """Turn each outermost `cfg_x! { items }` into a block, and so too each branch of a `cfg_if!`."""
    for found in _CFG_MACRO.finditer(raw):
        mark = root.descendant_for_byte_range(*found.span(1))
        if not mark or not (macro := mark.parent) or macro.type != "macro_invocation" or not _is_item(macro):
            continue
        body = macro.children[-1]
        headings = [(macro.start_byte, body.start_byte)]
        if _BRANCHING_MACRO.match(raw, found.start()):
            blocks = [it for it in body.children if raw.startswith(b"{", it.start_byte)]
            headings += [(before.end_byte, block.start_byte) for before, block in pairwise(blocks)]
        for start, stop in headings:
            yield start, stop, b""
            first = re.compile(rb"(?:\s|//.*)*").match(raw, start, stop)
            at = max(start, min(first.end() if first else start, stop - len(_RUST_BLOCK)))
            yield at, stop, _RUST_BLOCK


def _is_item(macro: Node) -> bool:
    """Return False for a macro inside a function, where it may hold statements."""
    parent = macro.parent.parent if macro.parent and macro.parent.type == "expression_statement" else macro.parent
    return bool(parent and parent.type in ("source_file", "declaration_list"))
