"""Parsing and matching `[PATH:]NAME[:LINE]`, with which a user names a function."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from driftctl.model.source import FunctionLocation
from driftctl.system.errors import DriftError
from driftctl.system.paths import is_within, shell_quote
from driftctl.text.decoding import printable

T = TypeVar("T")
_MAX_LISTED = 20
_WITH_LINE = re.compile(r"(.+):([0-9]{1,9})", re.DOTALL)
_WITH_PATH = re.compile(r"((?::/)?[^:]*[./][^:]*):(?!:|[0-9]+$)(.+)", re.DOTALL)


@dataclass(frozen=True)
class FunctionSelector:
    name: str
    """The name, with none, some or all of its containers."""
    path: str = ""
    """A file or a folder. The empty string is the root."""
    line: int | None = None

    @property
    def plain_names(self) -> list[str]:
        """Return what the name may be without its containers. A test's title can hold dots of its own."""
        return list(dict.fromkeys([self.name, *(self.name[it.end() :] for it in re.finditer(r"\.|::|#", self.name))]))

    def score(self, location: FunctionLocation) -> int:
        """Return 2 if the name is the whole qualified name, 1 if it is its end, and otherwise 0."""
        if not is_within(location.path, {self.path}):
            return 0
        if self.line is not None and not location.start_line <= self.line <= location.end_line:
            return 0
        spellings = (self.name, re.sub(r"::|(?<=\w)#|\.prototype\.", ".", self.name))
        if location.qualified in spellings:
            return 2
        return any(location.qualified.endswith(f".{it}") and it.endswith(location.name) for it in spellings)

    def __str__(self) -> str:
        line = "" if self.line is None else f" at line {self.line}"
        return printable(f"{self.name}{line}" + (f" in {self.path}" if self.path else ""))


def parse_selector(text: str, path: str | None, resolve: Callable[[str], str]) -> list[FunctionSelector]:
    """Return each possible reading. The name as written comes first, because a test's title can hold colons."""
    selectors = [FunctionSelector(text, "" if path is None else resolve(path))]
    if path is None and (parts := _WITH_PATH.fullmatch(text)):
        selectors.append(FunctionSelector(parts[2], resolve(parts[1])))
    for selector in list(selectors):
        if parts := _WITH_LINE.fullmatch(selector.name):
            selectors.append(FunctionSelector(parts[1], selector.path, int(parts[2])))
    return selectors


def best_matches(candidates: Iterable[T], key: Callable[[T], int]) -> list[T]:
    scored = [(score, it) for it in candidates if (score := key(it))]
    highest = max((score for score, _ in scored), default=0)
    return [it for score, it in scored if score == highest]


def ambiguity_error(selector: FunctionSelector, candidates: Sequence[tuple[FunctionLocation, str]]) -> DriftError:
    """Return an error that lists the arguments that select each candidate, followed by its remark."""
    names = [(location.path, location.qualified) for location, _ in candidates]
    rows = []
    for location, remark in candidates[:_MAX_LISTED]:
        line = f":{location.start_line}" if names.count((location.path, location.qualified)) > 1 else ""
        rows.append(f"  {shell_quote(location.qualified + line)} {shell_quote(f':/{location.path}')}  ({remark})")
    more = [f"  and {len(names) - _MAX_LISTED:,} more"] if len(names) > _MAX_LISTED else []
    head = f"{selector} is ambiguous: it names {len(names)} functions. Give one of these as the name and the path:"
    return DriftError("\n".join([head, *rows, *more]))
