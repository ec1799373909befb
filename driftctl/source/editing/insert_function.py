"""Putting a function that is gone back among its old neighbours."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tree_sitter import Node

from driftctl.model.source import Function
from driftctl.source.editing.snippet import Snippet
from driftctl.source.editing.syntax_members import Syntax, ancestry, holds
from driftctl.source.editing.whitespace import (
    blanks_around,
    ends_line,
    indent_at,
    indent_step,
    line_start,
    line_stop,
    starts_line,
    with_line_end,
)
from driftctl.source.function_parser import Definition, with_wrappers
from driftctl.system.errors import DriftError

_WITH_COMMAS = frozenset({"object", "table_constructor"})
_OPTIONAL = frozenset({"decorated_definition", "export_statement", "template_declaration"})
_PLACEHOLDERS = (b"pass", b"...")
_OPENINGS = ("import", "include", "use_", "using", "package", "php_tag")


class Insertion:
    """`successors` gives today's version of the old functions that have one."""

    def __init__(self, old: Syntax, today: Syntax, successors: Mapping[Function, Function]) -> None:
        self._old, self._today, self._raw = old, today, today.raw
        self._successors = successors
        self.rebuilt: list[str] = []
        """The containers that had to be made again."""

    def insert(self, function: Function) -> bytes:
        old = self._old
        node = with_wrappers(old.node(function))
        member = old.member(node)
        cutting = Snippet.of(old, old.extent(member), semicolon=True)
        if node.type == "variable_declarator" and node.parent:  # One of several after a `const`.
            first, *_, last = old.members(node.parent)
            spans = (member.start_byte, first.start_byte), node.byte_range, (last.end_byte, member.end_byte)
            cutting = replace(cutting, spans=spans)
        while (body := member.parent) and not (home := self._home(body)):
            owner = old.owner(body)
            outer = old.member(body.parent if body.parent and body.parent != old.root else body)
            if owner and holds(outer, owner.node):
                if namesake := self._namesake(owner):
                    return self._into_empty(namesake.node, cutting)
                if "function" in owner.parts:
                    raise DriftError(f"It was inside {owner.qualified}, which is gone. Restore that function instead.")
                self.rebuilt.append(owner.qualified)
            cutting, member = self._in_shell(cutting, member, body, outer), outer
        assert body and home
        return self._among(home, member, body, cutting)

    def _home(self, body: Node) -> Node | None:
        """Today's list of members that an old one became."""
        old, today = self._old, self._today
        if body == old.root:
            return today.root
        owner = old.owner(body)
        homes = [
            home
            for function, successor in self._successors.items()
            if old.member(old.node(function)).parent == body
            and (home := today.member(today.node(successor)).parent)
            and home.type == body.type
            and _name(heir := today.owner(home)).count(".") == _name(owner).count(".")
            and bool(heir) == bool(owner)
        ]
        if same := [it for it in homes if _name(today.owner(it)) == _name(owner)]:
            return max(same, key=same.count)
        alike = list(self._alike(body))
        if same := [it for it in alike if _heading(it) == _heading(body)]:
            return same[0]
        # A class may have gained a base, but `impl A for B` is not `impl B`, nor one `if` another.
        is_own_body = owner and holds(old.member(body.parent or body), owner.node) and owner.node.type != "impl_item"
        if alike and is_own_body:
            return alike[0]
        known = {it.qualified for it in old.definitions}
        renamed = [it for it in homes if _name(today.owner(it)) not in known]
        return max(renamed, key=renamed.count) if renamed and owner and not self._namesake(owner) else None

    def _alike(self, body: Node) -> Iterator[Node]:
        """Today's nodes with the same owner, below the same kinds of node."""
        kinds = [it.type for it in ancestry(body) if it.type not in _OPTIONAL][-2::-1]
        level = [self._today.root]
        for kind in kinds:
            children = [child for node in level for child in node.named_children]
            for child in children:
                children += child.named_children if child.type in _OPTIONAL else []
            level = [child for child in children if child.type == kind]
        return (it for it in level if _name(self._today.owner(it)) == _name(self._old.owner(body)))

    def _namesake(self, owner: Definition) -> Definition | None:
        found = (it for it in self._today.definitions if it.qualified == owner.qualified)
        return None if owner.node.type == "impl_item" else next(found, None)

    def _in_shell(self, cutting: Snippet, member: Node, body: Node, outer: Node) -> Snippet:
        """The statement around a member, with that member alone in it."""
        old = self._old
        members, whole = old.members(body), old.extent(outer)
        head = (whole.start, old.extent(members[0]).start)
        foot = (min(old.extent(members[-1]).stop, whole.code_stop), whole.code_stop)
        if outer == member or any(
            start <= it.start_byte < stop for it in old.version.outline.functions for start, stop in (head, foot)
        ):
            raise DriftError("The block that held it is gone. Copy it in from `driftctl show`.")
        labels = [it for it in members if it.type == "access_specifier" and it.start_byte < member.start_byte]
        if labels:
            label = (labels[-1].start_byte, old.extent(members[members.index(labels[-1]) + 1]).start)
            cutting = replace(cutting, spans=(label, *cutting.spans))
        semicolon = (whole.code_stop, whole.separator_stop if old.raw[whole.separator_stop - 1] == ord(";") else 0)
        return Snippet(old, (head, *cutting.spans, cutting.remark, foot, semicolon), (0, 0))

    def _among(self, home: Node, member: Node, body: Node, cutting: Snippet) -> bytes:
        today, raw = self._today, self._raw
        members = today.members(home)
        if not members and home != today.root:
            return self._into_empty(home, cutting)
        if home != today.root and members[-1].text in _PLACEHOLDERS and all(map(_is_filler, members)):
            return self._over_placeholder(members[-1], home, cutting)
        position = self._position(member, body, members)
        above = today.extent(members[position - 1]) if position else None
        below = today.extent(members[position]) if position < len(members) else None
        near = above or below
        if position and members[position - 1].type == "access_specifier":
            label = members[position - 1]
            colon = raw.index(b":", label.end_byte) + 1
            above = replace(today.extent(label), code_stop=colon, separator_stop=colon, stop=colon)
            indent = indent_at(raw, below.start) if below else indent_at(self._old.raw, member.start_byte)
        else:
            indent = indent_at(raw, near.code_start) if near else b""
        needs_comma = bool(home.type in _WITH_COMMAS and above and above.code_stop == above.separator_stop)
        own = self._old.extent(member)
        has_comma = bool(below) or (own.code_stop != own.separator_stop and not needs_comma)
        comma = b"," if home.type in _WITH_COMMAS and has_comma else b""
        if above and not ends_line(raw, above.stop):
            text = b"," * needs_comma + b" " + cutting.fitted(raw, indent, comma, remark=False)
            return raw[: above.separator_stop] + text + raw[above.separator_stop :]
        if below and not above and not starts_line(raw, below.start):
            return raw[: below.start] + cutting.fitted(raw, indent, comma, remark=False) + b" " + raw[below.start :]
        at = line_stop(raw, above.stop) if above else line_start(raw, below.start) if below else len(raw)
        limit = below.code_start if below else len(raw) if home == today.root else home.end_byte
        if above and below and self._is_under_heading(member, body, raw[above.stop : below.start]):
            at = line_start(raw, below.start)
        room = range(above.stop if above else home.parent.start_byte if home.parent else 0, limit)
        at, cutting, gaps = self._spacing(member, body, cutting, at, room, (bool(above), bool(below)))
        result = _with_lines(raw, at, indent + cutting.fitted(raw, indent, comma), gaps, cutting.line_end(raw))
        return result[: above.code_stop] + b"," + result[above.code_stop :] if above and needs_comma else result

    def _is_under_heading(self, member: Node, body: Node, between: bytes) -> bool:
        """Whether comments that stand free between today's neighbours used to be above it."""
        start = max((it.end_byte for it in self._old.members(body) if it.end_byte <= member.start_byte), default=0)
        words = between.split()
        return bool(words) and self._old.raw[start : self._old.extent(member).start].split()[-len(words) :] == words

    def _position(self, member: Node, body: Node, members: list[Node]) -> int:
        """Among today's members: beside the nearest old neighbour that is still there."""
        old, today = self._old, self._today
        olds = old.members(body)
        by_key = {key: at for at, it in enumerate(members) for key in _keys(today, it)}
        heirs = {old.member(old.node(was)): today.member(today.node(now)) for was, now in self._successors.items()}

        def find(node: Node) -> int | None:
            if heirs.get(node) in members:
                return members.index(heirs[node])
            return next((by_key[key] for key in _keys(old, node) if key in by_key), None)

        at = olds.index(member)
        above = next((found for it in reversed(olds[:at]) if (found := find(it)) is not None), None)
        below = next((found for it in olds[at + 1 :] if (found := find(it)) is not None), None)
        if above is None and below is None and at and _ends_open(members):
            return len(members)
        is_next = at + 1 < len(olds) and below is not None and find(olds[at + 1]) == below
        if below is not None and (above is None or (is_next and find(olds[at - 1]) != above)):
            return below
        position = 0 if above is None else above + 1
        while position < len(members) and position != below and _is_opening(members[position]):
            position += 1
        return position

    def _spacing(
        self, member: Node, body: Node, cutting: Snippet, at: int, room: range, neighbours: tuple[bool, bool]
    ) -> tuple[int, Snippet, tuple[int, int]]:
        """The line to put it at, what to put there, and how many blank lines go above and below."""
        old, raw = self._old, self._raw
        extent, members = old.extent(member), old.members(body)
        had = (member != members[0], member != members[-1])
        gaps = [
            _count_blanks(old.raw, it) for it in (line_start(old.raw, extent.start), line_stop(old.raw, extent.stop))
        ]
        usual = gaps[had.index(True)] if any(had) else 1 + (old.version.language == "python" and body == old.root)
        present = _count_blanks(raw, at)
        above, below = (
            gap if was == now else usual if now else present
            for gap, was, now in zip(gaps, had, neighbours, strict=True)
        )
        comment = old.raw[line_start(old.raw, extent.start) : line_start(old.raw, extent.code_start)]
        comment = with_line_end(comment, cutting.line_end(raw))
        found = raw.find(comment, room.start, room.stop) if comment and cutting.spans[0][0] == extent.start else -1
        if found >= 0 and old.raw.count(comment) <= 1:  # Its comment was left behind.
            spans = ((extent.code_start, cutting.spans[0][1]), *cutting.spans[1:])
            at = found + len(comment)
            return at, replace(cutting, spans=spans), (0, max(below, _count_blanks(raw, at)))
        return at, cutting, (above if raw[:at].strip() else 0, max(below, present - above))

    def _over_placeholder(self, placeholder: Node, home: Node, cutting: Snippet) -> bytes:
        raw, (start, stop), end = self._raw, placeholder.byte_range, cutting.line_end(self._raw)
        if starts_line(raw, start):
            return raw[:start] + cutting.fitted(raw, indent_at(raw, start)) + raw[stop:]
        indent = self._inner_indent(home)
        return raw[:start].rstrip() + end + indent + cutting.fitted(raw, indent) + raw[stop:]

    def _into_empty(self, node: Node, cutting: Snippet) -> bytes:
        """Into brackets that hold nothing, or a class that has no body at all."""
        raw, end = self._raw, cutting.line_end(self._raw)
        stop = node.start_byte + len(raw[node.start_byte : node.end_byte].rstrip())
        if node.type == "file_scoped_namespace_declaration":
            return raw[:stop] + end * 2 + cutting.fitted(raw, b"") + raw[stop:]
        outer, indent = indent_at(raw, node.start_byte), self._inner_indent(node)
        text = end + indent + cutting.fitted(raw, indent, b"," if node.type in _WITH_COMMAS else b"")
        if closer := next((it for it in (b"}", b"end", b"#endif") if raw.endswith(it, 0, stop)), None):
            at = stop - len(closer)
            return raw[:at].rstrip() + text + end + outer + raw[at:]
        if self._today.version.language == "python" or raw.endswith(b":", 0, stop):
            return raw[:stop] + text + raw[stop:]
        return raw[:stop] + b" {" + text + end + outer + b"}" + raw[stop:]

    def _inner_indent(self, node: Node) -> bytes:
        step = indent_step(self._raw) or indent_step(self._old.raw) or b"    "
        return indent_at(self._raw, node.start_byte) + step


