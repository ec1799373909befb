"""What an import means for a function that is gone: whether it leads there, and what else it may find."""

import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise

from driftctl.drift.heuristics.removed_function import Missing, stem_of
from driftctl.drift.history import History
from driftctl.model.source import Source
from driftctl.system.paths import basename, folder_of

Statement = Sequence[str]

_OPENS_STATEMENT = frozenset(
    {"import", "from", "use", "pub", "export", "const", "let", "var", "local", "using", "mod", "package", "require"}
)
_DYNAMIC_MODULE = re.compile(
    r"^def __getattr__|globals\(\)(?:\[|\.update)|Object\.assign\((?:module\.)?exports|\bexports\[|^\s*include!\("
    r"|\.\.\.require\(|exports = require\(|\b__index = ",
    re.MULTILINE,
)
_OPENS_A_NAMESPACE = re.compile(
    r'^\s*(?:using (?:static|namespace)\b|(?:import )?\. "[\w./-]+"\s*$|import [\w.]+\._\s*$)', re.MULTILINE
)
_SCRIPTS = ("ts", "tsx", "js", "jsx", "mjs", "cjs", "mts", "cts")
_PYTHON_ENDINGS = ("/__init__.py", ".py", ".pyx", ".pyi")
_SCRIPT_ENDINGS = ("", *(f"{index}.{suffix}" for index in ("", "/index") for suffix in _SCRIPTS))
RUST_ROOTS = ("crate", "super", "self")
_HOPS = 4


def import_statements(source: Source) -> list[tuple[range, Statement]]:
    """The lines and the tokens of each."""
    code = source.code
    lines = {line for line in source.imports if line < len(source.lines)}
    for line in sorted(lines):
        while source.lines[line].rstrip().endswith("\\") and (line := line + 1) < len(source.lines):
            lines.add(line)
    starts: list[int] = []
    for line in sorted(lines):
        if code.shape_of(line) and (not starts or line - 1 not in lines or code.tokens_of(line)[0] in _OPENS_STATEMENT):
            starts.append(line)
    found = []
    for start, following in zip(starts, [*starts[1:], len(source.lines)], strict=False):
        end = next(line for line in range(start, following + 1) if line == following or line not in lines)
        found.append((range(start, end), code.tokens[code.starts[start] : code.starts[end]]))
    return found


def keeps_name(statement: Statement, name: str) -> bool:
    """Whether the importing file gets the name, and not just an alias for it."""
    return any(token == name and "as" not in statement[at + 1 : at + 2] for at, token in enumerate(statement))


