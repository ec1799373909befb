"""A model on loopback that follows a script, and keeps every request that it receives."""

import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.clients import wire


@dataclass(frozen=True)
class Turn:
    """One reply. With no tool call in it, the agent stops."""

    text: str = ""
    shell: str | None = None
    write: tuple[str, str] | None = None
    """The path and content of a new file."""
    call: wire.Call | None = None
    """A tool that only one client has."""
    context: int = 1000
    """About how many tokens the request is said to have had."""
    thinking: tuple[str, ...] = ()
    pause: float = 0
    """Seconds between two streamed events."""


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    usage: wire.Usage
    """What the reply said that it cost."""
    answered: bool = False
    """Whether the client listened to the whole reply."""

    @property
    def text(self):
        """Every string in the conversation so far. The system prompt and the tools are left out."""
        return "\n".join(_strings([self.body.get(key) for key in ("messages", "input", "contents")]))


class Model(ThreadingHTTPServer):
    """Speaks Anthropic Messages, OpenAI Responses and Gemini. `call_for` puts a turn into a client's tools."""

    def __init__(self, script, call_for):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        """The agent's own, in order."""
        self.asides = []
        """Those that offer no tools, such as for a title. They take no turn of the script."""
        self._script = iter(script)
        self._call_for = call_for
        self._count = 0
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, headers, body):
        with self._lock:
            self._count += 1
            is_own = wire.offers_tools(body)
            turn = next(self._script, Turn("Nothing more.")) if is_own else Turn("A title, or a summary.")
            request = Request(path, headers, body, wire.Usage(turn.context + self._count, 300, 50 + self._count))
            (self.requests if is_own else self.asides).append(request)
            reply = wire.Reply(
                f"{self.server_port}_{self._count:03}",
                body.get("model") or path.rpartition("/")[2].partition(":")[0],
                turn.thinking,
                turn.text,
                turn.call or self._call_for(turn),
                request.usage,
            )
        return request, reply, turn.pause


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (stream := wire.STREAMS.get(self.path.partition("?")[0].replace(":", "/").rpartition("/")[2])):
            self.send_error(404)
            return
        request, reply, pause = self.server.answer(self.path, dict(self.headers), body)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        try:
            for event in stream(reply):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
                time.sleep(pause)
        except ConnectionError:
            return
        request.answered = True

    def log_message(self, *_):
        pass


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
