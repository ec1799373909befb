"""A receiver on loopback, and hooks that go through the trigger."""

import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from driftctl.agents.entry import respond
from driftctl.workflows.outbound import couriers, dispatching
from tests import hooked


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes
    status: int


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        self.requests = []
        self.status_for = lambda path: 200
        self.may_answer = threading.Event()
        self.may_answer.set()

    def accepted(self, path=""):
        return [it for it in self.requests if it.status == 200 and it.path.endswith(path)]

    def handle_error(self, *_):
        """A sender that was killed."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status_for(self.path)
        self.server.requests.append(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body, status))
        self.server.may_answer.wait(60)
        answer = b"" if self.path.startswith("/v1") else b"ok"
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def started_couriers(monkeypatch):
    """The processes that hooks have started and that have not been seen to end."""
    monkeypatch.setattr(hooked, "respond", partial(respond, around=dispatching))
    monkeypatch.setattr(couriers, "_started", started := [])
    yield started
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def kept(project):
    """Every byte that driftctl has written, but for the settings."""
    return lambda: b"".join(it.read_bytes() for it in (project.base / "stores").rglob("*") if it.is_file())
