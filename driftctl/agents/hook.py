"""Answers one agent hook. No state is kept between calls, so the daemon can run it in process."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from driftctl.agents import claude_code
from driftctl.agents.adapter import Scope, load_adapter
from driftctl.guard.context import named_paths
from driftctl.guard.dispatch import guard
from driftctl.model.agent_events import Event, EventType
from driftctl.model.clients import CLIENTS, MAX_PAYLOAD, Client
from driftctl.storage import deliveries
from driftctl.storage.error_log import log_error
from driftctl.storage.guard_state import AGENTS, is_turned_off
from driftctl.storage.location import Location, is_too_wide, locate
from driftctl.system.arguments import parse_args
from driftctl.text.json_fields import Record, parse_json, record, string
from driftctl.toolcalls.excerpts import digest
from driftctl.toolcalls.read_only import is_read_only


class Answer(NamedTuple):
    output: bytes = b""
    """One JSON object, or nothing."""
    location: Location | None = None
    """The project to start a daemon for, if any."""
    next_edits: Iterable[str] = ()
    """The files that the agent has just read or is about to change."""


def respond(arguments: list[str], payload: bytes) -> Answer:
    """Answer one hook. Never raise or print, and ignore unknown options."""
    words, options = parse_args(arguments)
    client = next((word for word in words if word in CLIENTS), None)
    repo, store = (Path(value) if (value := options.get(name)) else None for name in ("repo", "store"))
    if not client or is_turned_off():
        return Answer()
    location = None
    try:
        if len(payload) > MAX_PAYLOAD:
            raise ValueError("a payload of more than 32 MiB was ignored")
        data = record(parse_json(text := payload.decode(json.detect_encoding(payload), "replace")))
        sender = (client == claude_code.SETUP.name and claude_code.sender_of(data)) or client
        adapter = load_adapter(sender)
        if not (event := adapter.read(data)):
            return Answer()
        start = _session_dir(CLIENTS[sender], data)
        folder = Path(start) if os.path.isdir(start) else None
        if (scope := options.get("scope", Scope.LOCAL)) != Scope.LOCAL:
            from driftctl.agents.coverage import why_skipped

            if why_skipped(load_adapter(client).SETUP, folder or Path.cwd()):
                return Answer()
        location = locate(repo, store, start=folder)
        if is_too_wide(location.root):
            return Answer()
        if not deliveries.claim(digest(str(location.store), text), f"{client}/{scope}"):
            return Answer()
        if _may_involve_worktree(location, event):
            from driftctl.guard.worktrees import follow_agent

            location = follow_agent(location, event)
        if not (verdict := guard(location, event)):
            return Answer()
        reply = adapter.reply(data, verdict)
        return Answer(f"{json.dumps(reply)}\n".encode() if reply else b"", location, _next_edits(location, event))
    except Exception as error:
        with suppress(Exception):
            log_error(location.root if location else repo or _current_root(), error)
        return Answer()


def _next_edits(location: Location, event: Event) -> Iterator[str]:
    if event.calls and is_read_only(event.calls[0]) == (event.type is EventType.AFTER_CALLS):
        yield from named_paths(location, event)


def _session_dir(client: Client, payload: Record) -> str:
    """Return where the session began. Empty means the hook's working directory."""
    cwd = "" if client.sends_call_cwd and "tool_name" in payload else string(payload.get("cwd"))
    roots = payload.get("workspace_roots")
    return os.environ.get(client.project_variable) or (string(roots[0]) if isinstance(roots, list) and roots else cwd)


def _may_involve_worktree(location: Location, event: Event) -> bool:
    """A quick test that most hooks fail. In a linked worktree, `.git` is a file."""
    if os.path.exists(f"{location.store}/{AGENTS}/{digest(event.agent.task)}"):
        return True
    may_write = event.type is EventType.BEFORE_CALL and not is_read_only(event.calls[0])
    folders = {it for start in {location.root, Path(event.folder)} for it in (start, *start.parents)}
    return any(os.path.isfile(f"{it}/.git") or (may_write and os.path.isdir(f"{it}/.git/worktrees")) for it in folders)


def _current_root() -> Path:
    try:
        return locate().root
    except Exception:
        return Path.cwd()
