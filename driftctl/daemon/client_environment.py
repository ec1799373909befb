"""Running a command with its client's working directory, environment, umask and output streams."""

import io
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import Any

_DEFAULT_COLUMNS = 80
Output = list[tuple[int, bytes]]
"""The captured writes in order, each with its file descriptor."""


@dataclass(eq=False)
class _CapturedStream(io.RawIOBase):
    descriptor: int
    output: Output
    is_terminal: bool

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self.is_terminal

    def write(self, content: Any) -> int:
        self.output.append((self.descriptor, bytes(content)))
        return len(content)


@contextmanager
def as_client(request: Mapping[str, Any]) -> Iterator[Output]:
    output: Output = []
    raw_stdout = _CapturedStream(1, output, is_terminal=request["columns"] is not None)
    raw_stderr = _CapturedStream(2, output, is_terminal=False)
    stdout = io.TextIOWrapper(io.BufferedWriter(raw_stdout), request["encodings"][1], request["encoding_errors"])
    stderr = io.TextIOWrapper(io.BufferedWriter(raw_stderr), request["encodings"][2], "backslashreplace")
    with ExitStack() as cleanup, redirect_stdout(stdout), redirect_stderr(stderr):
        os.chdir(request["folder"])
        cleanup.callback(os.chdir, "/")
        cleanup.callback(os.umask, os.umask(request["umask"]))
        cleanup.callback(_set_environment, dict(os.environb))
        cleanup.callback(stderr.flush)
        cleanup.callback(stdout.flush)
        cleanup.callback(setattr, sys, "executable", sys.executable)
        sys.executable = request["python"]
        _set_environment(request["environment"])
        if not os.environ.get("COLUMNS", "").strip().lstrip("0").isdecimal():
            os.environ["COLUMNS"] = str(request["columns"] or _DEFAULT_COLUMNS)
        yield output


def _set_environment(target: Mapping[bytes, bytes]) -> None:
    current = dict(os.environb)
    for name in current.keys() - target.keys():
        del os.environb[name]
    os.environb.update((name, value) for name, value in target.items() - current.items() if name)
    if current.get(b"TZ") != target.get(b"TZ"):
        time.tzset()
