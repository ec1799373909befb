"""Finding the transcripts that a client has saved of one project's sessions."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from driftctl.agents.install.clients import SETUPS, global_target
from driftctl.system.errors import DriftError
from driftctl.text.json_fields import record, string
from driftctl.transcripts.json_stream import NotJson, read_records

_PATTERNS = {
    "claude-code": "projects/*/*.jsonl",
    "codex": "*sessions/**/rollout-*.jsonl",
    "gemini": "tmp/*/chats/session-*.json*",
    "pi": "sessions/*/*.jsonl",
}
"""Where each client keeps its transcripts, in the folder of the user's settings for it."""
_MAX_HEADER_LINES = 200


def client_folder(client: str) -> Path:
    return global_target(SETUPS[client]).folder


def saved_sessions(client: str, checkouts: Sequence[Path], line_limit: int) -> list[Path]:
    """Return the transcripts that may be about a project. Only the start of each is read."""
    files = sorted(it for it in client_folder(client).glob(_PATTERNS[client]) if it.is_file())
    return [file for file in files if _may_belong(file, checkouts, line_limit)]


def _may_belong(file: Path, checkouts: Sequence[Path], line_limit: int) -> bool:
    with suppress(DriftError, NotJson, ValueError):
        for line in islice(read_records(file, line_limit), _MAX_HEADER_LINES):
            if project_hash := line.get("projectHash"):
                return any(hashlib.sha256(bytes(it)).hexdigest() == project_hash for it in checkouts)
            if folder := string(line.get("cwd") or record(line.get("payload")).get("cwd")):
                # A folder that is gone may have been a worktree, or the project before it moved.
                is_gone = any(it.name in folder for it in checkouts) and not os.path.exists(folder)
                return is_gone or any(map(Path(os.path.realpath(folder)).is_relative_to, checkouts))
    # With no readable header, only the name that Claude Code gives its folder tells whose it is.
    return any(re.sub(r"[^A-Za-z0-9]", "-", str(it)) == file.parent.name for it in checkouts)