class Imports:
    def __init__(self, missing: Missing, history: History) -> None:
        self._missing = missing
        self._history = history
        self._parts = missing.path.rpartition(".")[0].split("/")

    def is_ours(self, statement: Statement) -> bool:
        """Whether an import leads into the project, and may lead to the function."""
        missing, parts = self._missing, self._parts
        if missing.family == "python":
            first = statement[1] if len(statement) > 1 else ""
            return first.startswith(".") or (first not in sys.stdlib_module_names and bool(self._roots(first)))
        if quoted := _quoted(statement):
            if missing.family == "go":
                return any(map(self._is_go_package, quoted))
            module = quoted[-1].replace(".", "/") if missing.family == "lua" else quoted[-1]
            return quoted[-1].startswith((".", "@/", "~/", "#")) or f"/{'/'.join(parts)}".endswith(f"/{module}")
        if missing.family == "rust":
            root = next(iter(re.findall(r"\b(?:use|mod) \W*(\w+)", " ".join(statement))), "")
            return root in (*RUST_ROOTS, missing.package, missing.owner) or root == self._crate()
        if missing.family == "jvm":
            path = "".join(token for token in statement[1:] if token != "static")
            return path.startswith(f"{missing.package}.{missing.container}")
        return not {missing.package, missing.owner, *parts[-2:-1]}.isdisjoint(statement)

    def has_wildcard(self, source: Source, *, ours: bool, line: int = -1) -> bool:
        """Whether a wildcard brings in names from the project, or from outside it."""
        if not ours and source.language not in ("python", "bash") and _OPENS_A_NAMESPACE.search(source.text):
            return True
        return any(self.is_ours(it) == ours for it in _wildcards(source, line))

    def may_come_by_wildcard(self, source: Source) -> bool:
        return any(self.may_find_it(source, it) for it in _wildcards(source))

    def is_open(self, source: Source) -> bool:
        """Whether a module may hold names that are written nowhere in the project."""
        return bool(_DYNAMIC_MODULE.search(source.text)) or self.has_wildcard(source, ours=False)

    def names_a_module(self, source: Source, statement: Statement) -> bool:
        """As in `from a.parse import x` and `import parse from "./a"`, which do not ask for a function `parse`."""
        name, package = self._missing.name, self._missing.package
        if self._missing.family == "python":
            asked = statement[statement.index("import") :] if statement[0] == "from" and "import" in statement else ()
            places = (f"{it}/{name}" for it in self._places(source, statement))
            return name not in asked or package == name or any(map(self._module_at, places))
        if self._missing.family == "script" and "{" not in statement[: statement.index(name)]:
            home = self._history.current(self._missing.path)
            is_there = bool(home) or any(map(self._module_at, self._places(source, statement)))
            is_script = all(it.rpartition(".")[2] in _SCRIPTS for it in _quoted(statement) if "." in basename(it))
            return is_there or package != name or not is_script or not self._names_home(statement)
        after = statement[statement.index(name) + 1 :][:1]
        return list(after) in (["::"], ["."]) or statement[0] in ("package", "mod") or package == name

    def may_find_it(self, source: Source, statement: Statement, hops: int = _HOPS) -> bool:
        """Whether the module that is named may get the name from somewhere that is not read."""
        missing = self._missing
        if missing.family not in ("python", "script"):
            return False
        module = next(filter(None, map(self._module_at, places := self._places(source, statement))), None)
        if not module:  # Deleted with the function, behind a path alias, or built from something else.
            is_alias = not places and missing.family == "script"
            return not is_alias and not self._names_home(statement)
        if not module.language or self.is_open(module):
            return True
        named = [tokens for _, tokens in import_statements(module) if keeps_name(tokens, missing.name)]
        return any(
            not self.is_ours(it) or (hops > 0 and self.may_find_it(module, it, hops - 1))
            for it in (*named, *_wildcards(module))
        )

    def brings_in(self, statement: Statement, receiver: str) -> bool:
        """Whether an import gives the function's own module that name."""
        package = self._missing.package
        if self._missing.family == "go":
            return any(
                receiver == (before if before.isidentifier() and before != "import" else package)
                for before, token in pairwise(statement)
                if self._is_go_package(token.strip('"')) and token[0] == '"'
            )
        named = re.findall(r"[\w-]+", " ".join(statement))
        is_renamed = receiver == package or "as" in named or "require" in named
        return receiver in statement and package in named and is_renamed

    def _names_home(self, statement: Statement) -> bool:
        written = [stem_of(it) for it in _quoted(statement)] or statement
        return self._missing.package in written or stem_of(self._missing.path) in written

    def _roots(self, top: str) -> list[str]:
        """The folders from which Python would find the function's module under that first name."""
        folders = (self._parts[:at] for at, part in enumerate(self._parts) if part == top)
        return ["/".join(it) for it in folders if not self._history.current("/".join([*it, "__init__.py"]))]

    def _places(self, source: Source, statement: Statement) -> list[str]:
        """Where the module may be, without a suffix."""
        if self._missing.family == "script":
            written = [it for it in _quoted(statement)[-1:] if it.startswith(".")]
            paths = [posixpath.normpath(posixpath.join(folder_of(source.path), it)) for it in written]
            return [re.sub(r"\.[cm]?jsx?$", "", it) for it in paths]
        if statement[0] != "from" or "import" not in statement:
            return []
        dotted = "".join(statement[1 : statement.index("import")])
        names = dotted.lstrip(".").split(".")
        up = [".."] * (len(dotted) - len(dotted.lstrip(".")) - 1)
        roots = [posixpath.join(folder_of(source.path), *up)] if dotted.startswith(".") else self._roots(names[0])
        return [posixpath.normpath(posixpath.join(root, *names)) for root in roots]

    def _module_at(self, place: str) -> Source | None:
        endings = _PYTHON_ENDINGS if self._missing.family == "python" else _SCRIPT_ENDINGS
        return next(filter(None, (self._history.current(posixpath.normpath(place + it)) for it in endings)), None)

    def _is_go_package(self, path: str) -> bool:
        folder = folder_of(self._missing.path)
        for root, text in self._manifests("go.mod"):
            if module := re.search(r'^module\s+"?([^\s"]+)', text, re.MULTILINE):
                return path == posixpath.normpath(f"{module[1]}/{folder[len(root) :]}")
        return path.endswith(f"/{folder or self._missing.package}")

    def _crate(self) -> str | None:
        names = (re.search(r'^name\s*=\s*"(.*?)"', text, re.MULTILINE) for _, text in self._manifests("Cargo.toml"))
        return next((name[1].replace("-", "_") for name in names if name), None)

    def _manifests(self, name: str) -> Iterator[tuple[str, str]]:
        """The folder and text of each above the function's file, nearest first."""
        for depth in reversed(range(len(self._parts))):
            if manifest := self._history.current("/".join([*self._parts[:depth], name])):
                yield "/".join(self._parts[:depth]), manifest.text


def _quoted(statement: Statement) -> list[str]:
    return [token.strip('"') for token in statement if token.startswith('"')]


def _wildcards(source: Source, line: int = -1) -> Iterator[Statement]:
    """Those that may bring in a function, and are in force at a line or in the whole file."""
    for lines, tokens in import_statements(source):
        if "*" not in tokens or "as" in tokens or (source.language == "java" and "static" not in tokens):
            continue
        if source.language == "rust":
            is_enum = re.search(r"\b[A-Z]\w* :: \* ;", " ".join(tokens))
            if is_enum or any(lines.start in it.lines and line not in it.lines for it in source.outline.functions):
                continue
        yield tokens
