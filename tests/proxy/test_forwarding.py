"""What goes in at one side of the proxy comes out at the other."""

import gzip
import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from driftctl.storage import layout
from tests.proxied import CHAT, KEY, MESSAGES, PATHS, History, events, raw_reply, turn
from tests.sandbox import wait_until

ODD_JSON = b'{ "model":"m",\r\n "messages" : [{"role":"user","content":"caf\\u00e9 \xc3\xa9 \\ud83d"}], "n":1.50e0 }\n'
BODIES = [ODD_JSON, b"", b"\xff\x00 not JSON", b"[" * 100_000, b'{"messages": [1, {"role": []}]}']


def exchange(proxy, request):
    with socket.create_connection(("127.0.0.1", proxy.port), 30) as connection:
        connection.sendall(request)
        return b"".join(iter(lambda: connection.recv(1 << 16), b""))


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("body", BODIES, ids=range(len(BODIES)))
def test_any_body_arrives_byte_for_byte_and_so_does_any_stream(proxy, upstream, path, body):
    pieces = [b": comment\r\n\r\n", b"data: \xff{", *events(path, turn("é", shell="ls"))]
    upstream.script.append(lambda it: it.stream(pieces))
    assert proxy.send(path, body).read() == b"".join(pieces)
    assert upstream.seen[0].body == body


def test_compressed_and_chunked_bodies_are_not_decoded(proxy, upstream):
    asked, answered = gzip.compress(ODD_JSON), gzip.compress(b"{}")
    upstream.script.append(raw_reply(answered, "Content-Encoding: gzip"))
    headers = {"Content-Encoding": "gzip", "Transfer-Encoding": "chunked"}
    reply = proxy.send(MESSAGES, iter((asked[:9], asked[9:])), headers)
    assert (reply.read(), reply.getheader("Content-Encoding")) == (answered, "gzip")
    assert upstream.seen[0].body == asked and ("Content-Encoding", "gzip") in upstream.seen[0].headers


def test_headers_pass_in_order_with_none_added_but_those_of_one_hop_and_our_own_do_not(proxy, upstream):
    kept = [("x-api-key", KEY), ("anthropic-beta", "a"), ("Anthropic-Beta", "b"), ("X-Name", "é".encode())]
    dropped = [("Connection", "keep-alive, X-Hop"), ("X-Hop", "1"), ("TE", "trailers"), ("Upgrade", "h2c")]
    ours = [("X-Driftctl-Task", "t"), ("x-driftctl-other", "1"), ("Proxy-Authorization", "Basic eDp5")]
    given = ["Set-Cookie: a=1", "Retry-After: 7", "Set-Cookie: b=2"]
    upstream.script.append(raw_reply(b"slow down", *given, "Keep-Alive: timeout=5", status="529 Overloaded"))
    reply = proxy.send(MESSAGES, b"{}", kept + dropped + ours)
    assert (reply.status, reply.reason, reply.read()) == (529, "Overloaded", b"slow down")
    assert [": ".join(it) for it in reply.getheaders()] == [*given, "Content-Length: 9"]
    assert [(name.lower(), value) for name, value in upstream.seen[0].headers] == [
        ("host", upstream.url.removeprefix("http://")),
        *(("x-api-key", KEY), ("anthropic-beta", "a"), ("anthropic-beta", "b"), ("x-name", "Ã©")),
        ("content-length", "2"),
    ]
    assert upstream.seen[0].body == b"{}"
    proxy.send(MESSAGES, b"{}").read()
    assert "Cookie" not in dict(upstream.seen[1].headers)


@pytest.mark.parametrize(
    ("method", "target", "status"),
    [
        ("GET", "/v1/models?after=a%2Fb&x=%7e+y&flag", "200 OK"),
        ("HEAD", "/", "200 OK"),
        ("DELETE", "/v1/files/a%0Ab/../c", "204 No Content"),
        ("GET", "//127.0.0.1/v1", "404 Not Found"),
        ("GET", "/old", "307 Temporary Redirect"),
    ],
)
def test_any_route_is_forwarded_as_it_is_and_no_redirect_is_followed(proxy, upstream, method, target, status):
    upstream.script.append(raw_reply(b"", "Location: /new", status=status))
    reply = proxy.send(target, method=method)
    assert (f"{reply.status} {reply.reason}", reply.getheader("Location")) == (status, "/new")
    assert [(it.method, it.target, it.body) for it in upstream.seen] == [(method, target, b"")]


def test_each_event_is_passed_on_before_the_next_is_sent(proxy, upstream):
    heard, pieces = threading.Semaphore(1), events(CHAT, turn("Hello", thinking=("a", "b")))
    upstream.script.append(lambda it: it.stream(piece for piece in pieces if heard.acquire(timeout=10)))
    reply = proxy.send(CHAT, History(CHAT).body())
    for piece in pieces:
        assert reply.read(len(piece)) == piece
        heard.release()


