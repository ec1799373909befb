"""The thin client, which sends a command to the daemon. After any failure, the caller can run it itself."""

import _socket
import os
import sys
import time

from driftctl.daemon import protocol
from driftctl.model.clients import CLIENTS
from driftctl.system.arguments import parse_args

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HEARTBEAT_TIMEOUT = 8 * protocol.HEARTBEAT_INTERVAL
_QUEUE_TIMEOUT, _READ_QUEUE_TIMEOUT = 5.0, 0.1


def run_in_daemon(arguments: list[str], payload: bytes | None, attempt: str) -> int | None:
    """Print the command's output and return its exit status, or return None if no daemon answers."""
    is_read = protocol.is_read(arguments)
    try:
        if not protocol.is_allowed() or not (address := _find_daemon(*parse_args(arguments))):
            return None
        request = {"arguments": arguments, "payload": payload, "attempt": attempt, **_process_context()}
        if is_read:
            reply = send_request(protocol.reader_address(address), request, _READ_QUEUE_TIMEOUT)
        else:
            reply = send_request(address, request)
    except OSError:
        return None
    if not reply or "status" not in reply:
        return None
    for descriptor, content in reply["output"]:
        try:
            while content and (sys.stdout if descriptor == 1 else sys.stderr):
                content = content[os.write(descriptor, content) :]
        except BrokenPipeError:
            continue
        except OSError as error:
            if descriptor == 1 and is_read:
                return None
            if descriptor == 1:
                print(f"driftctl: {error.strerror}.", file=sys.stderr)
                return int(reply["status"]) or 3
    return int(reply["status"])


def send_request(address: str, request: "dict[str, Any]", timeout: float = _QUEUE_TIMEOUT) -> "dict[str, Any] | None":
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    deadline, state = time.monotonic() + timeout, protocol.QUEUED
    try:
        connection.settimeout(_HEARTBEAT_TIMEOUT)
        protocol.connect_or_bind(connection, address)
        connection.sendall(protocol.pack({"build": protocol.BUILD, **request}))
        while state == protocol.WORKING or (state == protocol.QUEUED and time.monotonic() < deadline):
            state = connection.recv(1)
        return protocol.receive(connection) if state == protocol.REPLY else None
    except (TimeoutError, BlockingIOError):
        from driftctl.daemon.pidfile import abandon

        connection.close()
        abandon(address, is_working=state != protocol.QUEUED)
        return None
    except (OSError, ValueError, EOFError):
        return None
    finally:
        connection.close()


def is_outside_scope(arguments: list[str]) -> bool:
    """Return whether a global or plugin hook is certainly in no repository, where no daemon would make it fast."""
    words, options = parse_args(arguments)
    if options.get("scope", "local") == "local" or not os.path.isdir(project_dir := _project_dir(words)):
        return False
    return not os.path.lexists(f"{_up_to_work_tree(os.path.realpath(project_dir))[-1]}/.git")


def _project_dir(words: list[str]) -> str:
    agent = CLIENTS.get(words[1]) if words[1:] else None
    return os.environ.get(agent.project_variable, "") if agent else ""


def _find_daemon(words: list[str], directories: dict[str, str]) -> str | None:
    """Any daemon gives the right answer, and the project's own gives it fastest."""
    project_dir = _project_dir(words)
    candidates = [directories[name] for name in ("store", "repo") if name in directories]
    candidates = candidates or _up_to_work_tree(project_dir or os.getcwd())
    # When an agent enters a linked worktree, its hooks start there, but the project variable does not follow.
    if project_dir and project_dir != os.getcwd() and os.path.isfile(f"{(here := _up_to_work_tree('.'))[-1]}/.git"):
        candidates = here + candidates
    for address in map(protocol.socket_path, candidates):
        if os.path.exists(address) and os.stat(address).st_uid == os.geteuid():
            return address
    return None


def _up_to_work_tree(start: str) -> list[str]:
    folders = [os.path.abspath(start)]
    while (parent := os.path.dirname(folders[-1])) != folders[-1] and not os.path.lexists(f"{folders[-1]}/.git"):
        folders.append(parent)
    return folders


def _process_context() -> "dict[str, Any]":
    os.umask(umask := os.umask(0o077))
    stream_encodings = [stream.encoding if stream else "utf-8" for stream in (sys.stdout, sys.stderr)]
    return {
        "folder": os.getcwd(),
        "environment": dict(os.environb),
        "umask": umask,
        "columns": os.get_terminal_size(1).columns if os.isatty(1) else None,
        "encodings": [sys.getfilesystemencoding(), *stream_encodings],
        "encoding_errors": sys.stdout.errors if sys.stdout else "strict",
        "python": sys.executable,
    }
