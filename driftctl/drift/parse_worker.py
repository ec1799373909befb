"""A worker process that parses the files of upcoming steps while the main process analyzes the current one.

It only saves time. Whatever it does not deliver is parsed on demand, with the same result.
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
from driftctl.source.source_cache import SourceCache
from driftctl.storage.shadow.repository import Shadow
from driftctl.system.paths import encode
from driftctl.system.spawn import spawn_self

StepFile = tuple[int, str, Entry]
"""A step number, and the path and entry of a file that the step wrote."""
Job = Callable[[SourceCache, str, Entry], bytes]

_MAX_QUEUED_FILES = 600
_CACHED_BYTES = 3 << 20


class ParseWorker:
    def __init__(self, shadow: Path, parse_limit: int, files: Sequence[StepFile], job: Job) -> None:
        """`files` must be sorted by step and path."""
        self.job = job
        self._pending = list(reversed(files))
        self._process = spawn_self(module=__name__, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        if sys.platform == "linux":  # The default pipe buffer is smaller than one large file's result.
            with suppress(OSError):
                fcntl.fcntl(self._process.stdout, fcntl.F_SETPIPE_SZ, 1 << 20)
        with suppress(BrokenPipeError), self._process.stdin as request:
            pickle.dump((shadow, parse_limit, files, job), request)

    def receive(self, step: int, last_path: str | None = None) -> dict[tuple[str, str], bytes]:
        """Return the results for a step's files up to `last_path`, by path and blob. Ask for the files in order."""
        assert self._process.stdout
        results = {}
        while self._pending and self._pending[-1][0] <= step:
            number, path, entry = self._pending[-1]
            if number == step and last_path is not None and encode(path) > encode(last_path):
                break
            self._pending.pop()
            try:
                result = pickle.load(self._process.stdout)
            except (EOFError, pickle.UnpicklingError):
                self._pending.clear()
                break
            if number == step:
                results[path, entry.blob] = result
        return results

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        if self._process.stdout:
            self._process.stdout.close()


def _serve() -> None:
    gc.set_threshold(200_000, 20, 100)
    shadow, parse_limit, files, job = pickle.load(sys.stdin.buffer)
    sources = SourceCache(
        Shadow(shadow), parse_limit, cached_bytes=_CACHED_BYTES if job is SourceCache.serialize_parsed else 0
    )
    results: queue.Queue[bytes] = queue.Queue(_MAX_QUEUED_FILES)

    def deliver() -> None:
        with suppress(BrokenPipeError):
            for _ in files:
                pickle.dump(results.get(), sys.stdout.buffer)
                sys.stdout.buffer.flush()
        os._exit(0)

    sys.setswitchinterval(0.0005)  # Switch to the delivery thread quickly, because the main process waits for it.
    delivery = threading.Thread(target=deliver, daemon=True)
    delivery.start()
    for _, path, entry in files:
        results.put(job(sources, path, entry))
    delivery.join()


if __name__ == "__main__":
    _serve()
