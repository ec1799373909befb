"""Shows the lines that `grep` found."""

import re
from collections.abc import Sequence
from itertools import groupby

from driftctl.history.grep import Match
from driftctl.system.paths import command_line
from driftctl.views.terminal import Span, Terminal

_MAX_PIPED_WIDTH = 300
"""Even for a pipe, a line of minified code is cut down to the part that matches."""


def show_matches(terminal: Terminal, matches: Sequence[Match], pattern: re.Pattern[str], store: Sequence[str]) -> None:
    """Group the lines by file, and those that are gone by the command that shows them."""
    width = max((len(_steps(it)) for it in matches), default=0)
    room = terminal.width - width - 4 if terminal.is_interactive else _MAX_PIPED_WIDTH
    for position, (path, in_file) in enumerate(groupby(matches, lambda it: it.path)):
        if position:
            terminal.line()
        terminal.line((path, "bold"))
        for step, group in groupby(sorted(in_file, key=lambda it: -it.last_step), lambda it: it.last_step):
            for match in group:
                steps = (f"  {_steps(match):<{width}}  ", "green" if match.present else "yellow")
                terminal.line(steps, *_excerpt(match.text, pattern, room))
            if not match.present:
                command = command_line([*store, "show", "--step", str(step), f":/{path}"])
                terminal.line((f"  {'gone':<{width}}  {command}", "dim"))


def grep_document(matches: Sequence[Match]) -> dict[str, object]:
    return {"matches": [vars(match) for match in matches]}


def _steps(match: Match) -> str:
    if not match.present and match.first_step == match.last_step:
        return f"step {match.first_step}"
    return f"steps {match.first_step}-{'now' if match.present else match.last_step}"


def _excerpt(line: str, pattern: re.Pattern[str], room: int) -> list[Span]:
    """Return at most `room` characters of the line, which include the start of the match."""
    found = pattern.search(line)
    start, stop = found.span() if found else (0, 0)
    before, matched, after = line[:start].lstrip(), line[start:stop], line[stop:].rstrip()
    if len(before) > (most := max(room // 3, room - len(matched) - len(after))):
        before = "…" + before[1 - most :]
    shown = (text := before + matched + after)[: room - (len(text) > room)]
    end = len(before) + len(matched)
    return [before, (shown[len(before) : end], "bold red"), shown[end:], "…" if len(text) > room else ""]