def _ends_open(members: list[Node]) -> bool:
    """Whether code may follow the last member. None runs after a `return`, or in time for a script's last call."""
    return not members or not members[-1].type.startswith(("return", "if_", "command"))


def _with_lines(raw: bytes, at: int, text: bytes, gaps: tuple[int, int], end: bytes) -> bytes:
    """The blank lines that are there are used first."""
    if at == len(raw) and raw and not raw.endswith(b"\n"):
        return raw + end * (1 + gaps[0]) + text
    start, stop = blanks_around(raw, at)
    blanks = [*raw[start:stop].splitlines(keepends=True), *[end] * sum(gaps)]
    below = max(gaps[1], raw.count(b"\n", start, stop) - gaps[0])
    return b"".join([raw[:start], *blanks[: gaps[0]], text, end, *blanks[gaps[0] : gaps[0] + below], raw[stop:]])


def _count_blanks(raw: bytes, at: int) -> int:
    return raw.count(b"\n", *blanks_around(raw, at))


def _name(definition: Definition | None) -> str:
    return definition.qualified if definition else ""


def _heading(body: Node) -> list[bytes]:
    """What tells one block from another of its kind: its condition, or the words before it."""
    if head := body.child_by_field_name("condition") or body.child_by_field_name("name"):
        return (head.text or b"").split()
    parent = body.parent or body
    return (parent.text or b"")[: body.start_byte - parent.start_byte].split()


def _keys(syntax: Syntax, member: Node) -> list[bytes]:
    """What a member is known by: its text, and failing that its first line."""
    text = syntax.raw[member.start_byte : member.end_byte].strip()
    return [b" ".join(text.split()), text.partition(b"\n")[0].strip()]


def _is_filler(member: Node) -> bool:
    return member.text in _PLACEHOLDERS or (member.text or b"").endswith((b'"""', b"'''"))


def _is_opening(member: Node) -> bool:
    """Something that belongs at the top."""
    return any(word in member.type for word in _OPENINGS) or (member.text or b"").startswith((b'"', b"'"))
