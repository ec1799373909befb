"""Searching every stored version of the project's files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from re import _parser  # type: ignore[attr-defined]

from driftctl.project.log import unknown_path
from driftctl.project.project import Project
from driftctl.system.errors import DriftError, UsageError
from driftctl.system.paths import is_within
from driftctl.text.decoding import as_utf8, is_binary, read_text
from driftctl.text.phrases import counted

_MIN_LITERAL = 4
"""Shorter text is on so many lines that splitting the whole file is faster than looking for them."""


@dataclass(frozen=True)
class Match:
    """A line in a file. The text is as it was at `last_step`, and its indentation may have differed before."""

    path: str
    text: str
    first_step: int
    last_step: int
    present: bool


def compile_pattern(pattern: str, *, ignore_case: bool = False, fixed: bool = False) -> re.Pattern[str]:
    try:
        return re.compile(re.escape(pattern) if fixed else pattern, re.IGNORECASE if ignore_case else 0)
    except (re.error, OverflowError, RecursionError) as error:
        advice = "Put a backslash before special characters, or search for a fixed string."
        raise UsageError(f"`{pattern}` is not a regular expression: {error}.\n{advice}") from error


def grep(project: Project, pattern: re.Pattern[str], paths: Sequence[str], *, gone: bool = False) -> list[Match]:
    """Return the matching lines by path, oldest first. A line that moved to another file is listed there."""
    project.last_step()
    versions = project.index.steps.contents_by_path()
    search, stored = _Search(project, pattern), {path for path, _, _ in versions}
    for path in paths:
        if not any(is_within(it, {path}) for it in stored):
            raise unknown_path(path)
    if pruned := project.last_step() - project.index.steps.count():
        project.reporter.warn(f"The search leaves out {counted(pruned, 'pruned step')}.")
    matches: list[Match] = []
    for path, group in groupby(versions, itemgetter(0)):
        if not paths or is_within(path, paths):
            blobs = {step: blob for _, step, blob in group}
            matches += search.file(path, blobs.items())
            if path in paths and any(blobs.values()) and search.binary.issuperset(filter(None, blobs.values())):
                raise DriftError(f"{path} is a binary file, so it has no lines to search.")
    return [it for it in _merge_moves(project, matches) if not (gone and it.present)]


class _Search:
    """Reads each blob once, and tests a line only if the file's previous version lacks it."""

    def __init__(self, project: Project, pattern: re.Pattern[str]) -> None:
        self._project = project
        self._pattern = pattern
        self._literal = _required_literal(pattern)
        self._last_step = project.last_step()
        self._by_blob: dict[str | None, dict[bytes, str]] = {None: {}}
        self.binary: set[str] = set()

    def file(self, path: str, versions: Iterable[tuple[int, str | None]]) -> Iterator[Match]:
        first_steps: dict[str, int] = {}
        removed: dict[str, tuple[str, int]] = {}
        current: dict[str, str] = {}
        tested: set[bytes] = set()
        matching: dict[bytes, str] = {}
        for step, blob in versions:
            if blob and blob not in self._by_blob:
                lines = self._lines(blob)
                new, tested = (distinct := set(lines)) - tested, distinct
                matching |= {line: text for line in new if self._pattern.search(text := _decode(line))}
                found = matching.keys() & tested
                self._by_blob[blob] = {it: matching[it] for it in filter(found.__contains__, lines)} if found else {}
            previous, current = current, {text.strip(): text for text in self._by_blob[blob].values()}
            removed |= {key: (previous[key], step) for key in previous.keys() - current.keys()}
            first_steps |= {key: step for key in current if key not in first_steps}
        for key, first_step in first_steps.items():
            if key in current:
                yield Match(path, current[key], first_step, self._last_step, True)
            else:
                yield Match(path, removed[key][0], first_step, self._project.index.steps.before(removed[key][1]), False)

    def _lines(self, blob: str) -> list[bytes]:
        if is_binary(raw := as_utf8(self._project.shadow.read(blob))):
            self.binary.add(blob)
            return []
        return list(_lines_with(self._literal, raw)) if len(self._literal) >= _MIN_LITERAL else raw.splitlines()


def _lines_with(literal: bytes, raw: bytes) -> Iterator[bytes]:
    stop = 0
    while (found := raw.find(literal, stop)) >= 0:
        stop = raw.find(b"\n", found) + 1 or len(raw)
        yield from raw[raw.rfind(b"\n", 0, found) + 1 : stop].splitlines()


def _required_literal(pattern: re.Pattern[str]) -> bytes:
    """Return the longest ASCII text that every match contains."""
    items = [] if pattern.flags & re.IGNORECASE else _parser.parse(pattern.pattern, pattern.flags)
    codes = (code if kind is _parser.LITERAL and code < 0x80 else 0 for kind, code in items)
    return max(bytes(codes).split(b"\0"), key=len)


def _decode(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return read_text(line)


def _merge_moves(project: Project, matches: Sequence[Match]) -> list[Match]:
    """Make one match of a line that left one file in the step in which it came to another."""
    arrivals = defaultdict(list)
    for match in matches:
        arrivals[match.text.strip(), match.first_step].append(match)
    first_steps = {match: match.first_step for match in matches}
    for match in sorted((it for it in matches if not it.present), key=lambda it: it.last_step):
        if targets := arrivals.get((match.text.strip(), project.index.steps.after(match.last_step))):
            first_steps[targets.pop(0)] = first_steps.pop(match)
    return [replace(match, first_step=step) for match, step in first_steps.items()]
