"""Guesses from an import's tokens whether it leads to a removed function, where `source/modules` cannot tell."""

import re
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise

from driftctl.drift.heuristics.removed_function import RemovedFunction
from driftctl.drift.history import History
from driftctl.model.source import Source

Statement = Sequence[str]

_IMPORT_KEYWORDS = frozenset(
    {"import", "from", "use", "pub", "export", "const", "let", "var", "local", "using", "mod", "package", "require"}
)
_DYNAMIC_MODULE = re.compile(
    r"^def __getattr__|globals\(\)(?:\[|\.update)|Object\.assign\((?:module\.)?exports|\bexports\[|^\s*include!\("
    r"|\.\.\.require\(|exports = require\(|\b__index = ",
    re.MULTILINE,
)
_NAMESPACE_IMPORT = re.compile(
    r'^\s*(?:using (?:static|namespace)\b|(?:import )?\. "[\w./-]+"\s*$|import [\w.]+\._\s*$)', re.MULTILINE
)
RUST_ROOTS = ("crate", "super", "self")


def import_statements(source: Source) -> list[tuple[range, Statement]]:
    """Return the lines and the tokens of each import statement."""
    code = source.code
    lines = {line for line in source.imports if line < len(source.lines)}
    for line in sorted(lines):
        while source.lines[line].rstrip().endswith("\\") and (line := line + 1) < len(source.lines):
            lines.add(line)
    starts: list[int] = []
    for line in sorted(lines):
        if (tokens := code.tokens_of(line)) and (not starts or line - 1 not in lines or tokens[0] in _IMPORT_KEYWORDS):
            starts.append(line)
    statements = []
    for start, following in pairwise([*starts, len(source.lines)]):
        end = next(line for line in range(start, following + 1) if line == following or line not in lines)
        statements.append((range(start, end), code.tokens[code.starts[start] : code.starts[end]]))
    return statements


def imports_name(statement: Statement, name: str) -> bool:
    """Whether the statement imports the name as it is, without an alias."""
    return any(token == name and "as" not in statement[n + 1 : n + 2] for n, token in enumerate(statement))


class ImportMatcher:
    """Answers questions about import statements with respect to one removed function."""

    def __init__(self, removed: RemovedFunction, history: History) -> None:
        self._removed = removed
        self._history = history
        self._parts = removed.path.rpartition(".")[0].split("/")

    def is_internal(self, statement: Statement) -> bool:
        """Whether the statement imports from the project, and so may lead to the function."""
        removed, parts = self._removed, self._parts
        if removed.family == "python":
            first = statement[1] if len(statement) > 1 else ""
            return first.startswith(".") or (first not in sys.stdlib_module_names and bool(self._sys_paths(first)))
        if quoted := _string_literals(statement):
            module = quoted[-1].replace(".", "/") if removed.family == "lua" else quoted[-1]
            return quoted[-1].startswith((".", "@/", "~/", "#")) or f"/{'/'.join(parts)}".endswith(f"/{module}")
        if removed.family == "rust":
            root = next(iter(re.findall(r"\b(?:use|mod) \W*(\w+)", " ".join(statement))), "")
            return root in (*RUST_ROOTS, removed.package, removed.owner) or root == self._crate_name()
        if removed.family == "jvm":
            path = "".join(token for token in statement[1:] if token != "static")
            return path.startswith(f"{removed.package}.{removed.container}")
        return not {removed.package, removed.owner, *parts[-2:-1]}.isdisjoint(statement)

    def has_wildcard(self, source: Source, *, internal: bool, line: int = -1) -> bool:
        """Whether a wildcard imports names from the project or, if `internal` is false, from outside it."""
        if not internal and source.language not in ("python", "bash") and _NAMESPACE_IMPORT.search(source.text):
            return True
        return any(self.is_internal(it) == internal for it in _wildcards(source, line))

    def is_dynamic_module(self, source: Source) -> bool:
        """Whether a module may have names that are not defined in the project."""
        return bool(_DYNAMIC_MODULE.search(source.text)) or self.has_wildcard(source, internal=False)

    def refers_to_module(self, statement: Statement) -> bool:
        """Whether the name means a module here, like `parse` in `use a::parse::x`."""
        name, package = self._removed.name, self._removed.package
        after = statement[statement.index(name) + 1 :][:1]
        return list(after) in (["::"], ["."]) or statement[0] in ("package", "mod") or package == name

    def imports_module_as(self, statement: Statement, receiver: str) -> bool:
        """Whether the statement imports the function's module under the name `receiver`."""
        package = self._removed.package
        named = re.findall(r"[\w-]+", " ".join(statement))
        is_renamed = receiver == package or "as" in named or "require" in named
        return receiver in statement and package in named and is_renamed

    def _sys_paths(self, top: str) -> list[str]:
        """Return the folders from which Python would find the function's module, given its top-level package."""
        folders = (self._parts[:depth] for depth, part in enumerate(self._parts) if part == top)
        return ["/".join(it) for it in folders if not self._history.current_source("/".join([*it, "__init__.py"]))]

    def _crate_name(self) -> str | None:
        names = (re.search(r'^name\s*=\s*"(.*?)"', text, re.MULTILINE) for _, text in self._manifests("Cargo.toml"))
        return next((name[1].replace("-", "_") for name in names if name), None)

    def _manifests(self, name: str) -> Iterator[tuple[str, str]]:
        """Yield the folder and text of each file of this name above the function's file, nearest first."""
        for depth in reversed(range(len(self._parts))):
            if manifest := self._history.current_source("/".join([*self._parts[:depth], name])):
                yield "/".join(self._parts[:depth]), manifest.text


def _string_literals(statement: Statement) -> list[str]:
    return [token.strip('"') for token in statement if token.startswith('"')]


def _wildcards(source: Source, line: int = -1) -> Iterator[Statement]:
    """Yield the wildcard imports that may import a function, and that apply at `line` or to the whole file."""
    for lines, tokens in import_statements(source):
        if "*" not in tokens or "as" in tokens or (source.language == "java" and "static" not in tokens):
            continue
        if source.language == "rust":
            is_enum = re.search(r"\b[A-Z]\w* :: \* ;", " ".join(tokens))
            if is_enum or any(lines.start in it.lines and line not in it.lines for it in source.outline.functions):
                continue
        yield tokens
