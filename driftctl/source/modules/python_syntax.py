"""What a Python module defines, imports and uses."""

import re
from collections.abc import Iterator
from functools import cached_property

from tree_sitter import Node

from driftctl.model.imports import Reference
from driftctl.source.modules.syntax import (
    Binding,
    ModuleSyntax,
    ancestors,
    bound_module,
    contains,
    enclosing,
    field_text,
    has_word,
    line_of,
    position,
    text_of,
    verb_for,
)
from driftctl.system.paths import basename, decode, encode, folder_of

_IMPORTS = ("import_statement", "import_from_statement")
_DEFINITIONS = ("function_definition", "class_definition")
_COMPREHENSIONS = ("list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression")
_SCOPES = (*_DEFINITIONS, "lambda", *_COMPREHENSIONS)
_PATTERNS = ("pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern", "dictionary_splat_pattern")
_TARGETS = frozenset(
    {"assignment.left", "for_statement.left", "for_in_clause.left", "named_expression.name", "as_pattern.alias"}
    | {"parameters.", "lambda_parameters.", "typed_parameter.", "default_parameter.name", "splat_pattern."}
    | {"typed_default_parameter.name", "except_clause.alias"}
)
_NOT_USES = ("keyword_argument.name", "keyword_pattern.", "global_statement.", "nonlocal_statement.")
_DYNAMIC = re.compile(
    rb"(?:globals|vars|locals)\(\)(?:\[[^\n]*\] *=[^=]|\.update|\.setdefault)|= globals\(\)\s"
    rb"|sys\.modules\[__name__|_convert_\(|global_enum"
)
_DYNAMIC_WORDS = (b"globals()", b"vars()", b"locals()", b"sys.modules[", b"_convert_(", b"global_enum")
"""The pattern is slow, and needs one of these."""
_ADDS_SUBMODULES = re.compile(rb"sys\.modules(?:\[[^\n]*\] *=[^=]|\.update|\.setdefault)|__path__ *[+=.]|meta_path")
_SKIPS_WITHOUT = re.compile(rb"importorskip\(\s*['\"]([\w.]+)")
_STRING_TEST = re.compile(r"\w+ (?:== |in [({\[])['\"]")
_EXPECTED_ERROR = re.compile(r"\b(?:(?:Import|ModuleNotFound|Attribute|Name)Error|(?:Base)?Exception)\b")


