"""A scripted upstream on loopback, a proxy in front of it, and a conversation in any of the three protocols."""

import http.client
import itertools
import json
import subprocess
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.clients import wire
from tests.sandbox import DRIFTCTL, wait_until

MESSAGES, CHAT, RESPONSES = PATHS = ("/v1/messages", "/v1/chat/completions", "/v1/responses")
MODEL = "claude-sonnet-4-5"
USAGE = wire.Usage(1000, 300, 50)
PRICE = (1000 * 3 + 300 * 0.3 + 50 * 15) / 1e6
KEY = "plain-secret-of-no-known-shape"
_numbers = itertools.count(1)


def turn(text="", shell=None, thinking=()):
    call = wire.Call("bash", {"command": shell}) if shell else None
    return wire.Reply(f"{next(_numbers):012}", MODEL, tuple(thinking), text, call, USAGE)


def events(path, reply):
    stream = _chat_events if path == CHAT else wire.STREAMS[path.rpartition("/")[2]]
    named = [(f"event: {it['type']}\n" if "type" in it else "", json.dumps(it)) for it in stream(reply)]
    return [f"{name}data: {data}\n\n".encode() for name, data in [*named, *[("", "[DONE]")] * (path == CHAT)]]


def whole(path, reply):
    if path == RESPONSES:
        return list(wire.openai_responses(reply))[-1]["response"]
    if path == CHAT:
        choice = {"index": 0, "message": _chat_message(reply), "finish_reason": "tool_calls" if reply.call else "stop"}
        return list(_chat_events(reply))[-1] | {"object": "chat.completion", "choices": [choice]}
    start, *_, end, _ = wire.anthropic_messages(reply)
    usage = start["message"]["usage"] | end["usage"]
    return start["message"] | end["delta"] | {"content": _blocks(reply), "usage": usage}


def _blocks(reply):
    blocks = [{"type": "thinking", "thinking": "".join(reply.thinking), "signature": "c2ln"}] * bool(reply.thinking)
    blocks += [{"type": "text", "text": reply.text}] * bool(reply.text)
    if reply.call:
        blocks.append({"type": "tool_use", "id": f"toolu_{reply.id}", "name": "bash", "input": reply.call.input})
    return blocks


def _chat_message(reply):
    message = {"role": "assistant", "content": reply.text, "reasoning_content": "".join(reply.thinking)}
    if reply.call:
        function = {"name": reply.call.name, "arguments": json.dumps(reply.call.input)}
        message["tool_calls"] = [{"id": f"call_{reply.id}", "type": "function", "function": function}]
    return message


def _chat_events(reply):
    chunk = {"id": f"chat_{reply.id}", "object": "chat.completion.chunk", "created": 1, "model": reply.model}
    deltas = [{"role": "assistant"}, *({"reasoning_content": it} for it in reply.thinking), {"content": reply.text}]
    for call in _chat_message(reply).get("tool_calls", ()):
        text = call["function"]["arguments"]
        deltas.append({"tool_calls": [call | {"index": 0, "function": call["function"] | {"arguments": text[:5]}}]})
        deltas.append({"tool_calls": [{"index": 0, "function": {"arguments": text[5:]}}]})
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.call else "stop"}]}
    given, cached, output = reply.usage
    usage = {"prompt_tokens": given + cached, "completion_tokens": output, "total_tokens": sum(reply.usage)}
    yield chunk | {"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": cached}}}


class History:
    def __init__(self, path, prompt="Fix the total"):
        self.path, self.messages = path, []
        self.ask(prompt)

    def ask(self, prompt):
        self.messages.append({"role": "user", "content": prompt})

    def add(self, reply, result=""):
        """Append a reply, and the result of its call."""
        if self.path == MESSAGES:
            answer = {"type": "tool_result", "tool_use_id": f"toolu_{reply.id}", "content": result}
            own, answer = [{"role": "assistant", "content": _blocks(reply)}], {"role": "user", "content": [answer]}
        elif self.path == CHAT:
            own, answer = (
                [_chat_message(reply)],
                {"role": "tool", "tool_call_id": f"call_{reply.id}", "content": result},
            )
        else:
            own = whole(RESPONSES, reply)["output"]
            answer = {"type": "function_call_output", "call_id": f"call_{reply.id}", "output": result}
        self.messages += [*own, *[answer] * bool(reply.call)]
        return self

    def looping(self, times=3):
        for _ in range(times):
            self.add(turn(shell="make build"), "error: no rule")
        return self

    def body(self, **fields):
        return {"model": MODEL, "input" if self.path == RESPONSES else "messages": self.messages, **fields}