@pytest.mark.parametrize("path", PATHS)
def test_a_stream_starts_during_the_snapshot_and_its_call_is_whole_only_after_it(proxy, upstream, path):
    project, pieces = proxy.project, events(path, turn(shell="rm -r ."))
    project.step()
    project.write({"total.py": f"TOTAL = {path!r}\n"})
    upstream.script.append(lambda it: it.stream(pieces))
    with ThreadPoolExecutor() as pool:
        with layout.locked(project.store, 30):
            reply = proxy.send(path, History(path).body())
            assert reply.read(len(pieces[0])) == pieces[0]
            rest = pool.submit(reply.read, len(b"".join(pieces[1:-1])))
            with pytest.raises(TimeoutError):
                rest.result(0.15)
        rest.result()
    assert project.shadow("show", "HEAD:total.py").decode() == project.read("total.py")


def test_an_upstream_that_breaks_off_is_not_made_to_look_finished(proxy, upstream):
    upstream.script += [lambda it: it.stream([b"data: 1\n\n"], ends=False), raw_reply(b"0123456789")[:-4], b""]
    for arrived in (b"data: 1\n\n", b"012345"):
        with pytest.raises(http.client.IncompleteRead) as cut:
            proxy.send(MESSAGES, History(MESSAGES).body()).read()
        assert cut.value.partial == arrived
    with pytest.raises(http.client.RemoteDisconnected):
        proxy.send("/v1/files/1", method="DELETE")
    assert len(upstream.seen) == 3


def test_what_came_before_a_break_arrives_even_if_it_was_waiting_for_the_snapshot(proxy, upstream):
    pieces = events(MESSAGES, turn("Cut", shell="ls"))[:-1]
    upstream.script.append(lambda it: it.stream((time.sleep(0.01) or piece for piece in pieces), ends=False))
    proxy.project.step()
    with layout.locked(proxy.project.store, 30):
        reply = proxy.send(MESSAGES, History(MESSAGES).body())
        time.sleep(0.3)
    with pytest.raises(http.client.IncompleteRead) as cut:
        reply.read()
    assert cut.value.partial == b"".join(pieces)


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_client_that_hangs_up_hangs_up_on_the_upstream(proxy, upstream, has_begun):
    ended = threading.Event()

    def wait_for_the_end(handler):
        if has_begun:
            handler.stream([b"data: 1\n\n"], ends=False)
        if not handler.rfile.read(1):
            ended.set()

    upstream.script.append(wait_for_the_end)
    with socket.create_connection(("127.0.0.1", proxy.port), 30) as connection:
        connection.sendall(b"POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}")
        wait_until(lambda: upstream.seen and (not has_begun or b"data" in connection.recv(999)))
    assert ended.wait(30)


@pytest.mark.parametrize(
    ("headers", "status", "code"),
    [
        ({"Host": "rebound.example"}, 403, "foreign_host"),
        ({"Host": "localhost.example:80"}, 403, "foreign_host"),
        ({"Origin": "https://page.example"}, 403, "foreign_origin"),
        ({"Sec-Fetch-Site": "cross-site"}, 403, "foreign_origin"),
        ({"Connection": "Upgrade", "Upgrade": "websocket"}, 426, "no_websocket"),
        ({"Content-Length": str((64 << 20) + 1)}, 413, "request_too_large"),
    ],
)
def test_a_forbidden_request_gets_an_error_at_once_and_is_not_forwarded(proxy, upstream, headers, status, code):
    reply = proxy.send("/v1/responses", headers=headers, method="GET")
    error = json.load(reply)["error"]
    assert (reply.status, error["code"], upstream.seen) == (status, code, [])
    assert status != 413 or "limits.proxy_request" in error["message"]


def test_a_request_line_cannot_name_where_it_goes(proxy, upstream):
    place = upstream.url.removeprefix("http://")
    for line in (f"GET http://{place}/x", f"CONNECT {place}"):
        answer = exchange(proxy, f"{line} HTTP/1.1\r\nHost: {place}\r\nConnection: close\r\n\r\n".encode())
        assert b"not_a_path" in answer
    assert not upstream.seen


def test_no_key_reaches_the_store_or_the_output(proxy, upstream):
    in_query, project = "another-plain-secret", proxy.project
    history = History(MESSAGES, f"Use {KEY} and {in_query}")
    for _ in range(4):
        reply = turn(f"I created {KEY}.txt", f"./call {KEY} {in_query}", [f"I could try {KEY} again now.\n"] * 9)
        upstream.script.append(reply)
        headers = {"Authorization": f"Bearer {KEY}", "X-Driftctl-Task": f"for-{KEY}"}
        proxy.send(f"{MESSAGES}?key={in_query}", history.body(), headers).read()
        history.add(reply, f"error: {KEY} and {in_query} were refused")
    exchange(proxy, f"GET /?key={in_query} HTTP/1.1\r\nx-api-key {KEY}\r\n\r\n".encode())
    assert "./call [redacted]" in project.findings("loop")[0]["message"]
    files = [proxy.output, proxy.errors, *(it for it in (project.base / "stores").rglob("*") if it.is_file())]
    assert not [it for it in files for key in (KEY, in_query) if key.encode() in it.read_bytes()]
