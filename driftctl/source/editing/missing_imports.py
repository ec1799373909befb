"""Finds the imports and functions that a restored function needs and its file no longer has."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from driftctl.model.source import Function
from driftctl.source.source_cache import FileVersion
from driftctl.text.words import NAME

_AFTER_A_BINDING = frozenset({",", ")", "}", ";", "=", "from", ""})
_WILDCARD = re.compile(r"#\s*include|using\s[^=]*$|require(?:_relative|_once)?\b|.*(?:import\s+\*|[.:]\*|\._)\s*;?$")


class Import(NamedTuple):
    name: str | None
    """None if the statement does not list the names that it imports, in which case it may not be needed."""
    statement: str


def missing_imports(old: FileVersion, function: Function, current: FileVersion) -> list[Import]:
    present = list(_imports(current))
    available = {it.name for it in present} | {it.name for it in current.outline.functions if not it.container}
    missing = _names_used(old, function) - available
    statements = {it.statement for it in present}
    old_imports = dict.fromkeys(_imports(old))
    return [it for it in old_imports if it.name in missing or (it.name is None and it.statement not in statements)]


def missing_functions(old: FileVersion, function: Function, current: FileVersion) -> list[str]:
    """Return the functions of the old file that it calls and that the current file lacks."""
    available = {it.name for it in current.outline.functions} | {it.name for it in _imports(current)}
    missing = function.calls - available
    siblings = (it for it in old.outline.functions if it.container in ("", function.container))
    return list(dict.fromkeys(it.qualified for it in siblings if it.name in missing))


def _names_used(version: FileVersion, function: Function) -> set[str]:
    tokens = [*function.header, *function.body]
    names = {token for before, token in zip(["", *tokens], tokens, strict=False) if before not in (".", "->")}
    for token in tokens:
        if token.startswith(("`", 'f"', 'rf"', 'fr"')) or (version.language != "python" and "${" in token):
            names.update(name for code in re.findall(r"\{([^{}]*)\}", token) for name in NAME.findall(code))
    return names


def _imports(version: FileVersion) -> Iterator[Import]:
    tokens: list[str] = []
    lines: list[str] = []
    for line in sorted(it for it in version.imports if it < len(version.lines)):
        tokens += version.code.tokens_of(line)
        lines.append(version.lines[line].strip())
        if version.language == "go":
            yield from _go_import(tokens)
        elif sum(map(tokens.count, "({")) > sum(map(tokens.count, ")}")):
            continue
        elif _WILDCARD.match(statement := " ".join(lines)) or version.language == "swift":
            yield Import(None, statement)
        elif tokens and tokens[0] != "package":
            yield from (Import(name, statement) for name in _bindings(tokens, version.language))
        tokens, lines = [], []


def _bindings(tokens: list[str], language: str | None) -> Iterator[str]:
    if language == "python" and tokens[0] == "import":
        for clause in " ".join(tokens[1:]).split(","):
            yield from clause.split()[-1:] if " as " in clause else clause.split()[:1]
        return
    tokens = tokens[: tokens.index("=")] if "=" in tokens else tokens
    for index, (token, following) in enumerate(zip(tokens, [*tokens[1:], ""], strict=False)):
        if token == "self" and "{" in tokens[2:index]:  # Rust's `use std::fmt::{self}`
            yield tokens[tokens.index("{") - 2]
        elif following in _AFTER_A_BINDING and NAME.fullmatch(token.replace("$", "_")):
            yield token


def _go_import(tokens: list[str]) -> Iterator[Import]:
    words = [it for it in tokens if it not in ("import", "(", ")")]
    if words and words[-1].startswith('"'):
        package = re.sub(r"[/.]v\d+$", "", words[-1].strip('"')).rpartition("/")[2].removeprefix("go-")
        yield Import(words[0] if len(words) > 1 else package, f"import {' '.join(words)}")
