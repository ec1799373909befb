"""Writes all output. Users' text is escaped, so that it never acts as markup or as a control sequence."""

import json
import os
import shutil
import sys
import time
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO

from driftctl.system.reporter import Reporter
from driftctl.text.decoding import printable

if TYPE_CHECKING:
    from rich.progress import Progress

Span = str | tuple[str, str]
"""Text, or text with a rich style."""

_PROGRESS_DELAY = 0.5
"""Seconds of work before a progress bar appears."""
_PLAIN_SYMBOLS = str.maketrans("●○✗✓├│┆─╮·…→×", "*ox+||:-..~>x")


class Terminal(Reporter):
    """Imports rich only for color or a progress bar, because the import doubles the time of a snapshot."""

    def __init__(self) -> None:
        # Python sets a stream to None if the caller has closed it.
        sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
        is_dumb = os.environ.get("TERM") == "dumb"
        self.is_interactive = sys.stdout.isatty()
        self.width = max(40, shutil.get_terminal_size((80, 24)).columns)
        self._is_colored = self.is_interactive and not is_dumb and not os.environ.get("NO_COLOR")
        self._shows_progress = sys.stderr.isatty() and not is_dumb
        self._started = time.monotonic()
        self._bar: Progress | None = None
        self._warned: set[str] = set()

    def line(self, *spans: Span) -> None:
        self.end_progress()
        if self._is_colored:
            text = "".join([self._render(it) if isinstance(it, str) else self._render(*it) for it in spans])
        else:
            text = self._render("".join([it if isinstance(it, str) else it[0] for it in spans]))
        sys.stdout.write(text.rstrip(" ") + "\n")

    def status_rows(self, rows: Iterable[tuple[str, str]]) -> None:
        for name, value in rows:
            self.line((f"{name:<10}", "bold red" if name == "Degraded" else "bold"), value)

    def json(self, document: Mapping[str, Any], *, one_line: bool = False) -> None:
        self.end_progress()
        indent = 2 if self.is_interactive and not one_line else None
        sys.stdout.write(json.dumps({"schema": 1, **document}, indent=indent) + "\n")

    def announce(self, url: str, *, as_json: bool) -> None:
        """Print a server's URL at once, because a script may be waiting for this line."""
        if as_json:
            self.json({"url": url}, one_line=True)
        else:
            self.line(url)
        sys.stdout.flush()

    def raw(self, content: bytes) -> None:
        self.end_progress()
        sys.stdout.flush()
        sys.stdout.buffer.write(content)

    def say(self, message: str) -> None:
        """Print a message to stderr. A closed stderr does not stop the command."""
        self.end_progress()
        sys.stdout.flush()
        try:
            sys.stderr.write(_encodable(printable(message, keep="\n"), sys.stderr) + "\n")
            sys.stderr.flush()
        except OSError:
            silence(sys.stderr)

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.say(f"driftctl: warning: {message}")

    def progress(self, task: str, done: int, total: int) -> None:
        if not self._shows_progress or time.monotonic() - self._started < _PROGRESS_DELAY:
            return
        if not self._bar:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar.add_task(task, total=total)
            self._bar.start()
        (current,) = self._bar.tasks
        if current.description != task:
            self._bar.reset(current.id, description=task)
        self._bar.update(current.id, completed=done, total=total)

    def end_progress(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _render(self, text: str, style: str = "") -> str:
        text = _encodable(printable(text, keep="\t"), sys.stdout)
        if not style:
            return text
        start, end = _escape_codes(style)
        return text and f"{start}{text}{end}"


@cache
def _escape_codes(style: str) -> list[str]:
    from rich.color import ColorSystem
    from rich.style import Style

    return Style.parse(style).render(" ", color_system=ColorSystem.STANDARD).split(" ")


def silence(stream: TextIO) -> None:
    """Redirect a broken stream to /dev/null. Otherwise Python flushes it at exit, and changes the exit status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _encodable(text: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    if text.isascii() or encoding.lower().startswith("utf"):
        return text
    return text.translate(_PLAIN_SYMBOLS).encode(encoding, "backslashreplace").decode(encoding)
