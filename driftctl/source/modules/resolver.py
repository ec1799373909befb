"""Follows a reference through the project's modules, to the file that has the name."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from driftctl.model.imports import FileTree, Reference
from driftctl.model.source import Source
from driftctl.source.function_parser import parse_tree
from driftctl.source.modules.files import Files
from driftctl.source.modules.global_names import is_go_global, is_python_global, is_script_global
from driftctl.source.modules.go_paths import GoPaths
from driftctl.source.modules.go_syntax import GoSyntax
from driftctl.source.modules.python_paths import PythonPaths
from driftctl.source.modules.python_syntax import PythonSyntax
from driftctl.source.modules.script_paths import ScriptPaths
from driftctl.source.modules.script_syntax import ScriptSyntax
from driftctl.source.modules.syntax import ModuleSyntax, has_word
from driftctl.source.source_cache import FileVersion
from driftctl.system.paths import folder_of

SYNTAXES: dict[str, type[ModuleSyntax]] = {"python": PythonSyntax, "go": GoSyntax}
SYNTAXES |= dict.fromkeys(("javascript", "typescript", "tsx"), ScriptSyntax)
_DECLARES_GLOBALS = re.compile(rb"declare global\s*\{")


class Status(Enum):
    FOUND = auto()
    NAME_MISSING = auto()
    MODULE_MISSING = auto()
    DOUBTFUL = auto()
    """The module is in the project and does not show the name, but may get it in a way that cannot be followed."""
    UNKNOWN = auto()


class Resolution(NamedTuple):
    status: Status
    files: Sequence[str] = ()
    """The files that it came through, ending with the one that has it. If it is not found, those searched."""

    @property
    def is_missing(self) -> bool:
        return self.status in (Status.NAME_MISSING, Status.MODULE_MISSING)


def syntax_of(source: Source | None) -> ModuleSyntax | None:
    return _syntax_of(source) if isinstance(source, FileVersion) else None


@lru_cache(maxsize=64)
def _syntax_of(source: FileVersion) -> ModuleSyntax | None:
    if not source.grammar or source.language not in SYNTAXES:
        return None
    return SYNTAXES[source.language](source.path, source.raw, parse_tree(source.path, source.raw, source.grammar))


class Resolver:
    def __init__(self, tree: FileTree) -> None:
        self.files = Files(tree)
        self._python, self._script, self._go = PythonPaths(self.files), ScriptPaths(self.files), GoPaths(self.files)
        self._syntaxes: dict[str, ModuleSyntax | None] = {}
        self._locations: dict[tuple[str, str, type], list[str] | None] = {}

    def syntax(self, path: str) -> ModuleSyntax | None:
        if path not in self._syntaxes:
            self._syntaxes[path] = syntax_of(self.files.source(path))
        return self._syntaxes[path]

    def resolve(self, importer: ModuleSyntax, reference: Reference, *, at: str | None = None) -> Resolution:
        """Resolve one of a file's references, as if the file were `at` that path."""
        path = at or importer.path
        if not reference.module:
            return self._resolve_bare(importer, path, reference)
        is_python = isinstance(importer, PythonSyntax)
        files = self._locate(importer, path, reference.module)
        if files is None or (is_python and self._is_intercepted(importer, path, reference, exists=bool(files))):
            return Resolution(Status.UNKNOWN)
        if not files:
            return Resolution(Status.MODULE_MISSING)
        if not reference.name:
            return Resolution(Status.FOUND, files[:1])
        found = self._find(files, reference.name, set())
        return self._or_submodule(found, files, reference.name) if is_python else found

    def wildcard_names(self, module: ModuleSyntax, wildcard: str) -> set[str]:
        """Return the names that one of a module's wildcards may bring in from the project."""
        paths = list(self._locate(module, module.path, wildcard) or ())
        names: set[str] = set()
        for path in paths:
            if inner := self.syntax(path):
                names |= inner.exported - {"default"}
                paths += [
                    it for spec in inner.wildcards for it in self._locate(inner, path, spec) or () if it not in paths
                ]
        return names

    def _locate(self, importer: ModuleSyntax, path: str, module: str) -> list[str] | None:
        key = (folder_of(path) if isinstance(importer, ScriptSyntax) else path, module, type(importer))
        if key not in self._locations:
            is_python, is_go = isinstance(importer, PythonSyntax), isinstance(importer, GoSyntax)
            self._locations[key] = (self._python if is_python else self._go if is_go else self._script).locate(
                path, module
            )
        return self._locations[key]

    def _find(self, files: Sequence[str], name: str, seen: set[str], *, by_wildcard: bool = False) -> Resolution:
        """Look for an exported name in the files of one module, and in the modules that they re-export."""
        status, searched = Status.NAME_MISSING, list(files)
        for path in (it for it in files if it not in seen):
            seen.add(path)
            if not (source := self.files.source(path)):
                status = status if path.endswith("__init__.py") else Status.DOUBTFUL
                continue
            is_go = any(it.endswith(".go") for it in files)
            if is_go and source.raw and not has_word(source.raw, name):
                continue
            if not (module := self.syntax(path)):
                return Resolution(Status.UNKNOWN)
            if by_wildcard and not module.passes_to_wildcard(name):
                continue
            if name in module.exported:
                return Resolution(Status.FOUND, [path])
            inner = self._through_wildcards(module, name, seen) if not is_go else Resolution(Status.NAME_MISSING)
            if inner.status in (Status.FOUND, Status.UNKNOWN):
                return Resolution(inner.status, [path, *inner.files])
            if by_wildcard and isinstance(module, PythonSyntax) and self._is_listed_or_submodule(module, name):
                return Resolution(Status.UNKNOWN)  # It is a submodule, or else the stale `__all__` is reported.
            searched += inner.files
            if module.may_hide(name):
                return Resolution(Status.UNKNOWN)
            if inner.status is Status.DOUBTFUL or module.may_compute(name):
                status = Status.DOUBTFUL
        return Resolution(status, searched)

    def _is_listed_or_submodule(self, module: PythonSyntax, name: str) -> bool:
        return name in module.public_names or bool(self._python.submodule([module.path], name))

    def _through_wildcards(self, module: ModuleSyntax, name: str, seen: set[str]) -> Resolution:
        status, searched = Status.NAME_MISSING, list[str]()
        for wildcard in module.wildcards if name != "default" else ():
            files = self._locate(module, module.path, wildcard)
            found = self._find(files, name, seen, by_wildcard=True) if files else Resolution(Status.UNKNOWN)
            if found.status is Status.FOUND:
                return found
            searched += found.files
            if not found.is_missing and status is not Status.UNKNOWN:
                status = found.status
        return Resolution(status, searched)

    def _or_submodule(self, found: Resolution, files: Sequence[str], name: str) -> Resolution:
        if found.status is Status.FOUND or (submodule := self._python.submodule(list(files), name)) == []:
            return found
        return Resolution(Status.FOUND, submodule[:1]) if submodule else Resolution(Status.UNKNOWN)

    def _is_intercepted(self, importer: ModuleSyntax, path: str, reference: Reference, *, exists: bool) -> bool:
        """Whether a package above a Python module may supply something else under the module's name."""
        module = reference.module
        while (name := module.rpartition(".")[2]) and (module := module.removesuffix(name)):
            module = module[:-1] if module.strip(".") else module
            if exists and reference.verb == "import":
                break
            for package in filter(None, map(self.syntax, self._locate(importer, path, module) or ())):
                is_attribute = reference.verb != "import" and (name in package.exported or package.may_compute(name))
                if is_attribute or (package.is_dynamic and not exists):
                    return True
        return False

    def _resolve_bare(self, importer: ModuleSyntax, path: str, reference: Reference) -> Resolution:
        """Resolve a name that is used without an import, in the scope of the file and its package."""
        name, own = reference.name, self.syntax(path)
        if own and name in own.declared:
            is_global = isinstance(own, ScriptSyntax) and not own.is_module
            return Resolution(Status.UNKNOWN if is_global else Status.FOUND, [path])
        if isinstance(importer, GoSyntax):
            return self._find_in_go_package(importer, path, name)
        if isinstance(importer, ScriptSyntax):
            is_supplied = is_script_global(name) or self._is_ambient(name)
            return Resolution(Status.UNKNOWN if is_supplied else Status.NAME_MISSING, [path])
        found = self._through_wildcards(own or importer, name, {path})
        if reference.verb == "export":
            found = self._or_submodule(found, [path], name)
        if found.status is Status.FOUND or is_python_global(name):
            return Resolution(found.status if found.status is Status.FOUND else Status.UNKNOWN, [path, *found.files])
        is_lazy = reference.verb == "export" and importer.may_compute(name)
        # Importing a submodule also binds its name in the package.
        is_submodule = bool(self._python.submodule([path], name))
        is_sure = found.is_missing and not (importer.is_dynamic or is_lazy or is_submodule)
        return Resolution(Status.NAME_MISSING if is_sure else Status.DOUBTFUL, [path, *found.files])

    def _find_in_go_package(self, importer: GoSyntax, path: str, name: str) -> Resolution:
        files = self._go.package_files(path, folder_of(path))
        for file in files:
            if (source := self.files.source(file)) and (not source.raw or has_word(source.raw, name)):
                other = self.syntax(file)
                if not isinstance(other, GoSyntax) or other.may_hide(name):
                    return Resolution(Status.UNKNOWN)
                if other.package == importer.package and name in other.declared:
                    return Resolution(Status.FOUND, [file])
        if is_go_global(name):
            return Resolution(Status.UNKNOWN)
        found = (
            self._through_wildcards(importer, name, set()) if name[:1].isupper() else Resolution(Status.NAME_MISSING)
        )
        return found if found.status is Status.FOUND else Resolution(found.status, files)

    def _is_ambient(self, name: str) -> bool:
        """Whether the project may declare the name as a global, or a framework may import it automatically."""
        tree = self.files.tree
        if any(map(tree.files_named, ("nuxt.config.ts", "nuxt.config.js", "auto-imports.d.ts"))):
            return True
        for path in tree.files_with_word(name):
            if (source := self.files.source(path)) and has_word(source.raw, name):
                is_set = re.search(rf"\b(?:globalThis|window|global)\.{re.escape(name)}\s*=", source.text)
                if is_set or path.endswith(".d.ts") or _DECLARES_GLOBALS.search(source.raw):
                    return True
        return False
