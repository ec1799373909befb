"""A worker process that parses the files of upcoming steps while the main process analyzes the current one.

It only saves time. Whatever it does not deliver is parsed on demand, with the same result.
"""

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
from typing import Any

from driftctl.source.source_cache import SourceCache
from driftctl.storage.shadow.repository import Shadow, skip_hash_checks
from driftctl.system.paths import encode
from driftctl.system.pipes import enlarge_pipe
from driftctl.system.spawn import spawn_self

Task = tuple[int, str, Any]
"""A step number, a path that may be empty, and the job's argument."""
Job = Callable[[SourceCache, Any], bytes]

_CHUNK_BYTES, _MAX_QUEUED_CHUNKS = 64 << 10, 600
_CACHED_BYTES = 3 << 20


class ParseWorker:
    def __init__(self, shadow: Path, parse_limit: int, tasks: Sequence[Task], job: Job) -> None:
        """`tasks` must be sorted by step and path."""
        self.job = job
        self._pending = [(step, path) for step, path, _ in reversed(tasks)]
        self._process = spawn_self(module=__name__, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        enlarge_pipe(self._process.stdin)
        enlarge_pipe(self._process.stdout)
        with suppress(BrokenPipeError), self._process.stdin as request:
            pickle.dump((shadow, parse_limit, tasks, job), request)

    def receive(self, step: int, last_path: str | None = None) -> dict[str, bytes]:
        """Return the results for a step's tasks up to `last_path`, by path. Ask for them in order."""
        assert self._process.stdout
        results = {}
        while self._pending and self._pending[-1][0] <= step:
            number, path = self._pending[-1]
            if number == step and last_path is not None and encode(path) > encode(last_path):
                break
            self._pending.pop()
            try:
                result = pickle.load(self._process.stdout)
            except (EOFError, pickle.UnpicklingError):
                self._pending.clear()
                break
            if number == step:
                results[path] = result
        return results

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        if self._process.stdout:
            self._process.stdout.close()


def _serve() -> None:
    gc.set_threshold(200_000, 20, 100)
    shadow, parse_limit, tasks, job = pickle.load(sys.stdin.buffer)
    skip_hash_checks()
    sources = SourceCache(Shadow(shadow), parse_limit, cached_bytes=_CACHED_BYTES)
    chunks: queue.Queue[bytes] = queue.Queue(_MAX_QUEUED_CHUNKS)

    def deliver() -> None:
        # With PYTHONUNBUFFERED, `sys.stdout.buffer` may write only part of a chunk.
        with suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb") as output:
            for chunk in iter(chunks.get, b""):
                output.write(chunk)
                output.flush()
        os._exit(0)

    sys.setswitchinterval(0.0005)  # Switch to the delivery thread quickly, because the main process waits for it.
    delivery = threading.Thread(target=deliver, daemon=True)
    delivery.start()
    for _, _, argument in tasks:
        result = pickle.dumps(job(sources, argument))
        for start in range(0, len(result), _CHUNK_BYTES):
            chunks.put(result[start : start + _CHUNK_BYTES])
    chunks.put(b"")
    delivery.join()


if __name__ == "__main__":
    _serve()
