"""One hook, from its payload to its reply. It keeps nothing between calls, so a daemon can run it in process."""

import importlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, cast

from driftctl.agents.payloads import Adapter
from driftctl.guard.dispatch import guard
from driftctl.model.clients import CLIENTS, MAX_PAYLOAD
from driftctl.storage.error_log import log_error
from driftctl.storage.guard_state import is_turned_off
from driftctl.storage.location import Location, is_too_wide, locate
from driftctl.system.arguments import parse_args


class Answer(NamedTuple):
    output: bytes = b""
    """One JSON object, or nothing."""
    location: Location | None = None
    """The project whose daemon is worth starting."""


def respond(arguments: list[str], payload: bytes) -> Answer:
    """Answer one hook. It never raises and prints nothing, and it ignores a wrong option."""
    words, folders = parse_args(arguments)
    client = next((word for word in words if word in CLIENTS), None)
    repo, store = (Path(folder) if (folder := folders.get(name)) else None for name in ("repo", "store"))
    if not client or is_turned_off():
        return Answer()
    location = None
    try:
        if len(payload) > MAX_PAYLOAD:
            raise ValueError("a payload of more than 32 MiB was passed over")
        adapter = cast(Adapter, importlib.import_module(f"driftctl.agents.{client.replace('-', '_')}"))
        if not (facts := _decoded(payload)) or not (event := adapter.read(facts)):
            return Answer()
        start = os.environ.get(CLIENTS[client].project_variable) or adapter.session_folder(facts)
        location = locate(repo, store, start=Path(start) if os.path.isdir(start) else None)
        if is_too_wide(location.root):
            return Answer()
        if not (verdict := guard(location, event)):
            return Answer()
        reply = adapter.reply(facts, verdict)
        return Answer(f"{json.dumps(reply)}\n".encode() if reply else b"", location)
    except Exception as error:
        with suppress(Exception):
            log_error(location.root if location else repo or _root_here(), error)
        return Answer()


def _decoded(payload: bytes) -> dict[str, object] | None:
    try:
        facts = json.loads(payload.decode(json.detect_encoding(payload), "replace"))
    except (ValueError, RecursionError):
        return None
    return facts if isinstance(facts, dict) else None


def _root_here() -> Path:
    try:
        return locate().root
    except Exception:
        return Path.cwd()
