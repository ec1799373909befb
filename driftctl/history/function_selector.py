"""How a user names a function, and what they are told when the name fits several."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from driftctl.model.source import FunctionLocation
from driftctl.system.errors import DriftError
from driftctl.system.paths import is_within, shell_word
from driftctl.text.decoding import printable

T = TypeVar("T")
_LISTED = 20
_WITH_LINE = re.compile(r"(.+):([0-9]{1,9})", re.DOTALL)
_WITH_PATH = re.compile(r"((?::/)?[^:]*[./][^:]*):(?!:|[0-9]+$)(.+)", re.DOTALL)


@dataclass(frozen=True)
class FunctionSelector:
    name: str
    """Plain, or with some or all of its containers."""
    path: str = ""
    """A file or a folder. Empty is the root."""
    line: int | None = None

    @property
    def plain_names(self) -> list[str]:
        """What the name may be without its containers. A test's title can hold dots of its own."""
        return list(dict.fromkeys([self.name, *(self.name[it.end() :] for it in re.finditer(r"\.|::|#", self.name))]))

    def fit(self, place: FunctionLocation) -> int:
        """2 for the whole qualified name, 1 for its end, and otherwise 0."""
        if not is_within(place.path, {self.path}):
            return 0
        if self.line is not None and not place.start_line <= self.line <= place.end_line:
            return 0
        spellings = (self.name, re.sub(r"::|(?<=\w)#|\.prototype\.", ".", self.name))
        if place.qualified in spellings:
            return 2
        return any(place.qualified.endswith(f".{it}") and it.endswith(place.name) for it in spellings)

    def __str__(self) -> str:
        line = "" if self.line is None else f" at line {self.line}"
        return printable(f"{self.name}{line}" + (f" in {self.path}" if self.path else ""))


def parse_selector(text: str, path: str | None, resolve: Callable[[str], str]) -> list[FunctionSelector]:
    """What `[PATH:]NAME[:LINE]` may mean. The name as written comes first, because a test's title can hold colons."""
    found = [FunctionSelector(text, "" if path is None else resolve(path))]
    if path is None and (parts := _WITH_PATH.fullmatch(text)):
        found.append(FunctionSelector(parts[2], resolve(parts[1])))
    for wanted in list(found):
        if parts := _WITH_LINE.fullmatch(wanted.name):
            found.append(FunctionSelector(parts[1], wanted.path, int(parts[2])))
    return found


def best(candidates: Iterable[T], fit: Callable[[T], int]) -> list[T]:
    scored = [(fit(it), it) for it in candidates]
    highest = max((score for score, _ in scored), default=0)
    return [it for score, it in scored if score and score == highest]


def ambiguous(wanted: FunctionSelector, candidates: Sequence[tuple[FunctionLocation, str]]) -> DriftError:
    """Each candidate comes with a remark, and is listed as the words that pick it."""
    homes = [(place.path, place.qualified) for place, _ in candidates]
    rows = []
    for place, remark in candidates[:_LISTED]:
        line = f":{place.start_line}" if homes.count((place.path, place.qualified)) > 1 else ""
        rows.append(f"  {shell_word(place.qualified + line)} {shell_word(f':/{place.path}')}  ({remark})")
    more = [f"  and {len(homes) - _LISTED:,} more"] if len(homes) > _LISTED else []
    head = f"{wanted} is ambiguous: it names {len(homes)} functions. Give one of these as the name and the path:"
    return DriftError("\n".join([head, *rows, *more]))
