"""A second process that reads the files which are coming while this one deals with the present ones.

It only saves time. Whatever it does not deliver is worked out on demand, with the same result.
"""

import fcntl
import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from driftctl.model.steps import Entry
from driftctl.source.source_cache import Sources
from driftctl.storage.shadow.repository import Shadow
from driftctl.system.paths import encode
from driftctl.system.spawn import spawn_self

Wanted = tuple[int, str, Entry]
"""A step, and a file that it wrote."""
Job = Callable[[Sources, str, Entry], bytes]

_LEAD = 400
"""Files."""


class ReadAhead:
    def __init__(self, shadow: Path, parse_limit: int, wanted: Sequence[Wanted], job: Job) -> None:
        """The files come in the order of their steps and paths."""
        self._coming = list(reversed(wanted))
        self._process = spawn_self(module=__name__, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        if sys.platform == "linux":  # A pipe of the usual size holds less than one large file.
            with suppress(OSError):
                fcntl.fcntl(self._process.stdout, fcntl.F_SETPIPE_SZ, 1 << 20)
        with suppress(BrokenPipeError), self._process.stdin as request:
            pickle.dump((shadow, parse_limit, wanted, job), request)

    def through(self, step: int, last_path: str | None = None) -> dict[tuple[str, str], bytes]:
        """The files of a step, or those up to a path, by path and blob. They must be asked for in order."""
        assert self._process.stdout
        found = {}
        while self._coming and (coming := self._coming[-1])[0] <= step:
            number, path, entry = coming
            if number == step and last_path is not None and encode(path) > encode(last_path):
                break
            self._coming.pop()
            try:
                result = pickle.load(self._process.stdout)
            except (EOFError, pickle.UnpicklingError):
                self._coming.clear()
            else:
                if number == step:
                    found[path, entry.blob] = result
        return found

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        if self._process.stdout:
            self._process.stdout.close()


def _serve() -> None:
    from driftctl.source.incremental_parser import Reparser

    gc.set_threshold(200_000, 20, 100)
    shadow, parse_limit, wanted, job = pickle.load(sys.stdin.buffer)
    sources = Sources(Shadow(shadow), parse_limit, cached_bytes=0, reparser=Reparser())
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
        ready.put(job(sources, path, entry))
    delivery.join()


if __name__ == "__main__":
    _serve()
