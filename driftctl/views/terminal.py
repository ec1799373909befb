"""The one owner of stdout and stderr. Users' text stays text: never markup, never a control sequence."""

import json
import os
import shutil
import sys
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TextIO

from driftctl.system.reporter import Reporter
from driftctl.text.decoding import printable

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

Span = str | tuple[str, str]
"""Text, or text with a rich style."""

_PATIENCE = 0.5
"""Seconds of work before a progress bar appears."""
_PLAIN_SYMBOLS = str.maketrans("●○✗✓├│┆─╮·…→×", "*ox+||:-..~>x")


class Terminal(Reporter):
    """rich is imported only when there is a terminal to colour, because it doubles the time of a snapshot."""

    def __init__(self) -> None:
        # A caller may have closed either. Python then gives None.
        sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
        is_dumb = os.environ.get("TERM") == "dumb"
        self.is_interactive = sys.stdout.isatty()
        self.width = max(40, shutil.get_terminal_size((80, 24)).columns)
        self._is_coloured = self.is_interactive and not is_dumb and not os.environ.get("NO_COLOR")
        self._shows_progress = sys.stderr.isatty() and not is_dumb
        self._started = time.monotonic()
        self._bar: tuple[Progress, TaskID] | None = None
        self._warned: set[str] = set()

    def line(self, *spans: Span) -> None:
        self.end_progress()
        parts = [(span, "") if isinstance(span, str) else span for span in spans]
        parts = [(_encodable(printable(text, keep="\t"), sys.stdout), style) for text, style in parts]
        if self._is_coloured:
            from rich.color import ColorSystem
            from rich.style import Style

            parts = [
                (Style.parse(style or "none").render(text, color_system=ColorSystem.STANDARD), "")
                for text, style in parts
            ]
        sys.stdout.write("".join(text for text, _ in parts).rstrip(" ") + "\n")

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
        """A message that is not the result. The work goes on even if nobody can read it."""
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
        if not self._shows_progress or time.monotonic() - self._started < _PATIENCE:
            return
        if not self._bar:
            from rich import progress
            from rich.console import Console

            columns = (
                "{task.description}",
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeRemainingColumn(),
            )
            bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar = (bar, bar.add_task(task, total=total))
            bar.start()
        bar, task_id = self._bar
        if bar.tasks[0].description != task:
            bar.reset(task_id, description=task)
        bar.update(task_id, completed=done, total=total)

    def end_progress(self) -> None:
        if self._bar:
            self._bar[0].stop()
            self._bar = None


def silence(stream: TextIO) -> None:
    """For a stream that cannot be written. Python would try again on its way out, and change the exit status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _encodable(text: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    if text.isascii() or encoding.lower().startswith("utf"):
        return text
    return text.translate(_PLAIN_SYMBOLS).encode(encoding, "backslashreplace").decode(encoding)
