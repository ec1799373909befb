"""Handing a command to the project's daemon. Whatever goes wrong, the caller can still do the work itself."""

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

_SILENCE = 8 * protocol.BEAT
_LONGEST_QUEUE = 5.0


def run_in_daemon(arguments: list[str], payload: bytes | None, attempt: str) -> int | None:
    """Prints what the daemon answers, and returns its exit status. None if there is no answer."""
    try:
        if not protocol.is_allowed() or not (address := _find(*parse_args(arguments))):
            return None
        reply = ask(address, {"arguments": arguments, "payload": payload, "attempt": attempt, **_surroundings()})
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
            if descriptor == 1:
                print(f"driftctl: {error.strerror}.", file=sys.stderr)
                return int(reply["status"]) or 3
    return int(reply["status"])


def ask(address: str, request: "dict[str, Any]") -> "dict[str, Any] | None":
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    began, sign = time.monotonic(), protocol.QUEUED
    try:
        connection.settimeout(_SILENCE)
        protocol.connect_or_bind(connection, address)
        connection.sendall(protocol.packed({"build": protocol.BUILD, **request}))
        while sign == protocol.WORKING or (sign == protocol.QUEUED and time.monotonic() - began < _LONGEST_QUEUE):
            sign = connection.recv(1)
        return protocol.receive(connection) if sign == protocol.REPLY else None
    except (TimeoutError, BlockingIOError):
        from driftctl.daemon.pidfile import abandon

        connection.close()
        abandon(address, is_at_work=sign != protocol.QUEUED)
        return None
    except (OSError, ValueError, EOFError):
        return None
    finally:
        connection.close()


def _find(words: list[str], folders: dict[str, str]) -> str | None:
    if folders:
        candidates = [folders[name] for name in ("store", "repo") if name in folders]
    else:
        agent = CLIENTS.get(words[1]) if words[1:] else None
        named = os.environ.get(agent.project_variable) if agent else None
        candidates = [os.path.abspath(named or os.getcwd())]
        while (above := os.path.dirname(candidates[-1])) != candidates[-1]:
            if os.path.lexists(os.path.join(candidates[-1], ".git")):
                break
            candidates.append(above)
    for address in map(protocol.socket_for, candidates):
        if os.path.exists(address) and os.stat(address).st_uid == os.geteuid():
            return address
    return None


def _surroundings() -> "dict[str, Any]":
    os.umask(umask := os.umask(0o077))
    is_terminal = os.isatty(1)
    return {
        "folder": os.getcwd(),
        "environment": dict(os.environb),
        "umask": umask,
        "columns": os.get_terminal_size(1).columns if is_terminal else None,
        "encodings": [
            sys.getfilesystemencoding(),
            *(it.encoding if it else "utf-8" for it in (sys.stdout, sys.stderr)),
        ],
    }
