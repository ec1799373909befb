"""Starting the proxy, and keeping the traffic going when something else fails."""

import http.client
import json
import os
import pty
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from driftctl.config.settings import Settings
from driftctl.proxy.upstreams import upstreams_from
from driftctl.storage import approvals, layout
from driftctl.storage.location import Location
from tests.hooked import rows
from tests.proxied import CHAT, MESSAGES, History, Proxy, Upstream
from tests.sandbox import DRIFTCTL, has_ended, wait_until


def send_history(proxy, history, **headers):
    reply = proxy.send(history.path, history.body(), {name.replace("_", "-"): it for name, it in headers.items()})
    return reply.status, reply.read()


def worker_of(proxy):
    return int(proxy.project.run("pgrep", "-P", proxy.process.pid).stdout)


def test_a_bad_upstream_port_or_installation_gives_a_clear_error(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        upstream = f"http://127.0.0.1:{port}"
        project.write({".driftctl.toml": f'proxy.upstream = "{upstream}"\n'})
        assert "nowhere to forward to" in project.error("proxy", status=2)
        assert f"Port {port} is in use" in project.error("proxy", "--upstream", upstream, "--port", port)
    assert "the proxy itself" in project.error("proxy", "--upstream", upstream, "--port", port, status=2)
    for wrong in ("", "localhost:1", "ftp://localhost", "http://me:secret@localhost", "http://localhost/?key=secret"):
        assert "secret" not in project.error("proxy", "--upstream", wrong, status=2)
    assert "`serve` extra" in project.error("proxy", prepare=lambda: sys.modules.update(aiohttp=None))


def test_the_users_own_http_proxy_is_used_except_for_loopback(monkeypatch):
    monkeypatch.setattr(os, "environ", {"HTTPS_PROXY": "127.0.0.1:3128"})
    settings = Settings(proxy_upstream="https://models.example", proxy_openai_upstream="https://localhost:9")
    assert [it.http_proxy for it in upstreams_from(settings, None)] == ["http://127.0.0.1:3128", None]


def test_switched_off_it_only_forwards_and_never_to_the_other_vendor(project):
    with Upstream() as upstream:
        project.ctl("config", "set", "proxy.openai_upstream", f"{upstream.url}/api/v1/")
        project.ctl("config", "set", "limits.proxy_request", "1KiB")
        proxy = Proxy(project, env={"DRIFTCTL_OFF": "1"})
        assert send_history(proxy, History(CHAT))[0] == 200
        assert b"proxy.anthropic_upstream" in send_history(proxy, History(MESSAGES))[1]
        assert proxy.send(CHAT, iter([b"a" * 600] * 2), {"Transfer-Encoding": "chunked"}).status == 413
        assert [it.target for it in upstream.seen] == ["/api/v1/chat/completions"]
    reply = proxy.send(f"{CHAT}?key=secret", b"{}")
    message = json.load(reply)["error"]["message"]
    assert reply.status == 502 and "connection refused" in message and "secret" not in message
    proxy.process.send_signal(signal.SIGINT)
    assert proxy.process.wait(30) == 0 and not (project.base / "stores").exists()


def test_traffic_goes_on_when_the_store_or_the_worker_fails(project):
    project.step({"a.txt": "1\n"})
    for key, value in {"proxy.store_wait": "0.2s", "guard.lock_wait": "1h", "limits.lock_wait": "1h"}.items():
        project.ctl("config", "set", key, value)
    folder, history = project.store, History(CHAT)
    with Upstream() as upstream, Proxy(project, "--upstream", upstream.url, "--brief") as proxy:
        project.write({"a.txt": "2\n"})
        with layout.locked(folder, 30):
            assert [send_history(proxy, history)[0] for _ in range(3)] == [200] * 3
        wait_until(lambda: len(project.json("log")["steps"]) == 2)

        (folder / "store.json").write_text("{")
        assert send_history(proxy, history)[0] == 200
        wait_until(lambda: "not recorded" in proxy.errors.read_text())
        for number in (signal.SIGSTOP, signal.SIGKILL):
            os.kill(worker_of(proxy), number)
            assert [send_history(proxy, history)[0] for _ in range(3)] == [200] * 3
    with Upstream() as upstream, Proxy(project, "--upstream", upstream.url) as proxy:
        assert send_history(proxy, history)[0] == 200 and "store repair" in proxy.errors.read_text()


def test_on_a_terminal_it_counts_as_watched_and_says_how_to_answer(project):
    project.ctl("config", "set", "proxy.store_wait", "30s")
    with Upstream() as upstream:
        child, descriptor = pty.fork()
        if not child:
            os.chdir(project.root)
            command = [*DRIFTCTL, "proxy", "--port", "0", "--upstream", upstream.url]
            os.execve(sys.executable, command, project.env | {"NO_COLOR": "1"})
        with open(descriptor, "r+b", buffering=0) as terminal:
            client = http.client.HTTPConnection(terminal.readline().decode().strip().removeprefix("http://"))
            client.request("POST", CHAT, json.dumps(History(CHAT).looping().body()))
            project.follow(next(line for line in terminal if b"driftctl deny" in line).decode().strip())
            assert client.getresponse().status == 429
            terminal.write(b"\x03")
            assert os.waitpid(child, 0)[1] == 0


def test_a_hold_ends_by_itself_and_does_not_outlive_its_client_or_its_proxy(project):
    for key, value in {"proxy.store_wait": "30s", "proxy.hold": "1.5s", "proxy.watched": "true"}.items():
        project.ctl("config", "set", key, value)
    with Upstream() as upstream, ThreadPoolExecutor() as pool:
        proxy = Proxy(project, "--upstream", upstream.url)
        assert send_history(proxy, History(CHAT, "Left out").looping(), X_Driftctl_Drift="off")[0] == 200
        assert send_history(proxy, History(CHAT).looping())[0] == 200
        assert rows(project, "SELECT text FROM requests") == [("Fix the total",)]
        location, worker = Location(project.root, project.store, False), worker_of(proxy)

        with socket.create_connection(("127.0.0.1", proxy.port)) as client:
            body = json.dumps(History(CHAT, "Impatient").looping().body())
            client.sendall(
                f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            proxy.held()
        wait_until(lambda: proxy.printed()[-1]["held"]["state"] == "dropped")
        states = [it["held"]["state"] for it in proxy.printed() if "held" in it]
        assert states == ["waiting", "unanswered", "waiting", "dropped"] and len(upstream.seen) == 2

        asking = pool.submit(send_history, proxy, History(CHAT, "Last").looping())
        held = proxy.held()
        proxy.process.kill()
        proxy.process.wait()
        assert approvals.held_calls(location) == [] and "Nothing is held" in project.error("deny", held)
        with pytest.raises(ConnectionError):
            asking.result()
        wait_until(lambda: has_ended(worker))