class PythonSyntax(ModuleSyntax):
    def _read_top_level(self) -> None:
        self.borrowed: set[str] = set()
        """The names that it has only because it imports them."""
        self._read_block(self.root)
        for keyword in self.occurrences("global"):
            if keyword.parent and keyword.parent.type == "global_statement":
                self.declared.update(map(text_of, keyword.parent.named_children))
        self.borrowed -= self.declared
        self.exported = self.declared = self.declared | self.borrowed

    @cached_property
    def is_dynamic(self) -> bool:
        return bool(
            (any(it in self.raw for it in _DYNAMIC_WORDS) and _DYNAMIC.search(self.raw))
            or any(map(_runs_in_module_scope, self.occurrences("exec")))
            or (basename(self.path) == "__init__.py" and _ADDS_SUBMODULES.search(self.raw))
        )

    def _read_block(self, block: Node) -> None:
        pending = list(block.named_children)
        while pending:
            node = pending.pop()
            if node.type in _DEFINITIONS:
                self.declared.add(field_text(node, "name"))
            elif node.type in _IMPORTS:
                self._read_import(node)
            elif node.type == "identifier":
                self.declared.update([text_of(node)] if _is_target(node) else ())
            elif node.type not in (*_SCOPES, "string", "attribute") and not _is_plain_value(node):
                pending += node.named_children

    def _read_import(self, statement: Node) -> None:
        module = _source_module(statement)
        if any(it.type == "wildcard_import" for it in statement.children):
            self.wildcards.append(module)
        # A package that imports from itself gets its submodules, and so does not define them.
        is_own = module == "." or (module.rpartition(".")[2] == basename(folder_of(self.path)) and module[:1] != ".")
        for item in statement.children_by_field_name("name"):
            if not (is_own and basename(self.path) == "__init__.py" and item.type != "aliased_import"):
                self.borrowed.add(text_of(_bound_name(item)))

    @cached_property
    def _all(self) -> list[Node] | None:
        """The strings of `__all__`, if it is set once to a literal."""
        mentions = list(self.occurrences("__all__"))
        value = mentions[0].parent.child_by_field_name("right") if len(mentions) == 1 and mentions[0].parent else None
        items = [it for it in value.named_children if not it.is_extra] if value else []
        return items if value and value.type in ("list", "tuple") and all(it.type == "string" for it in items) else None

    @cached_property
    def public_names(self) -> set[str]:
        return {text_of(it).strip("'\"") for it in self._all or ()}

    def passes_to_wildcard(self, name: str) -> bool:
        if self._all is not None:
            return name in self.public_names
        return not name.startswith("_") or "__all__" in self.declared

    def may_compute(self, name: str) -> bool:
        """A `__getattr__` that only compares its argument with strings supplies no name that it does not spell."""
        if self.is_dynamic or "__getattr__" not in self.declared:
            return self.is_dynamic
        nodes = [it.parent for it in self.occurrences("__getattr__") if it.parent and not enclosing(it, ["block"])]
        if len(nodes) != 1 or nodes[0].type != "function_definition" or has_word(nodes[0].text or b"", name):
            return True
        parameter = re.findall(r"\w+|$", field_text(nodes[0], "parameters"))[0]
        mentions = (it for it in self.occurrences(parameter) if contains(nodes[0].child_by_field_name("body"), it))
        return not all(enclosing(it, ["raise_statement"]) or _STRING_TEST.match(text_of(it.parent)) for it in mentions)

    def _find_imports(self) -> Iterator[Reference]:
        skipping = {decode(it) for it in _SKIPS_WITHOUT.findall(self.raw)}
        for keyword in self.occurrences("import"):
            if not (statement := keyword.parent) or statement.type not in _IMPORTS or statement.has_error:
                continue
            module, optional = _source_module(statement), _is_optional(statement)
            items = statement.children_by_field_name("name")
            for item in items:
                name = _imported_name(item)
                is_expected = optional or (module or name) in skipping
                yield Reference(module or name, name if module else "", line_of(item), optional=is_expected)
            if not items:
                yield Reference(module, "", line_of(statement), optional=optional)

    def _find_uses(self, name: str) -> Iterator[Reference]:
        nodes = [it for it in self.occurrences(name) if it.type == "identifier" and not enclosing(it, _IMPORTS)]
        members = [it.parent for it in nodes if it.parent and position(it) == "attribute.attribute"]
        is_guarded = bool(members and re.search(rb"attr\([^\n]*['\"]%s['\"]" % re.escape(encode(name)), self.raw))
        for member in () if any(map(_is_target, members)) else members:
            if module := self._module_of(member.child_by_field_name("object")):
                yield Reference(module, name, line_of(member), verb_for(member), is_guarded or _is_optional(member))
        if name in self.declared or self.may_hide(name):
            return
        bindings = self._bindings(name)
        for node in nodes:
            is_use = position(node) not in (*_NOT_USES, "attribute.attribute") and not enclosing(node, ["case_pattern"])
            if is_use and not _binding(node) and not any(_is_visible(it, node) for it in bindings):
                yield Reference("", name, line_of(node), verb_for(node), _is_optional(node))
        for item in self._all or ():
            if text_of(item).strip("'\"") == name:
                yield Reference("", name, line_of(item), "export")

    def _module_of(self, node: Node | None) -> str | None:
        """Return the module that an expression such as `a.b` would be, if its first name is imported."""
        attributes: list[str] = []
        while node and node.type == "attribute":
            attributes.insert(0, field_text(node, "attribute"))
            node = node.child_by_field_name("object")
        if not node or node.type != "identifier":
            return None
        module = bound_module([it for it in self._bindings(text_of(node)) if _is_visible(it, node)])
        return module and ".".join([module, *attributes])

    def _bindings(self, name: str) -> list[Binding]:
        if name not in (known := self._known_bindings):
            known[name] = [it for it in map(_binding, self.occurrences(name)) if it]
        return known[name]

    @cached_property
    def _known_bindings(self) -> dict[str, list[Binding]]:
        return {}


