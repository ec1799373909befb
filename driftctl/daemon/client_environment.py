"""Running a client's command as if in the client's own process: its folder, environment, umask and streams."""

import io
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

Output = list[tuple[int, bytes]]
"""What was written, in order, each with its file descriptor."""


class _Stream(io.RawIOBase):
    def __init__(self, descriptor: int, output: Output, *, is_terminal: bool) -> None:
        self._descriptor = descriptor
        self._output = output
        self._is_terminal = is_terminal

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._is_terminal

    def write(self, content: Any) -> int:
        self._output.append((self._descriptor, bytes(content)))
        return len(content)


@contextmanager
def as_client(request: Mapping[str, Any]) -> Iterator[Output]:
    output: Output = []
    own_streams, own_environment = (sys.stdout, sys.stderr), dict(os.environb)
    columns = {b"COLUMNS": b"%d" % request["columns"]} if request["columns"] else {}
    raw = _Stream(1, output, is_terminal=request["columns"] is not None), _Stream(2, output, is_terminal=False)
    streams = [
        io.TextIOWrapper(io.BufferedWriter(stream), encoding, errors)
        for stream, encoding, errors in zip(raw, request["encodings"][1:], ("strict", "backslashreplace"), strict=True)
    ]
    os.chdir(request["folder"])
    own_umask = os.umask(request["umask"])
    try:
        _set_environment(columns | request["environment"])
        sys.stdout, sys.stderr = streams
        yield output
    finally:
        for stream in streams:
            stream.flush()
        sys.stdout, sys.stderr = own_streams
        _set_environment(own_environment)
        os.umask(own_umask)
        os.chdir("/")


def _set_environment(wanted: Mapping[bytes, bytes]) -> None:
    present = dict(os.environb)
    for name in present.keys() - wanted.keys():
        del os.environb[name]
    os.environb.update((name, value) for name, value in wanted.items() - present.items() if name)
    if present.get(b"TZ") != wanted.get(b"TZ"):
        time.tzset()
