"""Describes a removed or renamed function, using the file as it was before the step, and the uses that remain."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from driftctl.model.imports import BrokenReference
from driftctl.model.source import Function, Source
from driftctl.system.paths import basename, folder_of

_FAMILIES = {"javascript": "script", "typescript": "script", "tsx": "script", "cpp": "c"} | dict.fromkeys(
    ("java", "kotlin", "scala"), "jvm"
)
_PACKAGE_FILES = ("__init__", "index", "mod", "lib", "init")
_PACKAGE_DECLARATION = re.compile(r"^[ \t]*package[ \t]+([\w.]+)", re.MULTILINE)
_FIXTURE = re.compile(r'@ (?:pytest\w* \. )?fixture\b(?: \((?:(?! def ).)*?\bname = "(\w+)")?')
_RUST_BLOCK = re.compile(r"\s*(?:pub\S* )?(?:unsafe )?(?:impl|trait|mod)\b")


@dataclass(frozen=True)
class RemovedFunction:
    """A function that no longer exists under this name. Its fields are stored as JSON in a finding's evidence."""

    name: str
    container: str
    path: str
    family: str
    nested: bool
    package: str
    """The name by which other files refer to its module."""
    private: bool = False
    """Whether only its own file could call it."""
    stand_in: bool = False
    """Whether it replaced, wrapped or overrode an external function, which its callers may now reach instead."""
    is_fixture: bool = False

    @classmethod
    def from_function(cls, function: Function, source: Source, path: str) -> "RemovedFunction":
        family = family_of(source.language)
        declared = declared_package(source) if family in ("go", "jvm") else ""
        package = declared or (basename(folder_of(path)) if is_package_file(path) else stem_of(path))
        private, stand_in = is_private(function, family), _is_stand_in(function, source)
        removed = cls(function.name, function.container, path, family, function.nested, package, private, stand_in)
        if family != "python" or function.nested or not (fixture := _FIXTURE.search(" ".join(function.header))):
            return removed
        return replace(removed, name=fixture[1] or function.name, is_fixture=True)

    @property
    def owner(self) -> str:
        """The name of the class that the function belonged to, or "" if it was not a method."""
        return "" if self.nested else self.container.rpartition(".")[2]


class Use(NamedTuple):
    path: str
    line: int
    """Counted from 1."""
    verb: str
    certain: bool

    @classmethod
    def of(cls, broken: BrokenReference) -> "Use":
        return cls(broken.path, broken.reference.line, broken.reference.verb, broken.certain)


def describe_uses(uses: Sequence[Use], what: str = "it") -> str:
    first = min(uses, key=lambda it: (it.path, it.line))
    others = len({use.path for use in uses}) - 1
    text = f"{first.path}:{first.line} " + (f"still {first.verb}s" if first.certain else f"may still {first.verb}")
    more = f", and so {'does 1 more file' if others == 1 else f'do {others} more files'}" if others else ""
    return f"{text} {what}{more}"


def family_of(language: str | None) -> str:
    """Return the group of languages that can call each other. JavaScript and TypeScript are the family "script"."""
    return _FAMILIES.get(language or "", language or "")


def stem_of(path: str) -> str:
    return basename(path).partition(".")[0]


def is_package_file(path: str) -> bool:
    return stem_of(path) in _PACKAGE_FILES


def declared_package(source: Source) -> str:
    return found[1] if (found := _PACKAGE_DECLARATION.search(source.text)) else ""


def is_private(function: Function, family: str) -> bool:
    modifiers = function.header[: function.header.index(function.name)] if function.name in function.header else ()
    if family == "c":
        return "static" in modifiers and not function.container and function.path.endswith((".c", ".cc", ".cpp"))
    if family == "lua":
        return "local" in modifiers
    # Scala's `private[p]` is visible to a whole package.
    return family in ("jvm", "swift", "script") and "private" in modifiers and "[" not in modifiers


def _is_stand_in(function: Function, source: Source) -> bool:
    above = source.lines[: function.start_line - 1]
    match family_of(source.language):
        case "c":
            last = next((n for n in reversed(range(len(above))) if source.code.shape_of(n)), None)
            return last is not None and bool(re.match(r"\s*#\s*(?:if|el)", above[last]))
        case "php":
            return bool(re.search(rf"function_exists\(.*\b{re.escape(function.name)}\b", source.text))
        case "bash":
            return function.name in function.body
        case "rust" if function.container:
            block = next((line for line in reversed(above) if _RUST_BLOCK.match(line)), "")
            return bool(re.search(r"\b(?:for|trait)\b", block))
    return False