class Seen(NamedTuple):
    method: str
    target: str
    headers: list
    body: bytes


class Upstream(ThreadingHTTPServer):
    """`script` holds replies, raw bytes to send before closing, or functions that are given the handler."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.seen = deque(), []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(Seen(self.command, self.requestline.split()[1], self.headers.items(), body))
        step = self.server.script.popleft() if self.server.script else turn("Done.")
        self.close_connection = True
        with suppress(ConnectionError):
            if isinstance(step, wire.Reply):
                self._answer(step, body)
            else:
                step(self) if callable(step) else self.wfile.write(step)

    do_GET = do_HEAD = do_DELETE = do_POST

    def _answer(self, reply, body):
        path = next((it for it in PATHS if self.path.partition("?")[0].endswith(it)), MESSAGES)
        if b'"stream":true' in body.replace(b" ", b""):
            self.stream(events(path, reply))
        else:
            self.wfile.write(raw_reply(json.dumps(whole(path, reply)).encode(), "Content-Type: application/json"))

    def stream(self, pieces, *headers, ends=True):
        head = ("Content-Type: text/event-stream", "Transfer-Encoding: chunked", "Connection: close", *headers)
        self.wfile.write("\r\n".join(("HTTP/1.1 200 OK", *head, "", "")).encode())
        for piece in itertools.chain(pieces, [b""] * ends):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))

    def log_message(self, *_):
        pass


def raw_reply(body, *headers, status="200 OK"):
    head = (f"HTTP/1.1 {status}", *headers, f"Content-Length: {len(body)}", "Connection: close", "", "")
    return "\r\n".join(head).encode() + body


class Proxy:
    """`driftctl proxy --json`, in a process of its own."""

    def __init__(self, project, *options, env=None):
        self.project = project
        self.output, self.errors = (project.base / f"proxy-{next(_numbers)}.{it}" for it in ("out", "err"))
        with self.output.open("wb") as out, self.errors.open("wb") as errors:
            command = [*DRIFTCTL, "proxy", "--json", "--port", "0", *options]
            environment = project.env | (env or {})
            self.process = subprocess.Popen(command, cwd=project.root, env=environment, stdout=out, stderr=errors)
        wait_until(lambda: self.printed() or self.process.poll() is not None)
        assert self.printed(), self.errors.read_text()
        self.url = self.printed()[0]["url"]
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert self.process.wait(30) == 0 and "Traceback" not in self.errors.read_text()

    def printed(self):
        return [json.loads(line) for line in self.output.read_text().splitlines(keepends=True) if line.endswith("\n")]

    def held(self):
        """Wait until a call is held, and return its id."""

        def waiting():
            states = {it["held"]["id"]: it["held"]["state"] for it in self.printed() if "held" in it}
            return next((name for name, state in states.items() if state == "waiting"), None)

        return wait_until(waiting)

    def send(self, target, body=None, headers=(), method="POST"):
        """Send a request with only these headers, Host and Content-Length. Return the unread response."""
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = list(headers.items() if isinstance(headers, dict) else headers)
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.putrequest(method, target, skip_host="Host" in dict(headers), skip_accept_encoding=True)
        length = [("Content-Length", len(body))] if isinstance(body, bytes) else []
        for name, value in (*headers, *length):
            connection.putheader(name, value)
        connection.endheaders(body, encode_chunked="Transfer-Encoding" in dict(headers))
        return connection.getresponse()
