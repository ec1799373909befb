"""Inserts a removed function back among its old neighbors."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tree_sitter import Node

from driftctl.model.source import Function
from driftctl.source.components import Script, is_component
from driftctl.source.editing import whitespace
from driftctl.source.editing.identity import scope_identity
from driftctl.source.editing.snippet import Snippet
from driftctl.source.editing.syntax_members import SyntaxTree, ancestors, contains
from driftctl.source.editing.whitespace import ends_line, indent_at, line_start, line_stop, starts_line
from driftctl.source.function_parser import Definition, with_wrappers
from driftctl.system.errors import DriftError

_COMMA_SEPARATED = frozenset({"object", "table_constructor"})
_WRAPPER_TYPES = frozenset({"decorated_definition", "export_statement", "template_declaration"})
_PLACEHOLDERS = (b"pass", b"...")
_HEADER_TYPES = ("import", "include", "use_", "using", "package", "php_tag")


class FunctionInserter:
    """`successors` maps old functions to their current versions."""

    def __init__(self, old: SyntaxTree, current: SyntaxTree, successors: Mapping[Function, Function]) -> None:
        self._old, self._current, self._raw = old, current, current.raw
        self._successors = successors
        self.rebuilt: list[str] = []
        """The containers that had to be recreated."""

    def insert(self, function: Function) -> bytes:
        old = self._old
        node = with_wrappers(old.node(function))
        member = old.member(node)
        snippet = Snippet.of(old, old.extent(member), semicolon=True)
        if node.type == "variable_declarator" and node.parent:  # It shares a `const` with others.
            first, *_, last = old.members(node.parent)
            spans = (member.start_byte, first.start_byte), node.byte_range, (last.end_byte, member.end_byte)
            snippet = replace(snippet, spans=spans)
        while (body := member.parent) and not (target := self._current_body(body)):
            owner = old.owner(body)
            outer = old.member(body.parent if body.parent and body.parent != old.root else body)
            if owner and contains(outer, owner.node):
                if same_named := self._same_named(owner):
                    return self._insert_into_empty(same_named.node, snippet)
                if "function" in owner.parts:
                    raise DriftError(f"It was inside {owner.qualified}, which is gone. Restore that function instead.")
                self.rebuilt.append(owner.qualified)
            snippet, member = self._wrap_in_parent(snippet, member, body, outer), outer
        assert body and target
        return self._insert_among(target, member, body, snippet)

    def _current_body(self, body: Node) -> Node | None:
        """Return the current list of members that corresponds to an old one."""
        old, current = self._old, self._current
        if body == old.root:
            return current.root
        owner = old.owner(body)
        targets = [
            target
            for function, successor in self._successors.items()
            if old.member(old.node(function)).parent == body
            and (target := current.member(current.node(successor)).parent)
            and target.type == body.type
            and _name(new_owner := current.owner(target)).count(".") == _name(owner).count(".")
            and bool(new_owner) == bool(owner)
        ]
        if same := [it for it in targets if _name(current.owner(it)) == _name(owner)]:
            return max(same, key=same.count)
        similar = [it for it in self._similar_bodies(body) if self._is_same_scope(body, it)]
        if same := [it for it in similar if _heading(current, it) == _heading(old, body)]:
            return self._likeliest(body, same)
        # A class may have gained a base, but `impl A for B` is not `impl B`, and two `if` blocks differ.
        is_own_body = owner and contains(old.member(body.parent or body), owner.node) and owner.node.type != "impl_item"
        if similar and is_own_body:
            return similar[0]
        known = {it.qualified for it in old.definitions}
        renamed = [it for it in targets if _name(current.owner(it)) not in known]
        return max(renamed, key=renamed.count) if renamed and owner and not self._same_named(owner) else None

    def _likeliest(self, body: Node, equals: list[Node]) -> Node:
        """Choose among blocks with the same heading: by the members that they share, and then by their size."""
        olds = self._old.members(body)
        keys = {key for it in olds for key in _member_keys(self._old, it)}

        def likeness(block: Node) -> tuple[int, int]:
            members = self._current.members(block)
            shared = sum(not keys.isdisjoint(_member_keys(self._current, it)) for it in members)
            return shared, shared - len(members)

        return max(equals, key=likeness)

    def _similar_bodies(self, body: Node) -> Iterator[Node]:
        """Return the current nodes that have the same owner and the same types of ancestors."""
        kinds = [it.type for it in ancestors(body) if it.type not in _WRAPPER_TYPES][-2::-1]
        level = [self._current.root]
        for kind in kinds:
            children = [child for node in level for child in node.named_children]
            for child in children:
                children += child.named_children if child.type in _WRAPPER_TYPES else []
            level = [child for child in children if child.type == kind]
        return (it for it in level if _name(self._current.owner(it)) == _name(self._old.owner(body)))

    def _is_same_scope(self, old: Node, current: Node) -> bool:
        return scope_identity(self._old, old).clashes(scope_identity(self._current, current))

    def _same_named(self, owner: Definition) -> Definition | None:
        found = (it for it in self._current.definitions if it.qualified == owner.qualified)
        found = (it for it in found if self._is_same_scope(owner.node, it.node))
        return None if owner.node.type == "impl_item" else next(found, None)

    def _wrap_in_parent(self, snippet: Snippet, member: Node, body: Node, outer: Node) -> Snippet:
        """Return the statement around a member, with its other members left out."""
        old = self._old
        members, whole = old.members(body), old.extent(outer)
        head = (whole.start, old.extent(members[0]).start)
        foot = (min(old.extent(members[-1]).stop, whole.code_stop), whole.code_stop)
        is_branch = outer.type == "foreign_mod_item" and not _heading(old, body)[-1].endswith(b"!")  # Of a `cfg_if!`
        if (
            outer == member
            or is_branch
            or any(
                start <= it.start_byte < stop for it in old.version.outline.functions for start, stop in (head, foot)
            )
        ):
            raise DriftError("The block that contained it is gone. Copy it in from `driftctl show`.")
        labels = [it for it in members if it.type == "access_specifier" and it.start_byte < member.start_byte]
        if labels:
            label = (labels[-1].start_byte, old.extent(members[members.index(labels[-1]) + 1]).start)
            snippet = replace(snippet, spans=(label, *snippet.spans))
        semicolon = (whole.code_stop, whole.separator_stop if old.raw[whole.separator_stop - 1] == ord(";") else 0)
        return Snippet(old, (head, *snippet.spans, snippet.trailing_comment, foot, semicolon), (0, 0))

    def _insert_among(self, target: Node, member: Node, body: Node, snippet: Snippet) -> bytes:
        current, raw = self._current, self._raw
        members = current.members(target)
        if target == current.root and (script := self._script_for(member)):
            members = [it for it in members if it.start_byte in script.span]
            if not members:
                return self._insert_into_script(script, member, snippet)
        if not members and target != current.root:
            return self._insert_into_empty(target, snippet)
        if target != current.root and members[-1].text in _PLACEHOLDERS and all(map(_is_placeholder, members)):
            return self._replace_placeholder(members[-1], target, snippet)
        position = self._position(member, body, members)
        above = current.extent(members[position - 1]) if position else None
        below = current.extent(members[position]) if position < len(members) else None
        near = above or below
        if position and members[position - 1].type == "access_specifier":
            label = members[position - 1]
            colon = raw.index(b":", label.end_byte) + 1
            above = replace(current.extent(label), code_stop=colon, separator_stop=colon, stop=colon)
            sibling = below if below and members[position].type != "access_specifier" else None
            indent = indent_at(raw, sibling.start) if sibling else indent_at(self._old.raw, member.start_byte)
        else:
            indent = indent_at(raw, near.code_start) if near else b""
        needs_comma = bool(target.type in _COMMA_SEPARATED and above and above.code_stop == above.separator_stop)
        own = self._old.extent(member)
        has_comma = bool(below) or (own.code_stop != own.separator_stop and not needs_comma)
        comma = b"," if target.type in _COMMA_SEPARATED and has_comma else b""
        if above and not ends_line(raw, above.stop):
            text = b"," * needs_comma + b" " + snippet.format_for(raw, indent, comma, comment=False)
            return raw[: above.separator_stop] + text + raw[above.separator_stop :]
        if below and not above and not starts_line(raw, below.start):
            text = snippet.format_for(raw, indent, comma, comment=False) + b" "
            return raw[: below.start] + text + raw[below.start :]
        at = line_stop(raw, above.stop) if above else line_start(raw, below.start) if below else len(raw)
        limit = below.code_start if below else len(raw) if target == current.root else target.end_byte
        if above and below and self._is_under_heading(member, body, raw[above.stop : below.start]):
            at = line_start(raw, below.start)
        bounds = range(above.stop if above else target.parent.start_byte if target.parent else 0, limit)
        at, snippet, gaps = self._spacing(member, body, snippet, at, bounds, (bool(above), bool(below)))
        result = _insert_lines(raw, at, indent + snippet.format_for(raw, indent, comma), gaps, snippet.line_end(raw))
        return result[: above.code_stop] + b"," + result[above.code_stop :] if above and needs_comma else result

    def _script_for(self, member: Node) -> Script | None:
        """Return the script of a component that an old member belongs in."""
        if not is_component(self._current.version.path):
            return None
        old, scripts = self._old.script_at(member.start_byte), self._current.scripts
        if not (same := [it for it in scripts if not old or it.scope == old.scope]):
            raise DriftError("The script that contained it is gone. Copy it in from `driftctl show`.")
        peers = [it for it in self._old.scripts if old and it.scope == old.scope]
        return same[peers.index(old)] if old and len(peers) == len(same) else same[-1]

    def _insert_into_script(self, script: Script, member: Node, snippet: Snippet) -> bytes:
        raw, end, indent = self._raw, snippet.line_end(self._raw), indent_at(self._old.raw, member.start_byte)
        stop = len(raw[: script.span.stop].rstrip())
        rest = raw[stop:] if ends_line(raw, stop) else end + raw[stop:]
        return raw[:stop] + end + indent + snippet.format_for(raw, indent) + rest

    def _is_under_heading(self, member: Node, body: Node, between: bytes) -> bool:
        """Return whether the standalone comments between the current neighbors used to be above the member."""
        start = max((it.end_byte for it in self._old.members(body) if it.end_byte <= member.start_byte), default=0)
        words = between.split()
        return bool(words) and self._old.raw[start : self._old.extent(member).start].split()[-len(words) :] == words

    def _position(self, member: Node, body: Node, members: list[Node]) -> int:
        """Return the index to insert at: next to the nearest old neighbor that still exists."""
        old, current = self._old, self._current
        olds = old.members(body)
        by_key = {key: index for index, it in enumerate(members) for key in _member_keys(current, it)}
        matched = {old.member(old.node(a)): current.member(current.node(b)) for a, b in self._successors.items()}

        def find(node: Node) -> int | None:
            if matched.get(node) in members:
                return members.index(matched[node])
            return next((by_key[key] for key in _member_keys(old, node) if key in by_key), None)

        index = olds.index(member)
        above = next((found for it in reversed(olds[:index]) if (found := find(it)) is not None), None)
        below = next((found for it in olds[index + 1 :] if (found := find(it)) is not None), None)
        if above is None and below is None and index and _can_append(members):
            return len(members)
        is_next = index + 1 < len(olds) and below is not None and find(olds[index + 1]) == below
        if below is not None and (above is None or (is_next and find(olds[index - 1]) != above)):
            return below
        position = 0 if above is None else above + 1
        while position < len(members) and position != below and _belongs_at_top(members[position]):
            position += 1
        return position

    def _spacing(
        self, member: Node, body: Node, snippet: Snippet, offset: int, bounds: range, neighbors: tuple[bool, bool]
    ) -> tuple[int, Snippet, tuple[int, int]]:
        """Return the offset to insert at, the snippet to insert, and the numbers of blank lines above and below."""
        old, raw = self._old, self._raw
        extent, members = old.extent(member), old.members(body)
        had = (member != members[0], member != members[-1])
        first_line = line_start(old.raw, extent.start)
        gaps = [_count_blanks(old.raw, first_line), _count_blanks(old.raw, line_stop(old.raw, extent.stop))]
        usual = gaps[had.index(True)] if any(had) else 1 + (old.version.language == "python" and body == old.root)
        present = _count_blanks(raw, offset)
        above, below = (
            gap if was == now else usual if now else present for gap, was, now in zip(gaps, had, neighbors, strict=True)
        )
        comment = old.raw[first_line : line_start(old.raw, extent.code_start)]
        comment = whitespace.with_line_end(comment, snippet.line_end(raw))
        found = raw.find(comment, bounds.start, bounds.stop) if comment and snippet.spans[0][0] == extent.start else -1
        if found >= 0 and old.raw.count(comment) <= 1:  # Its comment is still in the file.
            spans = ((extent.code_start, snippet.spans[0][1]), *snippet.spans[1:])
            offset = found + len(comment)
            return offset, replace(snippet, spans=spans), (0, max(below, _count_blanks(raw, offset)))
        return offset, snippet, (above if raw[:offset].strip() else 0, max(below, present - above))

    def _replace_placeholder(self, placeholder: Node, target: Node, snippet: Snippet) -> bytes:
        raw, (start, stop), end = self._raw, placeholder.byte_range, snippet.line_end(self._raw)
        if starts_line(raw, start):
            return raw[:start] + snippet.format_for(raw, indent_at(raw, start)) + raw[stop:]
        indent = self._inner_indent(target)
        return raw[:start].rstrip() + end + indent + snippet.format_for(raw, indent) + raw[stop:]

    def _insert_into_empty(self, node: Node, snippet: Snippet) -> bytes:
        """Insert into empty brackets, or into a class that has no body."""
        raw, end = self._raw, snippet.line_end(self._raw)
        stop = node.start_byte + len(raw[node.start_byte : node.end_byte].rstrip())
        if node.type == "file_scoped_namespace_declaration":
            return raw[:stop] + end * 2 + snippet.format_for(raw, b"") + raw[stop:]
        outer, indent = indent_at(raw, node.start_byte), self._inner_indent(node)
        text = end + indent + snippet.format_for(raw, indent, b"," if node.type in _COMMA_SEPARATED else b"")
        if closer := next((it for it in (b"}", b"end", b"#endif") if raw.endswith(it, 0, stop)), None):
            offset = stop - len(closer)
            return raw[:offset].rstrip() + text + end + outer + raw[offset:]
        if self._current.version.language == "python" or raw.endswith(b":", 0, stop):
            return raw[:stop] + text + raw[stop:]
        return raw[:stop] + b" {" + text + end + outer + b"}" + raw[stop:]

    def _inner_indent(self, node: Node) -> bytes:
        step = whitespace.indent_step(self._raw) or whitespace.indent_step(self._old.raw) or b"    "
        return indent_at(self._raw, node.start_byte) + step


def _can_append(members: list[Node]) -> bool:
    """Return False if code at the end would follow a `return`, or come too late for a script's last call."""
    return not members or not members[-1].type.startswith(("return", "if_", "command"))


