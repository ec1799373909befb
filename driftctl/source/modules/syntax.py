"""What a module defines and refers to: the part that all languages share.

Nodes are found by searching the text and asking the tree what is there. That is much faster than walking the tree, or
than compiling a query in a process that lives for one snapshot.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from string import ascii_letters, digits
from typing import NamedTuple

from tree_sitter import Node

from driftctl.model.imports import Reference
from driftctl.system.paths import decode, encode

_WORD_BYTES = frozenset(f"{ascii_letters}{digits}_$".encode())


class Binding(NamedTuple):
    scope: Node
    module: str | None = None
    """The module that the name stands for, if an import binds it."""


class ModuleSyntax(ABC):
    def __init__(self, path: str, raw: bytes, root: Node) -> None:
        self.path, self.raw, self.root = path, raw, root
        self.declared: set[str] = set()
        """The names of the module's top level."""
        self.exported: set[str] = set()
        self.wildcards: list[str] = []
        """The modules whose names it takes over."""
        self._uses: dict[str, list[Reference]] = {}
        self._read_top_level()

    @abstractmethod
    def _read_top_level(self) -> None: ...

    @abstractmethod
    def _find_imports(self) -> Iterator[Reference]: ...

    @abstractmethod
    def _find_uses(self, name: str) -> Iterator[Reference]: ...

    def uses(self, name: str) -> Sequence[Reference]:
        """Return the uses of a name as a member of an imported module, and those that nothing in the file binds."""
        if name not in self._uses:
            self._uses[name] = list(self._find_uses(name))
        return self._uses[name]

    @cached_property
    def is_dynamic(self) -> bool:
        """Whether it may have names that only exist when it runs."""
        return False

    @cached_property
    def imports(self) -> Sequence[Reference]:
        return list(self._find_imports())

    def passes_to_wildcard(self, name: str) -> bool:
        return True

    def may_compute(self, name: str) -> bool:
        """Whether an importer may get the name although it is not exported."""
        return self.is_dynamic

    def may_hide(self, name: str) -> bool:
        """Whether a syntax error may hide a definition of the name."""
        return self.root.has_error and has_word(self.raw, name)

    def occurrences(self, word: str) -> Iterator[Node]:
        """Yield the nodes whose whole text is the word."""
        for span in _word_spans(self.raw, encode(word)):
            node = self.root.descendant_for_byte_range(*span)
            if node and (node.start_byte, node.end_byte) == span:
                yield node


def has_word(raw: bytes, word: str) -> bool:
    return (literal := encode(word)) in raw and any(_word_spans(raw, literal))


def _word_spans(raw: bytes, word: bytes) -> Iterator[tuple[int, int]]:
    """Compiling a pattern for each word would take longer than the search."""
    start = -1
    while (start := raw.find(word, start + 1)) >= 0:
        stop = start + len(word)
        if _WORD_BYTES.isdisjoint(raw[max(0, start - 1) : start] + raw[stop : stop + 1]):
            yield start, stop


def text_of(node: Node | None) -> str:
    return decode(node.text or b"") if node else ""


def field_text(node: Node, field: str) -> str:
    return text_of(node.child_by_field_name(field))


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield (node := parent)


def enclosing(node: Node, types: Collection[str]) -> Node | None:
    return next((it for it in ancestors(node) if it.type in types), None)


def position(node: Node) -> str:
    """Return the type of the node's parent and the node's field in it, such as `assignment.left`."""
    if not (parent := node.parent):
        return ""
    return f"{parent.type}.{parent.field_name_for_child(parent.children.index(node)) or ''}"


def contains(outer: Node | None, node: Node) -> bool:
    return bool(outer and outer.start_byte <= node.start_byte and node.end_byte <= outer.end_byte)


def bound_module(visible: Sequence[Binding]) -> str | None:
    """Return the module that a name stands for, if its innermost bindings agree on one."""
    innermost = min((it.scope.end_byte - it.scope.start_byte for it in visible), default=0)
    modules = {it.module for it in visible if it.scope.end_byte - it.scope.start_byte == innermost}
    return modules.pop() if len(modules) == 1 else None


def verb_for(node: Node) -> str:
    return "call" if position(node) in ("call.function", "call_expression.function") else "use"
