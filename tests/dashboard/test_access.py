import os
import re
import socket
import sys
import time

import pytest

from driftctl.dashboard import auth
from driftctl.dashboard.routes import Routes
from driftctl.dashboard.state import DashboardState
from driftctl.storage.approvals import Answer, is_user_present
from tests.dashboard.running import Dashboard, hold, location_of, project_id
from tests.sandbox import Sandbox, files_in, wait_until

ROUTES = [
    (it.method, it.resource.canonical) for it in Routes(DashboardState(), auth.Keys(1), 1).application().router.routes()
]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("access"))
    project.step({"GOAL.md": "# Confidential plans\n"})
    dashboard = Dashboard(project)
    yield project, dashboard, dashboard.sign_in()
    dashboard.stop()


def new_link(project, dashboard):
    return project.json("dashboard", "--port", dashboard.port, "--no-open")["url"]


def test_no_route_gives_or_does_anything_without_both_keys_and_its_own_host_and_origin(shared):
    project, dashboard, good = shared
    held = hold(project)
    query = f"?project={project_id(project)}&subject={held.call.id}&step=1"
    everywhere = [
        {"Cookie": None, "X-Driftctl-Key": None},
        {"Cookie": None},
        {"Cookie": f"driftctl-{dashboard.port}=é"},
        {"Host": f"example.com:{dashboard.port}", "Origin": None},
        {"Host": "127.0.0.1.example.com", "Origin": "http://127.0.0.1.example.com"},
        {"Origin": "http://example.com"},
        {"Origin": f"http://127.0.0.1:{dashboard.port + 1}"},
        {"Origin": "null"},
    ]

    for method, path in (*ROUTES, ("GET", "/unknown"), ("OPTIONS", "/deny"), ("PUT", "/")):
        wrong = [*everywhere, *([{"Origin": None}] if method == "POST" else [])]
        wrong += [] if path == "/" else [{"X-Driftctl-Key": None}, {"X-Driftctl-Key": good["Cookie"].partition("=")[2]}]
        for change in wrong:
            reply = dashboard.request(path + query, method, good | change)
            assert (reply.status, reply.headers["Set-Cookie"]) == (403, None), (method, path, change)
            assert "Confidential" not in reply.text and good["X-Driftctl-Key"] not in reply.text

    assert dashboard.request(f"/deny{query}", "GET", good).status == 405
    assert held.is_waiting and not is_user_present(location_of(project))
    assert dashboard.request(f"/deny{query}", "POST", good).status == 204
    assert held.release() is Answer.DENIED


def test_the_stream_needs_the_key_and_an_origin(shared):
    _, dashboard, good = shared
    upgrade = {
        "Cookie": good["Cookie"],
        "Origin": good["Origin"],
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "a" * 22 + "==",
        "Sec-WebSocket-Protocol": f"driftctl, {good['X-Driftctl-Key']}",
    }
    changes = [{"Origin": None}, {"Origin": "null"}, {"Cookie": None}, {"Sec-WebSocket-Protocol": "driftctl, x"}, {}]

    assert [dashboard.request("/live", headers=upgrade | it).status for it in changes] == [403, 403, 403, 403, 101]


def test_the_cookie_that_other_ports_see_gets_only_an_empty_page(shared):
    project, dashboard, good = shared
    cookies = f'theirs={{"a": "b}}; large={"x" * 20_000}; {good["Cookie"]}'

    reply = dashboard.request(f"/?project={project_id(project)}", headers={"Cookie": cookies})

    assert reply.status == 200
    assert not re.search(f"Confidential|{project.base}|{good['X-Driftctl-Key']}", reply.text)
    for rule in ("default-src 'none'", "frame-ancestors 'none'", "script-src 'sha256-"):
        assert rule in reply.headers["Content-Security-Policy"]


def test_a_link_works_once_and_running_the_command_again_gives_another(shared):
    project, dashboard, good = shared
    link = new_link(project, dashboard)
    for method, headers in (("HEAD", {}), ("GET", {"Sec-Purpose": "prefetch"}), ("GET", {"Host": "example.com"})):
        assert dashboard.request(link, method, headers).status == 403

    first, second = dashboard.request(link), dashboard.request(link)

    assert first.status == 200 and project.root.name in first.text
    assert {"HttpOnly", "SameSite=Strict"} <= set(first.headers["Set-Cookie"].split("; "))
    assert second.status == 403 and f"driftctl dashboard --port {dashboard.port}" in second.text
    stored = b"".join(it[0] for it in files_in(project.base).values() if isinstance(it, tuple))
    for secret in (link.partition("=")[2], good["X-Driftctl-Key"], good["Cookie"].partition("=")[2]):
        assert secret.encode() not in stored


def test_a_request_that_cannot_be_parsed_is_not_logged(shared):
    _, dashboard, _ = shared

    with socket.create_connection(("127.0.0.1", dashboard.port)) as connection:
        connection.sendall(b"GET /?key=secret and more HTTP/1.1\r\n\r\n")
        assert b" 400 " in connection.recv(100)  # The fixture reads stderr.


def test_a_failed_action_or_start_gives_a_clear_error(shared):
    project, dashboard, good = shared
    own = project_id(project)

    for method, target, words in (
        ("POST", f"/approve?project={own}&subject=abc", "No call 'abc' is held"),
        ("POST", f"/dismiss?project={own}", "There is no finding"),
        ("POST", f"/mistaken?project={own}&subject=9", "No run has been watched"),
        ("POST", f"/acknowledge?project={own}&subject=9", "no longer recorded"),
        ("POST", f"/dismiss?project={project.store}&subject=a", "store is gone"),
        ("GET", f"/diffs?project={own}&step=x&session=%C2%B2", "no longer on the page"),
        ("GET", f"/story?project={own}&prompt=x", "There is no prompt"),
    ):
        reply = dashboard.request(target, method, good)
        assert reply.status == 409 and words in reply.text
    assert "is not a store" in project.error("dashboard", "--store", project.home)
    assert "not in the range" in project.error("dashboard", "--port", 70000, status=2)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in project.error("dashboard", "--port", taken.getsockname()[1])


def test_the_browser_gets_a_link_of_its_own(shared):
    project, dashboard, _ = shared
    program, given = project.base / "browser", project.base / "given"
    program.write_text(f'#!/bin/sh\necho "$1" > "{given}.new" && mv "{given}.new" "{given}"\n')
    program.chmod(0o700)

    printed = project.text("dashboard", "--port", dashboard.port, env={"BROWSER": str(program)}).strip()

    wait_until(given.exists)
    assert [dashboard.request(it).status for it in (given.read_text().strip(), printed)] == [200, 200]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows the browser's link to other users")
def test_the_browsers_link_is_not_for_another_user_who_reads_it_in_the_process_list(tmp_path, monkeypatch):
    rows = [(0xA001, os.geteuid() + 1), (0xA002, os.geteuid())]
    lines = [f"0: 0100007F:{port:04X} 0100007F:1F40 01 0:0 0:0 0 {user} 0 1" for port, user in rows]
    (table := tmp_path / "tcp").write_text("\n".join(["heading", *lines]))
    monkeypatch.setattr(auth, "_CONNECTIONS", table)
    issuer = auth.Keys(0x1F40)
    key = issuer.issue(None, is_exposed=True)

    assert [bool(issuer.redeem(key, port)) for port in (0xA001, 0xA003, 0xA002, 0xA002)] == [False, False, True, False]


def test_a_link_that_is_not_used_expires(monkeypatch):
    issuer = auth.Keys(1)
    key, later = issuer.issue(None), time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)

    assert not issuer.redeem(key, 1)
