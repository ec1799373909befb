"""A receiver on loopback, and a record of the background senders that hooks start."""

import os
import signal
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from tests.sandbox import has_ended, wait_until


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
        self.body, self.headers = b"", {}
        self.may_answer = threading.Event()
        self.may_answer.set()

    def accepted(self, path=""):
        return [it for it in self.requests if it.status == 200 and it.path.endswith(path)]

    def handle_error(self, *_):
        """Ignore the broken connection of a sender that was killed."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status_for(self.path)
        self.server.requests.append(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body, status))
        self.server.may_answer.wait(60)
        answer = self.server.body if self.path.startswith("/v1") else b"ok"
        self.send_response(status)
        for name, value in {"Content-Length": str(len(answer)), **self.server.headers}.items():
            self.send_header(name, value)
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


class Senders:
    """The background senders that were asked for. Each hook is a process of its own, so the record is in files."""

    def __init__(self, directory):
        self.directory = directory
        self.should_start = True

    def __len__(self):
        return len(self.commands())

    def commands(self):
        return [it.read_text().split("\n") for it in self.directory.glob("*.command")]

    def exit_statuses(self):
        wait_until(lambda: all(map(has_ended, self._pids())), 60)
        return [int((self.directory / f"{pid}.status").read_text()) for pid in self._pids()]

    def kill(self):
        """Kill the senders that are still running, and clear the record."""
        for pid in self._pids():
            if not (self.directory / f"{pid}.status").exists():
                with suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)
                wait_until(lambda pid=pid: has_ended(pid))
        for file in self.directory.iterdir():
            file.unlink()

    def _pids(self):
        return [int(it.stem) for it in self.directory.glob("*.command")]


@pytest.fixture(autouse=True)
def senders(monkeypatch, tmp_path):
    record = Senders(tmp_path / "senders")
    record.directory.mkdir()

    class Recorded(subprocess.Popen):
        def __init__(self, command, **options):
            if not options.get("start_new_session") or "--courier" not in command:
                super().__init__(command, **options)
                return
            program = command if record.should_start else ["true"]
            super().__init__(["sh", "-c", '"$@"; echo $? > "$0/$$.status"', record.directory, *program], **options)
            (record.directory / f"{self.pid}.command").write_text("\n".join(command))

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    yield record
    if record.should_start:
        record.kill()


@pytest.fixture
def stored_bytes(project):
    """Return a function that reads every byte that driftctl has written, except the settings."""
    return lambda: b"".join(it.read_bytes() for it in (project.base / "stores").rglob("*") if it.is_file())
