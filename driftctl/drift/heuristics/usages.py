"""Whether the project still reaches for a function that is gone, and whether anything else answers to its name."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from driftctl.drift.heuristics.imports import RUST_ROOTS, Imports, import_statements, keeps_name
from driftctl.drift.heuristics.inheritance import is_dynamic_class, may_inherit
from driftctl.drift.heuristics.mentions import Mention, Role, mentions
from driftctl.drift.heuristics.removed_function import Missing, declared_package, family_of, is_package_file, is_private
from driftctl.drift.history import History
from driftctl.model.source import Function, Source
from driftctl.system.paths import basename, folder_of
from driftctl.text.builtins import is_builtin, is_builtin_method, is_inherited
from driftctl.text.path_kinds import is_test

_ONE_NAMESPACE = ("c", "php", "ruby", "bash", "lua", "jvm", "swift")
"""Where a top-level function can be called from another file without an import of its name."""
_IMPLICIT_SELF = ("jvm", "csharp", "c", "swift", "ruby")
_SELF = ("self", "this", "cls", "Self", "$this", "static")
_EXPORTS = ("exports", "window", "global", "globalThis", "_G")
_OPTIONAL_IMPORT = re.compile(r"except\b.*(?:Import|ModuleNotFound)Error")
_EXPECTS_FAILURE = re.compile(r"[rR]aises\(\(?(?:Attribute|Import|Name)Error")
_ASKS_IF_IT_EXISTS = r"(?:typeof|hasattr\(.*,|function_exists|respond_to\?|defined\?|command -v|declare -[fF])\W+"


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
    named = filter(None, [history.current(missing.path)]) if missing.nested else history.files_naming(missing.name)
    whole_word = re.compile(rf"{re.escape(missing.name)}\b")
    files = [it for it in named if family_of(it.language) == missing.family and whole_word.search(it.text)]
    reach = _Reach(missing, history)
    namesakes = {source: functions for source in files if (functions := reach.namesakes(source))}
    if any(reach.is_shared(it) for functions in namesakes.values() for it in functions):
        return []
    found = {source: list(mentions(source, missing.name)) for source in files if source not in namesakes}
    if any(reach.supplies(source, mention) for source, listed in found.items() for mention in listed):
        return []
    included = f'{basename(missing.path)}"'  # C can include a whole source file, with its static functions.
    callers = [it for it in found if not missing.private or it.path == missing.path or included in it.text]
    return [use for source in callers for use in reach.uses(source, found[source])]


class _Reach:
    def __init__(self, missing: Missing, history: History) -> None:
        self._missing = missing
        self._history = history
        self._home = history.current(missing.path)
        self._imports = Imports(missing, history)

    @cached_property
    def _is_in_doubt(self) -> bool:
        missing = self._missing
        is_open = self._home and (is_dynamic_class if missing.owner else self._imports.is_open)(self._home)
        is_given = bool(missing.owner or missing.family == "ruby") and is_inherited(missing.name, missing.family)
        return bool(is_open) or missing.stand_in or is_given

    def namesakes(self, source: Source) -> list[Function]:
        """A method answers to a method's name, and a free function to a free function's."""
        missing = self._missing
        if missing.name not in source.code.tokens:  # It spares parsing a file that has only a longer name.
            return []
        loose = missing.family in ("rust", "c", "ruby", "jvm")  # There a container may be just a module.
        return [
            it
            for it in source.outline.functions
            if it.name == missing.name
            and (missing.nested or not it.nested or bool(missing.owner and it.container))
            and (loose or missing.nested or bool(it.container) == bool(missing.container))
            and not (missing.family == "rust" and not missing.container and "self" in it.parameters)
        ]

    def is_shared(self, namesake: Function) -> bool:
        """Whether it can answer calls outside its own file or package."""
        missing = self._missing
        if missing.owner or namesake.path == missing.path:
            return True
        if missing.family == "go":
            return folder_of(namesake.path) == folder_of(missing.path) or not self._home
        return missing.family != "c" or not is_private(namesake, "c")

    def supplies(self, source: Source, mention: Mention) -> bool:
        """For the whole project: a value of that name in the function's own file, or at the top of any."""
        missing = self._missing
        if mention.role is Role.IMPORTS:
            is_above = missing.path.startswith(folder_of(source.path))
            passes_on = source.path == missing.path or (is_package_file(source.path) and is_above)
            statement = mention.statement
            return passes_on and keeps_name(statement, missing.name) and not self._imports.is_ours(statement)
        if mention.role is not Role.BINDS or source.language == "java":  # There a variable cannot be called.
            return False
        if mention.receiver:
            return bool(missing.owner) or mention.receiver in (*_EXPORTS, missing.package)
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
        missing = self._missing
        is_guarded = re.search(rf"{_ASKS_IF_IT_EXISTS}[\w.]*\b{re.escape(missing.name)}\b", source.text)
        for mention, certain in self._verdicts(source, listed):
            is_expected = _EXPECTS_FAILURE.search("".join(source.lines[max(0, mention.line - 2) : mention.line + 1]))
            certain = certain and not (self._is_in_doubt or is_guarded or is_expected)
            yield Use(source.path, mention.line + 1, mention.role is Role.IMPORTS, certain)

    def _verdicts(self, source: Source, listed: Sequence[Mention]) -> Iterator[tuple[Mention, bool]]:
        missing, known = self._missing, self._imports
        imports = [it for it in listed if it.role is Role.IMPORTS]
        ours = [it for it in imports if known.is_ours(it.statement) and not known.names_a_module(source, it.statement)]
        for mention in ours if not missing.owner or missing.family in ("jvm", "rust") else ():
            optional = _OPTIONAL_IMPORT.search("\n".join(source.lines[mention.line : mention.line + 8]))
            inherited = missing.owner and missing.family == "jvm" and self._may_inherit(self._home)
            yield mention, not (optional or inherited or known.may_find_it(source, mention.statement))
        bindings = [it for it in listed if it.role is Role.BINDS and not it.receiver and source.language != "java"]
        for call in (it for it in listed if it.role is Role.CALLS):
            if call.receiver:
                certain = self._method_call(source, call) if missing.owner else self._module_call(source, call)
            elif len(ours) < len(imports) or any(_shadows(source, binding, call) for binding in bindings):
                certain = None
            else:
                certain = self._bare_call(source, call, is_imported=bool(ours))
            if certain is not None:
                yield call, certain

    def _bare_call(self, source: Source, call: Mention, *, is_imported: bool) -> bool | None:
        """Whether it is surely a call to the missing function. None if it surely is not."""
        missing = self._missing
        is_open = self._imports.has_wildcard(source, ours=False, line=call.line)
        if missing.owner and missing.family != "rust":
            if missing.family not in _IMPLICIT_SELF or is_builtin(missing.name, missing.family):
                return None
            is_own = self._is_in_its_class(source, call) and not is_open
            return is_own and (missing.private or not self._may_be_a_members(source, call))
        if is_imported:
            return False  # The import is the evidence.
        if source.path != missing.path:
            is_near = folder_of(source.path) == folder_of(missing.path)
            if missing.family == "go":
                return not is_open if is_near and declared_package(source) == missing.package else None
            is_global = missing.family in _ONE_NAMESPACE or (missing.family == "script" and not source.imports)
            if not is_global and not self._imports.has_wildcard(source, ours=True, line=call.line):
                return None
            if missing.family == "bash":  # Unless one script reads the other, it is the name of a program.
                return basename(missing.path) in source.text or bool(
                    self._home and basename(source.path) in self._home.text
                )
            if missing.family in ("script", "ruby", "jvm", "swift") and not is_near:
                return False  # A framework or another script may have put a name like it there.
        if missing.family in _IMPLICIT_SELF and not missing.nested and self._may_be_a_members(source, call):
            return False
        return not is_open and not self._imports.may_come_by_wildcard(source)

    def _module_call(self, source: Source, call: Mention) -> bool | None:
        missing, receiver = self._missing, call.receiver or ""
        if missing.nested or (missing.family == "rust" and call.path[-1] != "::"):
            return None
        if missing.family == "rust" and call.path[0] in RUST_ROOTS:
            return receiver in (*RUST_ROOTS, missing.package)
        statements = [tokens for _, tokens in import_statements(source) if self._imports.is_ours(tokens)]
        if any(
            self._imports.brings_in(it, receiver) and (len(call.path) < 3 or call.path[0] in it) for it in statements
        ):
            return not any(it.role is Role.BINDS and not it.statement for it in mentions(source, receiver))
        may_extend = missing.path.endswith(".kt") and not is_builtin_method(missing.name)
        return False if may_extend or receiver == missing.package or any(receiver in it for it in statements) else None

    def _method_call(self, source: Source, call: Mention) -> bool | None:
        missing = self._missing
        is_common = is_builtin_method(missing.name)
        is_own = len(call.path) < 3 and (call.receiver in _SELF or call.receiver == _go_receiver(source, call))
        if is_own and self._is_in_its_class(source, call):
            return not is_common and (missing.private or not self._may_inherit(source))
        if missing.family == "lua" and self._home and _is_lua_module(missing.owner, self._home):
            is_at_home = source.path == missing.path and call.receiver == missing.owner
            return is_at_home or self._module_call(source, call)
        if call.receiver != missing.owner:
            return None if is_common else False
        statements = [tokens for _, tokens in import_statements(source) if missing.owner in tokens]
        if not all(map(self._imports.is_ours, statements)):
            return False  # A library may have a class of that name.
        return not is_common and not self._may_inherit(self._home)

    def _is_in_its_class(self, source: Source, call: Mention) -> bool:
        missing = self._missing
        is_near = source.path == missing.path or (
            missing.family == "go" and folder_of(source.path) == folder_of(missing.path)
        )
        around = [it for it in source.outline.functions if call.line in it.lines]
        return is_near and bool(around) and around[-1].container == missing.container

    def _may_inherit(self, source: Source | None) -> bool:
        return may_inherit(self._missing.owner, source, self._history)

    def _may_be_a_members(self, source: Source, call: Mention) -> bool:
        """Whether a bare name may be a method of a class round the call, or of the receiver of a Kotlin lambda."""
        caller = next((it for it in source.outline.functions if call.line in it.lines), None)
        if not caller:
            return source.language in ("kotlin", "ruby", "swift", "scala") and source.lines[call.line][:1].isspace()
        if source.language == "kotlin" and source.path != self._missing.path:
            opens_lambda = any(it.isidentifier() and after == "{" for it, after in pairwise(caller.body))
            if opens_lambda or (".", caller.name) in pairwise(caller.header):
                return True
        return any(may_inherit(it, source, self._history) for it in caller.container.split(".") if it)


