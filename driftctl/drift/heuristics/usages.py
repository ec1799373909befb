"""Finds the calls and imports of a removed function that remain, unless something else supplies its name.

This goes by names. It covers what `source/modules` cannot resolve: methods, nested functions, global scripts, and
the languages other than Python, JavaScript, TypeScript and Go.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from driftctl.drift.heuristics.imports import RUST_ROOTS, ImportMatcher, import_statements, imports_name
from driftctl.drift.heuristics.inheritance import is_dynamic_class, may_inherit
from driftctl.drift.heuristics.mentions import Mention, Role, find_mentions
from driftctl.drift.heuristics.removed_function import (
    RemovedFunction,
    Use,
    family_of,
    is_package_file,
    is_private,
)
from driftctl.drift.history import History
from driftctl.model.source import Function, Source
from driftctl.system.paths import basename, folder_of
from driftctl.text.builtins import is_builtin, is_builtin_method, is_inherited
from driftctl.text.path_kinds import is_test

_RESOLVED_FAMILIES = ("python", "script", "go")
_GLOBAL_NAMESPACE = ("c", "php", "ruby", "bash", "lua", "jvm", "swift")
"""The language families in which another file can call a top-level function without importing its name."""
_IMPLICIT_SELF = ("jvm", "csharp", "c", "swift", "ruby", "elixir")
_SELF = ("self", "this", "cls", "Self", "$this", "static")
_EXPORTS = ("exports", "window", "global", "globalThis", "_G")
_SETS_PATH = re.compile(r"(?<![\w#])PATH\+?=")
_EXPECTS_FAILURE = re.compile(r"[rR]aises\(\(?(?:Attribute|Import|Name)Error")
_EXISTENCE_CHECK = r"(?:typeof|hasattr\(.*,|function_exists|respond_to\?|defined\?|command -v|declare -[fF])\W+"


def find_remaining_uses(removed: RemovedFunction, history: History) -> list[Use]:
    """Return the uses of the function that remain in the project, or none if something else supplies its name."""
    is_resolved = removed.family in ("python", "go") and not removed.container
    if is_resolved or (not removed.owner and is_builtin(removed.name, removed.family)):
        return []
    finder = _UseFinder(removed, history)
    named = filter(None, [finder.own_file]) if removed.nested else history.files_containing_name(removed.name)
    whole_word = re.compile(rf"{re.escape(removed.name)}\b")
    files = [it for it in named if family_of(it.language) == removed.family and whole_word.search(it.text)]
    namesakes = {source: functions for source in files if (functions := finder.find_namesakes(source))}
    if any(finder.is_visible(it) for functions in namesakes.values() for it in functions):
        return []
    by_file = {source: list(find_mentions(source, removed.name)) for source in files if source not in namesakes}
    if any(finder.supplies_name(source, mention) for source, mentions in by_file.items() for mention in mentions):
        return []
    included = f'{basename(removed.path)}"'  # C can include a whole source file, with its static functions.
    callers = [it for it in by_file if not removed.private or it.path == removed.path or included in it.text]
    return [use for source in callers for use in finder.find_uses(source, by_file[source])]


class _UseFinder:
    """Each `_*_call` method returns True for a certain use of the function, False for a possible one, else None."""

    def __init__(self, removed: RemovedFunction, history: History) -> None:
        self._removed = removed
        self._history = history
        self.own_file = history.current_source(removed.path)
        self._imports = ImportMatcher(removed, history)

    @cached_property
    def _may_be_supplied(self) -> bool:
        removed, own_file = self._removed, self.own_file
        is_dynamic = is_dynamic_class if removed.owner else self._imports.is_dynamic_module
        inherited = bool(removed.owner or removed.family == "ruby") and is_inherited(removed.name, removed.family)
        return bool(own_file and is_dynamic(own_file)) or removed.stand_in or inherited

    def find_namesakes(self, source: Source) -> list[Function]:
        """Return the file's functions of the same name: methods for a method, and free functions for a free one."""
        removed = self._removed
        if removed.name not in source.code.tokens:  # This avoids parsing a file that has only a longer name.
            return []
        loose = removed.family in ("rust", "c", "ruby", "jvm")  # In these a container may be just a module.
        return [
            other
            for other in source.outline.functions
            if other.name == removed.name
            and (removed.nested or not other.nested or bool(removed.owner and other.container))
            and (loose or removed.nested or bool(other.container) == bool(removed.container))
            and not (removed.family == "rust" and not removed.container and "self" in other.parameters)
        ]

    def is_visible(self, namesake: Function) -> bool:
        """Whether a function of the same name can be called from outside its own file or package."""
        removed = self._removed
        if removed.owner or namesake.path == removed.path:
            return True
        return removed.family != "c" or not is_private(namesake, "c")

    def supplies_name(self, source: Source, mention: Mention) -> bool:
        """Whether a mention supplies the name to the whole project, from the function's file or any top level."""
        removed = self._removed
        if mention.role is Role.IMPORTS:
            is_above = removed.path.startswith(folder_of(source.path))
            reexports = source.path == removed.path or (is_package_file(source.path) and is_above)
            statement = mention.statement
            return reexports and imports_name(statement, removed.name) and not self._imports.is_internal(statement)
        if mention.role is not Role.BINDS or source.language == "java":  # In Java a variable cannot be called.
            return False
        if mention.receiver:
            return bool(removed.owner) or mention.receiver in (*_EXPORTS, removed.package)
        in_function = bool(source.outline.functions_at(mention.line))
        if removed.owner:  # The mention may be a field or a property.
            return removed.family == "script" or not in_function
        line = source.lines[mention.line]
        is_global = not line[:1].isspace() and (is_test(removed.path) or not is_test(source.path))
        is_global = is_global and (removed.family != "script" or not source.imports or line.startswith("export"))
        # In the function's own module an indented line counts too, as it may be under `try:` or in `var (`.
        return not in_function and (is_global or (self._is_same_module(source) and not _is_in_class(source, mention)))

    def find_uses(self, source: Source, mentions: Sequence[Mention]) -> Iterator[Use]:
        classified = list(self._classify_mentions(source, mentions))
        guard = rf"{_EXISTENCE_CHECK}[\w.]*\b{re.escape(self._removed.name)}\b"
        is_guarded = any(certain for _, certain in classified) and re.search(guard, source.text)
        for mention, certain in classified:
            is_expected = _EXPECTS_FAILURE.search("".join(source.lines[max(0, mention.line - 2) : mention.line + 1]))
            certain = certain and not (self._may_be_supplied or is_guarded or is_expected)
            yield Use(source.path, mention.line + 1, "import" if mention.role is Role.IMPORTS else "call", certain)

    def _classify_mentions(self, source: Source, mentions: Sequence[Mention]) -> Iterator[tuple[Mention, bool]]:
        """Yield each import or call that may mean the function, with whether it surely does."""
        removed, owner, matcher = self._removed, self._removed.owner, self._imports
        imports = [it for it in mentions if it.role is Role.IMPORTS]
        internal = [
            it for it in imports if removed.family not in _RESOLVED_FAMILIES and matcher.is_internal(it.statement)
        ]
        internal = [it for it in internal if not matcher.refers_to_module(it.statement)]
        for mention in internal if not owner or removed.family in ("jvm", "rust") else ():
            inherited = owner and removed.family == "jvm" and may_inherit(owner, self.own_file, self._history)
            yield mention, not inherited
        bindings = [it for it in mentions if it.role is Role.BINDS and not it.receiver and source.language != "java"]
        for call in (it for it in mentions if it.role is Role.CALLS):
            if call.receiver:
                certain = self._method_call(source, call) if owner else self._module_call(source, call)
            elif len(internal) < len(imports) or any(_shadows(source, binding, call) for binding in bindings):
                certain = None
            else:
                certain = self._bare_call(source, call, is_imported=bool(internal))
            if certain is not None:
                yield call, certain

    def _bare_call(self, source: Source, call: Mention, *, is_imported: bool) -> bool | None:
        removed = self._removed
        has_external_wildcard = self._imports.has_wildcard(source, internal=False, line=call.line)
        if removed.owner and removed.family != "rust":
            if removed.family not in _IMPLICIT_SELF or is_builtin(removed.name, removed.family):
                return None
            is_own = self._is_in_own_class(source, call) and not has_external_wildcard
            return is_own and (removed.private or not self._may_be_member_call(source, call))
        if is_imported:
            return False  # The import itself is reported as the certain use.
        if removed.family == "bash" and _SETS_PATH.search(source.text):
            return False  # The function may have given way to a program of the same name.
        if source.path != removed.path:
            is_same_folder = folder_of(source.path) == folder_of(removed.path)
            is_global = removed.family in _GLOBAL_NAMESPACE or (removed.family == "script" and not source.imports)
            if not is_global and not self._imports.has_wildcard(source, internal=True, line=call.line):
                return None
            if removed.family == "bash":  # Unless one script sources the other, the name may be that of a program.
                own_text = self.own_file.text if self.own_file else ""
                return basename(removed.path) in source.text or basename(source.path) in own_text
            if removed.family in ("script", "ruby", "jvm", "swift") and not is_same_folder:
                return False  # A framework or another script may define the same name.
        if removed.family in _IMPLICIT_SELF and not removed.nested and self._may_be_member_call(source, call):
            return False
        return not has_external_wildcard

    def _module_call(self, source: Source, call: Mention) -> bool | None:
        removed, receiver = self._removed, call.receiver or ""
        if (
            removed.nested
            or removed.family in _RESOLVED_FAMILIES
            or (removed.family == "rust" and call.path[-1] != "::")
        ):
            return None
        if removed.family == "rust" and call.path[0] in RUST_ROOTS:
            return receiver in (*RUST_ROOTS, removed.package)
        statements = [tokens for _, tokens in import_statements(source) if self._imports.is_internal(tokens)]
        module_imports = (it for it in statements if self._imports.imports_module_as(it, receiver))
        if any(len(call.path) < 3 or call.path[0] in it for it in module_imports):
            return not any(it.role is Role.BINDS and not it.statement for it in find_mentions(source, receiver))
        may_be_extension = removed.path.endswith(".kt") and not is_builtin_method(removed.name)
        may_be_own_module = receiver == removed.package or any(receiver in it for it in statements)
        return False if may_be_extension or may_be_own_module else None

    def _method_call(self, source: Source, call: Mention) -> bool | None:
        removed = self._removed
        is_common = is_builtin_method(removed.name)
        is_own = len(call.path) < 3 and (call.receiver in _SELF or call.receiver == _go_receiver(source, call))
        if is_own and self._is_in_own_class(source, call):
            return not is_common and (removed.private or not may_inherit(removed.owner, source, self._history))
        if removed.family == "lua" and self.own_file and _is_lua_module(removed.owner, self.own_file):
            is_in_own_file = source.path == removed.path and call.receiver == removed.owner
            return is_in_own_file or self._module_call(source, call)
        if call.receiver != removed.owner:
            return None if is_common else False
        statements = [tokens for _, tokens in import_statements(source) if removed.owner in tokens]
        if not all(map(self._imports.is_internal, statements)):
            return False  # A library may have a class of that name.
        return not is_common and not may_inherit(removed.owner, self.own_file, self._history)

    def _is_same_module(self, source: Source) -> bool:
        path = self._removed.path
        return source.path == path or (self._removed.family == "go" and folder_of(source.path) == folder_of(path))

    def _is_in_own_class(self, source: Source, call: Mention) -> bool:
        around = source.outline.functions_at(call.line) if self._is_same_module(source) else []
        return bool(around) and around[-1].container == self._removed.container

    def _may_be_member_call(self, source: Source, call: Mention) -> bool:
        """Whether a bare name may be a method of a class around the call, or of the receiver of a Kotlin lambda."""
        caller = next(iter(source.outline.functions_at(call.line)), None)
        if not caller:
            return source.language in ("kotlin", "ruby", "swift", "scala") and source.lines[call.line][:1].isspace()
        if source.language == "kotlin" and source.path != self._removed.path:
            opens_lambda = any(it.isidentifier() and after == "{" for it, after in pairwise(caller.body))
            if opens_lambda or (".", caller.name) in pairwise(caller.header):
                return True
        return any(may_inherit(it, source, self._history) for it in caller.container.split(".") if it)


def _shadows(source: Source, binding: Mention, call: Mention) -> bool:
    """Whether the binding is outside every function, or in the same outermost function as the call."""
    around = source.outline.functions_at(binding.line)
    return not around or call.line in around[0].lines


def _is_in_class(source: Source, mention: Mention) -> bool:
    """Whether the nearest unindented line of code at or above the mention opens a class, struct or interface."""
    tops = (n for n in range(mention.line, -1, -1) if source.code.shape_of(n) and not source.lines[n][:1].isspace())
    return not {"class", "struct", "interface"}.isdisjoint(source.code.tokens_of(next(tops, mention.line)))


def _is_lua_module(table: str, source: Source) -> bool:
    """Whether the file returns the table, and cannot add members to it other than by name."""
    name = re.escape(table)
    is_dynamic = re.search(rf"setmetatable|\b{name}(?:\[| = [^{{])|[(,]\s*{name}\s*[,)]", source.text)
    return list(source.code.tokens[-2:]) == ["return", table] and not is_dynamic


def _go_receiver(source: Source, call: Mention) -> str | None:
    around = source.outline.functions_at(call.line) if source.language == "go" else []
    return next((it.header[2] for it in around if it.container and len(it.header) > 2), None)
