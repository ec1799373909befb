"""A fake LLM server on loopback that follows a script, and records every request that it receives."""

import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.clients import wire


@dataclass(frozen=True)
class Turn:
    """One scripted reply. The agent stops after a reply without a tool call."""

    text: str = ""
    shell: str | None = None
    write: tuple[str, str] | None = None
    """The path and content of a new file."""
    call: wire.Call | None = None
    """A call of a tool that only one client has."""
    input_tokens: int = 1000
    """Roughly how many input tokens the reply reports."""
    thinking: tuple[str, ...] = ()
    event_delay: float = 0
    """Seconds between two streamed events."""


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    usage: wire.Usage
    """The usage that the reply reported."""
    completed: bool = False
    """Whether the client read the whole reply."""

    @property
    def text(self):
        """Return every string in the conversation so far, without the system prompt and the tools."""
        return "\n".join(_strings([self.body.get(key) for key in ("messages", "input", "contents")]))


class Model(ThreadingHTTPServer):
    """Speaks Anthropic Messages, OpenAI Responses and Gemini. `call_for` turns a `Turn` into a client's tool call."""

    def __init__(self, script, call_for):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        """The agent's main requests, in order."""
        self.side_requests = []
        """Requests that offer no tools, such as for a title. They do not use up a turn of the script."""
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
            is_agent_turn = wire.offers_tools(body)
            turn = next(self._script, Turn("Nothing more.")) if is_agent_turn else Turn("A title, or a summary.")
            request = Request(path, headers, body, wire.Usage(turn.input_tokens + self._count, 300, 50 + self._count))
            (self.requests if is_agent_turn else self.side_requests).append(request)
            reply = wire.Reply(
                f"{self.server_port}_{self._count:03}",
                body.get("model") or path.rpartition("/")[2].partition(":")[0],
                turn.thinking,
                turn.text,
                turn.call or self._call_for(turn),
                request.usage,
            )
        return request, reply, turn.event_delay


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (stream := wire.STREAMS.get(self.path.partition("?")[0].replace(":", "/").rpartition("/")[2])):
            self.send_error(404)
            return
        request, reply, event_delay = self.server.answer(self.path, dict(self.headers), body)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        try:
            for event in stream(reply):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
                time.sleep(event_delay)
        except ConnectionError:
            return
        request.completed = True

    def log_message(self, *_):
        pass


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
