"""What a JavaScript or TypeScript module declares, exports, imports and uses, as an ES module or with CommonJS."""

import re
from collections.abc import Iterator
from functools import cached_property

from tree_sitter import Node

from driftctl.model.imports import Reference
from driftctl.source.components import is_component
from driftctl.source.modules.markup_uses import markup_uses
from driftctl.source.modules.syntax import (
    Binding,
    ModuleSyntax,
    ancestors,
    bound_module,
    contains,
    enclosing,
    field_text,
    line_of,
    position,
    text_of,
    verb_for,
)

_NAMES = ("identifier", "type_identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
_BINDING_POSITIONS = frozenset(
    {"formal_parameters.", "arrow_function.parameter", "catch_clause.parameter", "for_in_statement.left"}
    | {"required_parameter.pattern", "optional_parameter.pattern", "array_pattern.", "rest_pattern.", "object_pattern."}
    | {"pair_pattern.value", "assignment_pattern.left", "object_assignment_pattern.left", "infer_type."}
    | {"namespace_import.", "import_clause.", "import_require_clause.", "import_specifier.alias", "import_alias."}
    | {"assignment_expression.left"}
)
_USES_IN_NAME_FIELD = ("generic_type", "jsx_opening_element", "jsx_self_closing_element", "export_specifier")
_MEMBERS = {"member_expression.property": "object", "nested_type_identifier.name": "module"}
_MEMBERS |= {"nested_identifier.property": "object"}
_FUNCTIONS = frozenset(
    {"function_declaration", "function_expression", "generator_function_declaration", "generator_function"}
    | {"arrow_function", "method_definition", "function_signature", "method_signature", "function_type"}
)
_SCOPES = _FUNCTIONS | {"class_declaration", "abstract_class_declaration", "interface_declaration", "class"}
_SCOPES |= {"type_alias_declaration", "internal_module", "module"}
_DECLARING_KEYWORD = "(?:function|class|const|let|var|type|interface|enum|namespace|as)"
_SUPPRESSED = re.compile(rb"@ts-(?:expect-error|ignore)|@vite-ignore|webpackIgnore")


class ScriptSyntax(ModuleSyntax):
    def _read_top_level(self) -> None:
        self.is_module = False
        """A script that is no module shares its top-level names with other scripts."""
        for statement in self.root.named_children:
            self.is_module |= statement.type in ("import_statement", "export_statement")
            if statement.type == "export_statement":
                self._read_export(statement)
            elif statement.type == "import_statement" and _source_of(statement).startswith((".", "@/", "~/")):
                # A library's names are left out, because many of them are globals too.
                items = (node.child_by_field_name("alias") or node for _, node in _imported_names(statement))
                self.declared.update(text_of(it.child_by_field_name("name") or it) for it in items)
            else:
                self.declared.update(_declared_names(statement))
        self._read_commonjs()
        if is_component(self.path):  # The framework's compiler adds exports.
            self.is_module = True
            self.exported.add("default")
        if self.path.endswith((".d.ts", ".d.mts", ".d.cts")):  # A declaration file exports what it declares.
            self.exported |= self.declared
            self.is_dynamic |= not self.is_module
        if self.root.has_error:
            self.wildcards += [
                it.decode(errors="replace") for it in re.findall(rb"\*\s*from\s*['\"](.*?)['\"]", self.raw)
            ]

    def _read_export(self, statement: Node) -> None:
        parts = {child.type: child for child in statement.children}
        declaration = statement.child_by_field_name("declaration") or statement.child_by_field_name("value")
        is_declared = declaration and not declaration.type.endswith(("_expression", "identifier"))
        names = list(_declared_names(declaration)) if declaration and is_declared else []
        self.declared.update(names)
        self.exported.update(["default"] if "default" in parts else names)
        if clause := parts.get("export_clause"):
            items = (it.child_by_field_name("alias") or it.child_by_field_name("name") for it in clause.named_children)
            self.exported.update(_unquoted(it) for it in items if it)
        elif namespace := parts.get("namespace_export"):
            self.exported.add(_unquoted(namespace.children[-1]))
        elif "*" in parts:
            self.wildcards.append(_unquoted(statement.child_by_field_name("source")))
        elif "=" in parts or "import" in parts:
            self.is_dynamic = True

    def _read_commonjs(self) -> None:
        for node in self.occurrences("exports"):
            if position(node) == "member_expression.property" and text_of(node.parent) == "module.exports":
                node = node.parent or node
            elif node.type != "identifier":
                continue
            self.is_module = True
            self.exported.add("default")
            parent, place = node.parent or node, position(node)
            value = parent.child_by_field_name("right")
            if place == "member_expression.object":
                is_assigned = position(parent) == "assignment_expression.left"
                self.exported.update([field_text(parent, "property")] if is_assigned else ())
            elif place == "assignment_expression.left" and value and _is_plain_object(parent, value):
                for item in (it for it in value.named_children if not it.is_extra):
                    key = item.child_by_field_name("key") or item.child_by_field_name("name") or item
                    self.is_dynamic |= key.type in ("spread_element", "computed_property_name")
                    self.exported.add(_unquoted(key))
            else:
                self.is_dynamic = True

    def passes_to_wildcard(self, name: str) -> bool:
        return name != "default"

    def may_hide(self, name: str) -> bool:
        """The grammar rejects some valid code, so only an error in a statement that mentions the name counts."""
        if name in self.declared or not super().may_hide(name):
            return False
        return any(not it.parent or _follows_keyword(it) or self._is_unparsed(it) for it in self.occurrences(name))

    def _is_unparsed(self, node: Node) -> bool:
        """Whether the word is in an error, and is not plainly being used."""
        return _is_in_error(node) and not self.raw.startswith((b"<", b"(", b"."), node.end_byte)

    def _find_imports(self) -> Iterator[Reference]:
        for statement in self.root.named_children:
            if statement.type in ("import_statement", "export_statement") and (module := _source_of(statement)):
                names = [(name, line_of(node)) for name, node in _imported_names(statement)]
                for name, line in names or [("", line_of(statement))]:
                    yield Reference(module, name, line, optional=self._is_suppressed(line, line_of(statement)))
        for keyword in (*self.occurrences("require"), *self.occurrences("import")):
            callee = keyword.parent if position(keyword) == "import." else keyword
            if callee and (call := callee.parent) and (required := _required_module(call)):
                optional = _is_caught(call) or self._is_suppressed(line_of(call))
                names = [(name, line_of(node)) for name, node in _destructured_names(_loaded_value(call))]
                for name, line in names or [("", line_of(call))]:
                    yield Reference(required, name, line, optional=optional)

    def _is_suppressed(self, *lines: int) -> bool:
        """Whether a comment on one of the lines, or just above it, tells a tool to ignore it."""
        return any(line - above in self._suppressing_lines for line in lines for above in (0, 1))

    @cached_property
    def _suppressing_lines(self) -> set[int]:
        return {self.raw.count(b"\n", 0, it.start()) + 1 for it in _SUPPRESSED.finditer(self.raw)}

    def _find_uses(self, name: str) -> Iterator[Reference]:
        nodes = list(self.occurrences(name))
        members = [(it.parent, _MEMBERS[position(it)]) for it in nodes if it.parent and position(it) in _MEMBERS]
        is_guarded = any(_is_existence_check(it) for it in (*nodes, *(member for member, _ in members)))
        for member, field in members:
            if module := self._module_of(member.child_by_field_name(field)):
                optional = is_guarded or self._is_suppressed(line_of(member))
                yield Reference(module, name, line_of(member), verb_for(member), optional)
        if name in self.declared or self.may_hide(name):
            return
        bindings = self._bindings(name)
        enums = (enclosing(it, ["enum_body"]) for it in nodes if it.type == "property_identifier")
        bindings += [Binding(it) for it in enums if it]
        if is_component(self.path):
            yield from (Reference("", name, line, "use") for line in markup_uses(self.path, self.raw, name))
        for node in filter(_is_use, nodes):
            if not any(contains(it.scope, node) for it in bindings) and not _is_in_error(node):
                verb = "export" if position(node) == "export_specifier.name" else verb_for(node)
                yield Reference("", name, line_of(node), verb, is_guarded or self._is_suppressed(line_of(node)))

    def _module_of(self, node: Node | None) -> str | None:
        if not node or node.type != "identifier":
            return _required_module(node) if node and field_text(node, "function") == "require" else None
        return bound_module([it for it in self._bindings(text_of(node)) if contains(it.scope, node)])

    def _bindings(self, name: str) -> list[Binding]:
        bindings = []
        for node in filter(_is_binding, self.occurrences(name)):
            is_own_name = position(node).endswith(("declaration.name", "signature.name", "module.name"))
            scope = enclosing(node.parent if is_own_name and node.parent else node, _SCOPES) or self.root
            bindings.append(Binding(scope, _module_bound_to(node)))
        return bindings


def _unquoted(node: Node | None) -> str:
    return text_of(node).strip("'\"`")


def _declared_names(statement: Node) -> Iterator[str]:
    if statement.type in ("lexical_declaration", "variable_declaration"):
        pending = [it.child_by_field_name("name") for it in statement.named_children]
        while pending:
            if (node := pending.pop()) and node.type in _NAMES and _is_binding(node):
                yield text_of(node)
            pending += node.named_children if node else ()
    elif statement.type in ("ambient_declaration", "expression_statement"):
        for child in statement.named_children:
            yield from _declared_names(child)
    elif name := statement.child_by_field_name("name"):
        yield text_of(name).partition(".")[0]


def _is_plain_object(assignment: Node, value: Node) -> bool:
    """Whether the exports are set to an object literal that no other name refers to."""
    return value.type == "object" and position(assignment) == "expression_statement."


def _is_in_error(node: Node) -> bool:
    """An error can span a whole file. A name that was parsed as part of a type is taken to be one all the same."""
    is_type = node.type == "type_identifier" and position(node) != "ERROR."
    return not is_type and bool(enclosing(node, ["ERROR"]))


def _follows_keyword(node: Node) -> bool:
    """Whether the word may be declared here, although the parser took it for something else."""
    statement = [node, *ancestors(node)][-2]
    pattern = rf"\b{_DECLARING_KEYWORD}[\s*]+{re.escape(text_of(node))}\b"
    return bool(re.search(pattern, text_of(statement))) or (
        statement.has_error and bool(enclosing(node, ["export_clause"]))
    )


def _source_of(statement: Node) -> str:
    holders = (statement, *(it for it in statement.named_children if it.type == "import_require_clause"))
    return next((_unquoted(source) for it in holders if (source := it.child_by_field_name("source"))), "")


def _imported_names(statement: Node) -> Iterator[tuple[str, Node]]:
    for clause in (it for it in statement.named_children if it.type in ("import_clause", "export_clause")):
        for part in clause.named_children:
            if part.type == "identifier":
                yield "default", part
            for item in part.named_children if part.type == "named_imports" else [part]:
                if name := item.child_by_field_name("name"):
                    yield _unquoted(name), item


def _required_module(call: Node) -> str | None:
    """Return the module of `require("a")` or `import("a")`."""
    if call.type != "call_expression" or field_text(call, "function") not in ("require", "import"):
        return None
    arguments = call.child_by_field_name("arguments")
    first = next((it for it in arguments.named_children if not it.is_extra), None) if arguments else None
    return _unquoted(first) if first and first.type == "string" else None


def _loaded_value(call: Node) -> Node | None:
    """Return the expression whose value is the module. `import()` alone gives a promise."""
    if field_text(call, "function") == "require":
        return call
    return call.parent if position(call) == "await_expression." else None


def _destructured_names(value: Node | None) -> Iterator[tuple[str, Node]]:
    is_declared = value and position(value) == "variable_declarator.value"
    pattern = value.parent.child_by_field_name("name") if is_declared and value and value.parent else None
    for item in pattern.named_children if pattern and pattern.type == "object_pattern" else ():
        if item.type == "shorthand_property_identifier_pattern":
            yield text_of(item), item
        elif item.type == "pair_pattern" and item.named_children[-1].type != "assignment_pattern":
            yield _unquoted(item.child_by_field_name("key")), item


def _module_bound_to(node: Node) -> str | None:
    place = position(node)
    if place in ("namespace_import.", "import_require_clause.") and (found := enclosing(node, ["import_statement"])):
        return _source_of(found)
    value = node.parent.child_by_field_name("value") if node.parent and place == "variable_declarator.name" else None
    call = value.named_child(0) if value and value.type == "await_expression" else value
    return _required_module(call) if call and _loaded_value(call) else None


def _is_binding(node: Node) -> bool:
    if node.type not in _NAMES or not node.parent:
        return False
    place = position(node)
    if place == "import_specifier.name":
        return not node.parent.child_by_field_name("alias")
    is_reference = node.parent.type in (*_USES_IN_NAME_FIELD, "jsx_closing_element", "nested_type_identifier")
    return place in _BINDING_POSITIONS or (place.endswith(".name") and not is_reference)


def _is_use(node: Node) -> bool:
    place = position(node)
    if node.type not in _NAMES or _is_binding(node) or place in _MEMBERS or enclosing(node, ["import_statement"]):
        return False
    if place.startswith("jsx_") and place.endswith(".name"):  # A tag in lower case is HTML.
        return not text_of(node)[0].islower()
    if place.startswith(("export_specifier", "namespace_export")):
        statement = enclosing(node, ["export_statement"])
        return place == "export_specifier.name" and not (statement and _source_of(statement))
    return not place.startswith(("jsx_namespace_name", "type_predicate", "asserts"))


def _is_existence_check(node: Node) -> bool:
    parent, place = node.parent or node, position(node)
    if place == "unary_expression.argument":
        return field_text(parent, "operator") == "typeof"
    if node.type != "member_expression":
        return False
    is_fallback = place == "binary_expression.left" and field_text(parent, "operator") in ("&&", "||", "??")
    is_condition = position(parent) == "if_statement.condition" or place == "ternary_expression.condition"
    is_optional_call = place == "call_expression.function" and any(
        it.type.endswith(("?.", "_chain")) for it in parent.children
    )
    return is_fallback or is_condition or is_optional_call or place == "assignment_expression.left"


def _is_caught(call: Node) -> bool:
    for outer in ancestors(call):
        if outer.type in _FUNCTIONS:
            break
        if outer.type == "try_statement" and outer.child_by_field_name("handler"):
            return True
        if outer.type == "member_expression" and field_text(outer, "property") == "catch":
            return True
    return False