def submodule(package: str, name: str) -> str:
    return package + name if package.endswith(".") or not package else f"{package}.{name}"


def _runs_in_module_scope(exec_name: Node) -> bool:
    if position(exec_name) not in ("call.function", "exec_statement."):
        return False
    return not enclosing(exec_name, ["function_definition"]) or "globals()" in text_of(exec_name.parent)


def _source_module(statement: Node) -> str:
    return "".join(field_text(statement, "module_name").split())


def _imported_name(item: Node) -> str:
    return "".join(text_of(item.child_by_field_name("name") or item).split())


def _bound_name(item: Node) -> Node | None:
    return item.child_by_field_name("alias") or item.named_child(0)


def _is_plain_value(node: Node) -> bool:
    """Whether it is an expression that binds nothing, so that a large table need not be walked."""
    is_value = node.type in ("dictionary", "list", "call", "set", "tuple") and position(node) != "as_pattern_target."
    return is_value and b":=" not in (node.text or b"")


def _is_target(node: Node) -> bool:
    while node.parent and (node.parent.type in _PATTERNS or enclosing(node, ["as_pattern_target"])):
        node = node.parent
    if position(node) in _TARGETS:
        return True
    if enclosing(node, ["case_pattern"]):  # A bare name captures, unless it is a class.
        is_bare = text_of(node.parent) == text_of(node) and position(node.parent or node) != "class_pattern."
        return is_bare or position(node) == "as_pattern."
    # The name of `type X = ...`, or a type parameter.
    for outer in ancestors(node):
        if position(outer) == "type_alias_statement.left" or position(outer).endswith(".type_parameters"):
            return True
        if outer.type not in ("type", "generic_type", "type_parameter", "constrained_type", "splat_type"):
            break
    return False


def _binding(node: Node) -> Binding | None:
    root = [node, *ancestors(node)][-1]
    if statement := enclosing(node, _IMPORTS):
        for item in statement.children_by_field_name("name"):
            if _bound_name(item) == node:
                is_top_package = statement.type == "import_statement" and item.type == "dotted_name"
                module = text_of(node) if is_top_package else submodule(_source_module(statement), _imported_name(item))
                return Binding(enclosing(statement, _SCOPES) or root, module)
        return None
    if node.parent and position(node) in ("function_definition.name", "class_definition.name"):
        return Binding(enclosing(node.parent, _SCOPES) or root)
    scopes = (*_DEFINITIONS, "lambda") if position(node) == "named_expression.name" else _SCOPES
    return Binding(enclosing(node, scopes) or root) if node.type == "identifier" and _is_target(node) else None


def _is_visible(binding: Binding, node: Node) -> bool:
    """A name bound in the body of a class is not visible in its methods, nor a parameter in a default value."""
    if not contains(binding.scope, node):
        return False
    if binding.scope.type not in _DEFINITIONS or binding.scope.child_by_field_name("type_parameters"):
        return True
    if binding.scope.type == "function_definition":
        return contains(binding.scope.child_by_field_name("body"), node)
    methods = (it for it in ancestors(node) if it.type == "function_definition" and contains(binding.scope, it))
    return not any(contains(it.child_by_field_name("body"), node) for it in methods)


def _is_optional(node: Node) -> bool:
    """Whether the code expects that the statement may fail, or runs it only when another import has failed."""
    is_import = node.type in _IMPORTS
    for outer in ancestors(node):
        if outer.type == "function_definition":
            break
        if outer.type == "try_statement":
            if any(contains(it, node) for it in outer.children if it.type in ("else_clause", "finally_clause")):
                continue
            guards = [it for it in outer.children if it.type == "except_clause"]
        else:
            guards = [it for it in outer.children if it.type == "with_clause"] if outer.type == "with_statement" else []
        for guard in guards:
            header = text_of(guard).partition(":")[0]
            caught = _EXPECTED_ERROR.findall(header) or (["Exception"] if header.strip() == "except" else [])
            # Around a use, `except Exception` is ordinary error handling, and does not make the name optional.
            if any(is_import or it.endswith("Error") for it in caught):
                return True
    return False
