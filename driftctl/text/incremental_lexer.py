"""Lexes a new version of a file by lexing only the lines around its changes."""

import re
from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import add

from driftctl.model.changes import Hunk
from driftctl.model.source import Code
from driftctl.text.lexer import Syntax, lex

_CLOSERS = '\nx\n*/ ]] --> ` \'\'\' )"# """ \n=end'
"""Every language's ways to end a string or comment. If one is open before this, it swallows the `x`."""
_PLAIN_LINE = re.compile(r"""(?!.*(?:\]\]|-->))[ \t]*[A-Za-z_@][^"'`/]*""")
"""It begins with a token that is never dropped, and can end no string or comment."""
_MIN_LINES_PER_HUNK = 20


def lex_file(text: str, syntax: Syntax) -> Code:
    """Do the same as `lex`, and find out whether `lex_again` can build on the result."""
    return _lex_if_closed(text, syntax) or lex(text, syntax)


def lex_again(old: Code, lines: Sequence[str], hunks: Sequence[Hunk], syntax: Syntax) -> Code | None:
    """Return what `lex_file` would for the text that `lines` were split from, or None if it has to be called."""
    if not old.is_closed or len(hunks) * _MIN_LINES_PER_HUNK > len(lines):
        return None
    tokens: list[str] = []
    shapes, starts, done = [], list[int](), 0

    def copy(code: Code, first: int, stop: int) -> None:
        part, offset = slice(code.starts[first], code.starts[stop]), len(tokens) - code.starts[first]
        starts.extend(map(add, code.starts[first:stop], repeat(offset)) if offset else code.starts[first:stop])
        tokens.extend(code.tokens[part])
        shapes.append(code.shape[part])

    for was, now in _independent_parts(old, lines, hunks):
        if not (part := _lex_if_closed("\n".join(lines[now.start : now.stop]), syntax)):
            return None
        copy(old, done, was.start)
        copy(part, 0, len(now))
        done = was.stop
    copy(old, done, len(old.starts) - 1)
    return Code(tokens, "".join(shapes), [*starts, len(tokens)], is_closed=True)


def _lex_if_closed(text: str, syntax: Syntax) -> Code | None:
    # The blank line keeps a backslash at the end from joining the next line.
    code, count = lex(f"{text}\n{_CLOSERS}", syntax), text.count("\n") + 1
    if not code.shape_of(count + 1):
        return None
    end = code.starts[count]
    return Code(code.tokens[:end], code.shape[:end], code.starts[: count + 1], is_closed=True)


def _independent_parts(old: Code, lines: Sequence[str], hunks: Sequence[Hunk]) -> Iterator[Hunk]:
    """Widen the hunks to start, and to stop, at lines that are lexed alike whatever precedes them."""

    def is_boundary(line: int, old_line: int) -> bool:
        is_continued = lines[line - 1].endswith("\\")
        return bool(not is_continued and old.shape_of(old_line) and _PLAIN_LINE.fullmatch(lines[line]))

    opened: tuple[int, int] | None = None
    for hunk, following in zip(hunks, [*hunks[1:], None], strict=False):
        moved = hunk.new.start - hunk.old.start
        if not opened:
            start = next((n for n in range(hunk.new.start - 1, 0, -1) if is_boundary(n, n - moved)), 0)
            opened = start - moved, start
        moved = hunk.new.stop - hunk.old.stop
        unchanged = range(hunk.new.stop + 1, following.new.start if following else len(lines))
        stop = next((n for n in unchanged if is_boundary(n, n - moved)), None if following else len(lines))
        if stop is not None:
            old_stop = stop - moved if stop < len(lines) else len(old.starts) - 1
            yield Hunk(range(opened[0], old_stop), range(opened[1], stop))
            opened = None
