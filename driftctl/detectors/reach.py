"""Whether the project still reaches for a function that is gone, and whether anything else answers to its name."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from driftctl.text.builtins import is_builtin, is_builtin_method
from driftctl.detectors.mentions import Mention, Role, family_of, import_statements, mentions
from driftctl.model.history import History
from driftctl.model.paths import basename, folder_of
from driftctl.model.source import Function, Source
from driftctl.text.roles import is_test

_ONE_NAMESPACE = ("c", "php", "ruby", "bash", "lua", "jvm", "swift")
"""Where a top-level function can be called from another file without an import of its name."""
_IMPLICIT_SELF = ("jvm", "csharp", "c", "swift", "ruby")
_SELF = ("self", "this", "cls", "Self", "$this", "static")
_PACKAGE_FILES = ("__init__", "index", "mod", "lib", "init")
_DYNAMIC_MODULE = re.compile(
    r"^def __getattr__|globals\(\)(?:\[|\.update)|Object\.assign\((?:module\.)?exports", re.MULTILINE
)
_DYNAMIC_CLASS = re.compile(
    r"__getattr__|setattr\(|method_missing|define_method|__call\b|Object\.assign\((?:this|\w+\.proto)"
)
_OPTIONAL_IMPORT = re.compile(r"except\b.*(?:Import|ModuleNotFound)Error")


@dataclass(frozen=True)
class Missing:
    """A function that is gone under this name. It is kept as a finding's evidence, so it is plain."""

    name: str
    container: str
    path: str
    family: str
    nested: bool
    package: str
    """The name by which other files know its module."""

    @classmethod
    def of(cls, function: Function, source: Source, path: str) -> "Missing":
        stem = basename(path).partition(".")[0]
        package = basename(folder_of(path)) if stem in _PACKAGE_FILES else stem
        if source.language == "go":
            package = source.code.tokens[1]
        return cls(function.name, function.container, path, family_of(source.language), function.nested, package)

    @property
    def owner(self) -> str:
        return "" if self.nested else self.container.rpartition(".")[2]


class Use(NamedTuple):
    path: str
    line: int
    """From 1."""
    imported: bool
    certain: bool


def remaining_uses(missing: Missing, history: History) -> list[Use]:
    """None at all if something supplies the name."""
    if not missing.owner and is_builtin(missing.name, missing.family):
        return []
    files = [it for it in history.files_naming(missing.name) if family_of(it.language) == missing.family]
    files = [it for it in files if not missing.nested or it.path == missing.path]
    reach = _Reach(missing, history)
    if any(reach.defines(source) for source in files):
        return []
    found = {source: list(mentions(source, missing.name)) for source in files}
    if any(reach.supplies(source, mention) for source, listed in found.items() for mention in listed):
        return []
    return [use for source, listed in found.items() for use in reach.uses(source, listed)]


