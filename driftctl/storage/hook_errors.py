"""Logging an error from a hook that failed before it knew its project. Few imports, since one may be the cause."""

import os
from pathlib import Path

from driftctl.model.clients import CLIENTS
from driftctl.storage.error_log import log_error
from driftctl.storage.location import locate
from driftctl.system.arguments import parse_args
from driftctl.system.errors import DriftError


def log_hook_error(arguments: list[str], error: Exception) -> None:
    words, folders = parse_args(arguments)
    repo, store = (Path(folder) if (folder := folders.get(name)) else None for name in ("repo", "store"))
    client = next((CLIENTS[word] for word in words if word in CLIENTS), None)
    start = Path((client and os.environ.get(client.project_variable)) or ".")
    try:
        root = locate(repo, store, start).root
    except (DriftError, OSError):
        root = (repo or start).resolve()
    log_error(root, error)
