"""The entry point of the daemon's reader process. It is not a command."""

import gc
import importlib
import sys
from pathlib import Path

from driftctl.cli.root import run
from driftctl.daemon.reader import RunInClient, serve_reads
from driftctl.views.terminal import Terminal

_MAX_WORK = 20
"""The most steps or files that the reader analyzes for a command."""
_EVERYDAY_COMMANDS = ("prompts", "drift", "log", "status", "blame")
_PRELOADED = ("driftctl.drift.tree", "driftctl.views.tree", "rich.style")


class _ReaderTerminal(Terminal):
    def progress(self, task: str, done: int, total: int) -> None:
        """Leave long work to the client, which can show its progress, unless a warning would be lost with it."""
        if total > _MAX_WORK and not self._warned:
            raise RunInClient


def main() -> None:
    gc.set_threshold(200_000, 20, 100)
    for module in (*(f"driftctl.cli.{name}" for name in _EVERYDAY_COMMANDS), *_PRELOADED):
        importlib.import_module(module)
    gc.freeze()
    serve_reads(sys.argv[1], Path(sys.argv[2]), lambda arguments: run(arguments, terminal=_ReaderTerminal()))


if __name__ == "__main__":
    main()