class _Reach:
    def __init__(self, missing: Missing, history: History) -> None:
        self._missing = missing
        self._history = history
        self._home = history.current(missing.path)
        dynamic = _DYNAMIC_CLASS if missing.owner else _DYNAMIC_MODULE
        self._is_dynamic = bool(
            self._home and (dynamic.search(self._home.text) or self._imports_all(self._home, False))
        )

    def defines(self, source: Source) -> bool:
        """A method answers to a method's name, and a free function to a free function's."""
        missing = self._missing
        if missing.name not in source.code.tokens:  # It spares parsing a file that has only a longer name.
            return False
        loose = missing.family in ("rust", "c", "ruby", "jvm")  # There a container may be just a module.
        return any(
            it.name == missing.name
            and (missing.nested or not it.nested or bool(missing.owner and it.container))
            and (loose or missing.nested or bool(it.container) == bool(missing.container))
            for it in source.outline.functions
        )

    def supplies(self, source: Source, mention: Mention) -> bool:
        """For the whole project: a value of that name in the function's own file, or at the top of any."""
        missing = self._missing
        if mention.role is Role.IMPORTS:
            passes_on = source.path == missing.path or basename(source.path).partition(".")[0] in _PACKAGE_FILES
            is_aliased = list(mention.statement[mention.statement.index(missing.name) + 1 :][:1]) == ["as"]
            keeps_name = not is_aliased or mention.statement.count(missing.name) > 1
            return passes_on and keeps_name and not self._is_ours(source, mention.statement)
        if mention.role is not Role.BINDS:
            return False
        if mention.receiver:
            return bool(missing.owner) or mention.receiver in (
                "exports",
                "window",
                "global",
                "globalThis",
                missing.package,
            )
        if missing.owner:  # A field or a property.
            return missing.family == "script" or not any(mention.line in it.lines for it in source.outline.functions)
        line = source.lines[mention.line]
        is_at_top = not line[:1].isspace() and not any(mention.line in it.lines for it in source.outline.functions)
        is_beside = source.path == missing.path or (
            missing.family == "go" and folder_of(source.path) == folder_of(missing.path)
        )
        is_at_top = is_at_top and (missing.family != "script" or not source.imports or line.startswith("export"))
        is_at_top = is_at_top and (is_test(missing.path) or not is_test(source.path))
        # Beside it, an indented line may be under `try:` or in `var (`.
        return is_at_top or (is_beside and not _is_inside_a_definition(source, mention.line))

    def uses(self, source: Source, listed: Sequence[Mention]) -> Iterator[Use]:
        imports = [it for it in listed if it.role is Role.IMPORTS]
        ours = [it for it in imports if self._is_ours(source, it.statement) and not self._names_a_module(it)]
        for mention in ours if not self._missing.owner or self._missing.family in ("jvm", "rust") else ():
            optional = _OPTIONAL_IMPORT.search("\n".join(source.lines[mention.line : mention.line + 8]))
            yield Use(source.path, mention.line + 1, True, not self._is_dynamic and not optional)
        bindings = [it for it in listed if it.role is Role.BINDS and not it.receiver]
        for call in (it for it in listed if it.role is Role.CALLS):
            if call.receiver:
                certain = self._member_call(source, call)
            elif len(ours) < len(imports) or any(_shadows(source, binding, call) for binding in bindings):
                certain = None
            else:
                certain = self._bare_call(source, call, is_imported=bool(ours))
            if certain is not None:
                yield Use(source.path, call.line + 1, False, certain and not self._is_dynamic)

    def _bare_call(self, source: Source, call: Mention, *, is_imported: bool) -> bool | None:
        """Whether it is surely a call to the missing function. None if it surely is not."""
        missing = self._missing
        if missing.owner and missing.family != "rust":
            if missing.family not in _IMPLICIT_SELF or is_builtin(missing.name, missing.family):
                return None
            return self._is_in_its_class(source, call) and not self._may_inherit(source)
        if is_imported:
            return False  # The import is the evidence.
        if source.path != missing.path:
            if missing.family == "go":
                is_near = folder_of(source.path) == folder_of(missing.path) and source.code.tokens[1] == missing.package
                return True if is_near else None
            is_global = missing.family in _ONE_NAMESPACE or (missing.family == "script" and not source.imports)
            if not is_global and not self._imports_all(source, True):
                return None
            if missing.family in ("script", "ruby", "bash", "jvm", "swift") and folder_of(source.path) != folder_of(
                missing.path
            ):
                return False  # A framework or another script may have put a name like it there.
        return not self._imports_all(source, False)

    def _member_call(self, source: Source, call: Mention) -> bool | None:
        missing = self._missing
        if not missing.owner:
            if missing.nested or not call.receiver:
                return None
            if call.receiver in ("crate", "super", "self") and missing.family == "rust":
                return True
            statements = [tokens for _, tokens in import_statements(source) if self._is_ours(source, tokens)]
            if any(self._brings_in(tokens, call.receiver) for tokens in statements):
                return not any(it.role is Role.BINDS and not it.statement for it in mentions(source, call.receiver))
            return False if call.receiver == missing.package or any(call.receiver in it for it in statements) else None
        is_own = call.receiver in _SELF or call.receiver == _go_receiver(source, call)
        if (is_own and self._is_in_its_class(source, call)) or call.receiver == missing.owner:
            return not self._may_inherit(source if is_own else self._home) and not is_builtin_method(missing.name)
        return None if is_builtin_method(missing.name) else False

    def _brings_in(self, statement: Sequence[str], receiver: str) -> bool:
        """Whether an import gives the function's own module that name."""
        package = self._missing.package
        if self._missing.family == "go":
            return receiver == package
        named = re.findall(r"[\w-]+", " ".join(statement))
        return (
            receiver in statement and package in named and (receiver == package or "as" in named or "require" in named)
        )

    def _names_a_module(self, mention: Mention) -> bool:
        """As in `from a.parse import x` and `import parse from "./a"`, which do not ask for a function `parse`."""
        statement, name = mention.statement, self._missing.name
        if self._missing.family == "python":
            asked = statement[statement.index("import") :] if statement[0] == "from" and "import" in statement else ()
            return name not in asked or self._missing.package == name
        if self._missing.family == "script" and "{" not in statement[: statement.index(name)]:
            return bool(self._home) or self._missing.package != name
        after = statement[statement.index(name) + 1 :][:1]
        return list(after) in (["::"], ["."]) or statement[0] in ("package", "mod") or self._missing.package == name

    def _is_ours(self, source: Source, statement: Sequence[str]) -> bool:
        """Whether an import leads into the project, and may lead to the function."""
        missing = self._missing
        parts = missing.path.rpartition(".")[0].split("/")
        if missing.family == "python":
            first = statement[1] if len(statement) > 1 else ""
            if first.startswith("."):
                return True
            roots = ("/".join([*parts[:at], "__init__.py"]) for at, part in enumerate(parts) if part == first)
            return first not in sys.stdlib_module_names and any(not self._history.current(root) for root in roots)
        if quoted := [token.strip('"') for token in statement if token.startswith('"')]:
            if missing.family == "go":
                return any(f"/{it}".endswith(f"/{folder_of(missing.path) or missing.package}") for it in quoted)
            return quoted[-1].startswith((".", "@/", "~/", "#")) or f"/{'/'.join(parts)}".endswith(f"/{quoted[-1]}")
        return not {"crate", "super", "self", missing.package, missing.owner, *parts[-2:-1]}.isdisjoint(statement)

    def _imports_all(self, source: Source, ours: bool) -> bool:
        """Whether a wildcard brings in names from the project, or from outside it."""
        return any(
            "*" in tokens and "as" not in tokens and self._is_ours(source, tokens) == ours
            for _, tokens in import_statements(source)
            if source.language != "java" or "static" in tokens
        )

    def _is_in_its_class(self, source: Source, call: Mention) -> bool:
        missing = self._missing
        is_near = source.path == missing.path or (
            missing.family == "go" and folder_of(source.path) == folder_of(missing.path)
        )
        around = [it for it in source.outline.functions if call.line in it.lines]
        return is_near and bool(around) and around[-1].container == missing.container

    def _may_inherit(self, source: Source | None) -> bool:
        """Unless the class is seen to stand alone, a base, a trait or a mixin may supply the method."""
        owner = re.escape(self._missing.owner)
        if not source or self._missing.family in ("go", "rust", "ruby", "swift", "lua"):
            return True
        stands_alone = (
            rf"\b(?:class|object|struct) {owner}(?: ?\((?:object)?\))?(?::[ \t]*(?:#.*)?\r?$|\s*\{{(?!\s*use\b))"
        )
        return (
            not re.search(stands_alone, source.text, re.MULTILINE) or "partial class" in source.text or "Mixin" in owner
        )


def _shadows(source: Source, binding: Mention, call: Mention) -> bool:
    """Whether a binding is in a function, or at a level, that the call is in too."""
    around = [it for it in source.outline.functions if binding.line in it.lines]
    return not around or call.line in around[0].lines


def _is_inside_a_definition(source: Source, line: int) -> bool:
    """A function or a class, by the nearest line above that is not indented."""
    top = next((n for n in range(line, -1, -1) if source.code.shape_of(n) and not source.lines[n][:1].isspace()), line)
    in_function = any(line in it.lines for it in source.outline.functions)
    return in_function or not {"class", "struct", "interface"}.isdisjoint(source.code.tokens_of(top))


def _go_receiver(source: Source, call: Mention) -> str | None:
    methods = (
        it for it in source.outline.functions if source.language == "go" and it.container and call.line in it.lines
    )
    return next((it.header[2] for it in methods if len(it.header) > 2), None)
