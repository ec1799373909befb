"""Finds assertions whose failure a test catches and ignores."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from driftctl.drift.heuristics.test_syntax import count_assertions_in, has_assertion
from driftctl.model.source import Function, Source

_CATCHES_FAILURE = re.compile(r"Throwable|BaseException|Assert\w*(?:Error|Exception)|Assertion|Expectation\w+")
_PASSES_IT_ON = frozenset({"raise", "throw", "continue", "retry", "append", "push", "add", "done", "reject"})
"""A handler that has one of these raises the error again, keeps it for later, or tries once more."""
_HANDLERS = ("except", "rescue", "catch")


class _Guard(NamedTuple):
    """A `try` block, or a chain of promises, and one of its handlers."""

    body: range
    """The indexes of its tokens in the file."""
    caught: Sequence[str]
    handler: Sequence[str]


def count_swallowed(test: Function, source: Source) -> int:
    if {*_HANDLERS, "suppress"}.isdisjoint(test.body) or test not in source.outline.functions:
        return 0
    guards = (_indented_guards if source.language in ("python", "ruby") else _braced_guards)(test, source)
    swallowed = {n for it in guards if _swallows(it, source.language) for n in it.body}
    return count_assertions_in([source.code.tokens[n] for n in sorted(swallowed)])


def _swallows(guard: _Guard, language: str | None) -> bool:
    if has_assertion(guard.handler) or not _PASSES_IT_ON.isdisjoint(guard.handler) or _assigns(guard.handler):
        return False
    types = [it for it in guard.caught if it[0].isupper()]
    if any(map(_CATCHES_FAILURE.fullmatch, types)):
        return True
    if language in ("java", "kotlin", "scala"):  # A failed assertion is an `Error` there, and no `Exception`.
        return "Error" in types
    return "Exception" in types or (not types and language != "ruby")


def _assigns(tokens: Sequence[str]) -> bool:
    """Whether there is an `=` that is no keyword argument. It may keep the error for a later check."""
    depths = accumulate((it == "(") - (it == ")") for it in tokens)
    return any(token == "=" and not depth for token, depth in zip(tokens, depths, strict=True))


def _indented_guards(test: Function, source: Source) -> Iterator[_Guard]:
    code = source.code
    lines = [n for n in test.lines if code.shape_of(n)]
    indent = {n: len(source.lines[n]) - len(source.lines[n].lstrip()) for n in lines}
    for start in lines:
        opening = code.tokens_of(start)
        is_suppress = opening[0] == "with" and "suppress" in opening
        if opening[0] not in ("try", "begin") and not is_suppress:
            continue
        clauses = [*(n for n in lines if n > start and indent[n] <= indent[start]), test.lines.stop]
        body = range(code.starts[start], code.starts[clauses[0]])
        if is_suppress:
            yield _Guard(body, opening, ())
        for line, end in pairwise(clauses):
            if is_suppress or (header := code.tokens_of(line))[0] not in _HANDLERS:
                break
            colon = header.index(":") if ":" in header else len(header)
            yield _Guard(body, header[:colon], code.tokens[code.starts[line] + colon : code.starts[end]])


def _braced_guards(test: Function, source: Source) -> Iterator[_Guard]:
    first, stop = source.code.starts[test.lines.start], source.code.starts[test.lines.stop]
    tokens, opened, closing = source.code.tokens, [], {}
    for index in range(first, stop):
        if tokens[index] in ("{", "("):
            opened.append(index)
        elif tokens[index] in ("}", ")") and opened:
            closing[opened.pop()] = index
    opening = {end: start for start, end in closing.items()}
    for start, end in closing.items():
        if (tokens[start - 2], tokens[start - 1]) == (".", "catch") and "=>" in tokens[start:end]:
            yield _Guard(range(_chain_start(tokens, start - 2, opening), start), (), tokens[start + 1 : end])
        position = end + 1
        while tokens[start - 1] == "try" and position < stop and tokens[position] == "catch":
            if (brace := next((n for n in range(position, stop) if tokens[n] == "{"), stop)) not in closing:
                break
            yield _Guard(range(start, end), tokens[position:brace], tokens[brace : closing[brace]])
            position = closing[brace] + 1


def _chain_start(tokens: Sequence[str], dot: int, opening: Mapping[int, int]) -> int:
    """Return where a chain such as `a(b).c.d(e)` begins, given the index of a dot after it."""
    while dot > 0 and tokens[dot] == ".":
        dot = opening.get(dot - 1, dot) - 2
    return dot + 1