def _insert_lines(raw: bytes, offset: int, text: bytes, gaps: tuple[int, int], end: bytes) -> bytes:
    """Insert text with blank lines around it, reusing the blank lines that are already there."""
    if offset == len(raw) and raw and not raw.endswith(b"\n"):
        return raw + end * (1 + gaps[0]) + text
    start, stop = whitespace.blanks_around(raw, offset)
    blanks = [*raw[start:stop].splitlines(keepends=True), *[end] * sum(gaps)]
    below = max(gaps[1], raw.count(b"\n", start, stop) - gaps[0])
    return b"".join([raw[:start], *blanks[: gaps[0]], text, end, *blanks[gaps[0] : gaps[0] + below], raw[stop:]])


def _count_blanks(raw: bytes, offset: int) -> int:
    return raw.count(b"\n", *whitespace.blanks_around(raw, offset))


def _name(definition: Definition | None) -> str:
    return definition.qualified if definition else ""


def _heading(tree: SyntaxTree, body: Node) -> list[bytes]:
    """Return what distinguishes a block from others of its type: its condition, or the words before it."""
    if head := body.child_by_field_name("condition") or body.child_by_field_name("name"):
        return (head.text or b"").split()
    return tree.raw[(body.parent or body).start_byte : body.start_byte].split()


def _member_keys(syntax: SyntaxTree, member: Node) -> list[bytes]:
    """Return the keys to recognize a member by: its whole text, and then its first line."""
    text = syntax.raw[member.start_byte : member.end_byte].strip()
    return [b" ".join(text.split()), text.partition(b"\n")[0].strip()]


def _is_placeholder(member: Node) -> bool:
    return member.text in _PLACEHOLDERS or (member.text or b"").endswith((b'"""', b"'''"))


def _belongs_at_top(member: Node) -> bool:
    return any(word in member.type for word in _HEADER_TYPES) or (member.text or b"").startswith((b'"', b"'"))