def _shadows(source: Source, binding: Mention, call: Mention) -> bool:
    """Whether a binding is in a function, or at a level, that the call is in too."""
    around = [it for it in source.outline.functions if binding.line in it.lines]
    return not around or call.line in around[0].lines


def _is_inside_a_definition(source: Source, line: int) -> bool:
    """A function or a class, by the nearest line above that is not indented."""
    top = next((n for n in range(line, -1, -1) if source.code.shape_of(n) and not source.lines[n][:1].isspace()), line)
    in_function = any(line in it.lines for it in source.outline.functions)
    return in_function or not {"class", "struct", "interface"}.isdisjoint(source.code.tokens_of(top))


def _is_lua_module(table: str, source: Source) -> bool:
    """The file returns the table, and only calls its members by name."""
    is_filled = re.search(
        rf"setmetatable|\b{re.escape(table)}(?:\[| = [^{{])|[(,]\s*{re.escape(table)}\s*[,)]", source.text
    )
    return list(source.code.tokens[-2:]) == ["return", table] and not is_filled


def _go_receiver(source: Source, call: Mention) -> str | None:
    methods = (
        it for it in source.outline.functions if source.language == "go" and it.container and call.line in it.lines
    )
    return next((it.header[2] for it in methods if len(it.header) > 2), None)
