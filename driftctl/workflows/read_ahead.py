"""A second process that parses the files of coming steps while this one judges the present step.

It only saves time. Whatever it does not deliver is parsed on demand, with the same result.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from driftctl.changes.sources import Sources
from driftctl.model.steps import Entry
from driftctl.snapshots.shadow import Shadow

Wanted = tuple[int, str, Entry]
"""A step, and a file that it wrote."""

_LEAD = 200
"""Files."""


class ReadAhead:
    def __init__(self, shadow: Path, parse_limit: int, wanted: Sequence[Wanted]) -> None:
        self._coming = list(reversed(wanted))
        # -P keeps the current folder, which is the user's project, off the import path.
        command = [sys.executable, "-P", "-m", "driftctl.workflows.read_ahead"]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as request:
            pickle.dump((shadow, parse_limit, wanted), request)

    def parsed_for(self, step: int) -> dict[tuple[str, str], bytes]:
        """By path and blob. Steps must be asked for in order."""
        assert self._process.stdout
        found = {}
        while self._coming and self._coming[-1][0] <= step:
            number, path, entry = self._coming.pop()
            try:
                parsed = pickle.load(self._process.stdout)
            except (EOFError, pickle.UnpicklingError):
                self._coming.clear()
            else:
                if number == step:
                    found[path, entry.blob] = parsed
        return found

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        if self._process.stdout:
            self._process.stdout.close()


def _serve() -> None:
    shadow, parse_limit, wanted = pickle.load(sys.stdin.buffer)
    sources = Sources(Shadow(shadow), parse_limit, cached_bytes=0)
    ready: queue.Queue[bytes] = queue.Queue(_LEAD)

    def deliver() -> None:
        with suppress(BrokenPipeError):
            for _ in wanted:
                pickle.dump(ready.get(), sys.stdout.buffer)
                sys.stdout.buffer.flush()
        os._exit(0)

    sys.setswitchinterval(0.0005)  # The other process waits for each delivery.
    delivery = threading.Thread(target=deliver, daemon=True)
    delivery.start()
    for _, path, entry in wanted:
        ready.put(sources.parsed(path, entry))
    delivery.join()


if __name__ == "__main__":
    _serve()
