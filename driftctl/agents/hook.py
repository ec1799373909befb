"""One hook, from its payload to its reply. It keeps nothing between calls, so a daemon can run it in process."""

import importlib
import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple, cast

from driftctl.agents.payloads import Adapter
from driftctl.guard.dispatch import guard
from driftctl.storage.error_log import log_error
from driftctl.storage.guard_state import is_turned_off
from driftctl.storage.location import Location, is_too_wide, locate

CLIENTS = ("claude-code", "codex", "gemini", "pi")
LONGEST_PAYLOAD = 32 << 20


class Answer(NamedTuple):
    output: bytes = b""
    """One JSON object, or nothing."""
    location: Location | None = None
    """The project whose daemon is worth starting."""


def respond(
    arguments: list[str], payload: bytes, around: Callable[[Location], AbstractContextManager[object]] = nullcontext
) -> Answer:
    """`arguments` are the words of the command line but `agent-event`. It never raises, and prints nothing.

    `around` encloses the work on the project, once it is known which that is.
    """
    client, repo, store = _parsed(arguments)
    if not client or is_turned_off():
        return Answer()
    location = None
    try:
        if len(payload) > LONGEST_PAYLOAD:
            raise ValueError("a payload of more than 32 MiB was passed over")
        adapter = cast(Adapter, importlib.import_module(f"driftctl.agents.{client.replace('-', '_')}"))
        if not (facts := _decoded(payload)) or not (event := adapter.read(facts)):
            return Answer()
        start = adapter.session_folder(facts)
        location = locate(repo, store, start=Path(start) if os.path.isdir(start) else None)
        if is_too_wide(location.root):
            return Answer()
        with around(location):
            verdict = guard(location, event)
        if not verdict:
            return Answer()
        reply = adapter.reply(facts, verdict)
        return Answer(f"{json.dumps(reply)}\n".encode() if reply else b"", location)
    except Exception as error:
        with suppress(Exception):
            log_error(location.root if location else repo or _root_here(), error)
        return Answer()


def _parsed(arguments: list[str]) -> tuple[str | None, Path | None, Path | None]:
    """The client, the project and the store. A wrong option is passed over: a hook cannot refuse one."""
    client, folders = None, {}
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name in ("-C", "--repo", "--store"):
            folders[name == "--store"] = value if equals else next(words, "")
        elif word.startswith("-C"):
            folders[False] = word[2:]
        elif word in CLIENTS:
            client = client or word
    repo, store = (Path(folder) if (folder := folders.get(is_store)) else None for is_store in (False, True))
    return client, repo, store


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
