"""What a Go file declares, imports and uses."""

import re
from collections.abc import Iterator
from functools import cached_property

from tree_sitter import Node

from driftctl.model.imports import Reference
from driftctl.source.modules.syntax import (
    ModuleSyntax,
    contains,
    enclosing,
    field_text,
    line_of,
    position,
    text_of,
    verb_for,
)
from driftctl.system.paths import encode

_GROUPS = ("const_declaration", "var_declaration", "type_declaration", "var_spec_list")
_MEMBERS = {"selector_expression.field": "operand", "qualified_type.name": "package"}
_DECLARING_LISTS = frozenset(
    {"short_var_declaration.left", "range_clause.left", "receive_statement.left", "type_switch_statement.alias"}
)
_SCOPES = frozenset(
    {"block", "function_declaration", "method_declaration", "func_literal", "function_type", "method_elem"}
    | {"if_statement", "for_statement", "expression_switch_statement", "type_switch_statement"}
    | {"expression_case", "type_case", "default_case", "communication_case"}
)
_VERSION_SUFFIX = re.compile(r"[/.]v\d+$")


class GoSyntax(ModuleSyntax):
    def _read_top_level(self) -> None:
        self.package = ""
        pending = list(self.root.named_children)
        while pending:
            node = pending.pop()
            if node.type in _GROUPS:
                pending += node.named_children
            elif node.type == "package_clause":
                self.package = text_of(node.named_child(0))
            elif node.type != "method_declaration":
                self.declared.update(text_of(it) for it in node.children_by_field_name("name") if it.is_named)
        self.declared -= {"_", "init"}
        self.exported = {name for name in self.declared if name[:1].isupper()}
        self.wildcards = [path for alias, path, _ in self._specs if alias == "."]

    @cached_property
    def _specs(self) -> list[tuple[str, str, int]]:
        """The name, path and line of each import. A package is taken to be named after its folder."""
        specs = []
        pending = [it for it in self.root.named_children if it.type == "import_declaration"]
        while pending:
            if (node := pending.pop()).type == "import_spec":
                path = field_text(node, "path").strip('"`')
                folder = _VERSION_SUFFIX.sub("", path).rpartition("/")[2].removeprefix("go-").replace("-", "")
                specs.append((field_text(node, "name") or folder, path, line_of(node)))
            else:
                pending += node.named_children
        return specs

    @cached_property
    def _named_otherwise(self) -> list[str]:
        """The packages that cannot be named after their folder, because Go allows no unused import."""
        named = [(alias, path) for alias, path, _ in self._specs if alias not in ("_", ".")]
        return [path for alias, path in named if encode(f"{alias}.") not in self.raw]

    def _find_imports(self) -> Iterator[Reference]:
        return (Reference(path, "", line) for _, path, line in self._specs)

    def _find_uses(self, name: str) -> Iterator[Reference]:
        modules = {alias: path for alias, path, _ in self._specs}
        for node in () if self.may_hide(name) else self.occurrences(name):
            if (place := position(node)) in _MEMBERS and (member := node.parent):
                qualifier = member.child_by_field_name(_MEMBERS[place])
                if qualifier and qualifier.type.endswith("identifier") and not self._is_local(qualifier):
                    paths = [modules[word]] if (word := text_of(qualifier)) in modules else self._named_otherwise
                    yield from (Reference(it, name, line_of(node), verb_for(member)) for it in paths)
            elif name not in self.declared and name not in modules and self._is_free(node):
                yield Reference("", name, line_of(node), verb_for(node))

    def _is_free(self, node: Node) -> bool:
        """Whether the node uses a name that no function around it declares."""
        is_name = node.type in ("identifier", "type_identifier") and not _may_be_field_key(node)
        return is_name and not _declaration_of(node) and not self._is_local(node)

    def _is_local(self, node: Node) -> bool:
        """Whether a parameter or a local declaration is in scope at the node."""
        if node.type == "package_identifier":
            return False
        if (name := text_of(node)) not in self._locals:
            declarations = filter(None, map(_declaration_of, self.occurrences(name)))
            self._locals[name] = [(it, enclosing(it, _SCOPES) or it.parent) for it in declarations]
        return any(
            contains(scope, node) and (it.end_byte <= node.start_byte or it.type.startswith("type_"))
            for it, scope in self._locals[name]
        )

    @cached_property
    def _locals(self) -> dict[str, list[tuple[Node, Node | None]]]:
        return {}


def _may_be_field_key(node: Node) -> bool:
    if not node.parent or position(node.parent) != "keyed_element.key":
        return False
    literal = (enclosing(node, ["literal_value"]) or node).parent
    return not (literal and field_text(literal, "type").startswith(("map[", "[")))


def _declaration_of(node: Node) -> Node | None:
    """Return the declaration that introduces this name, after whose end the name is in scope."""
    if node.type not in ("identifier", "type_identifier") or not (parent := node.parent):
        return None
    if position(parent) in _DECLARING_LISTS:
        return parent if position(parent) == "type_switch_statement.alias" else parent.parent
    if position(node) == "type_parameter_declaration.name":
        return parent.parent
    # The type parameters of a receiver are declared by being mentioned.
    arguments = enclosing(node, ["type_arguments"])
    if arguments and position(enclosing(node, ["parameter_list"]) or node) == "method_declaration.receiver":
        return arguments
    return parent if position(node).endswith(".name") and parent.type != "qualified_type" else None
