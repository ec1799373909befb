"""Measure the latency that the proxy adds to the first byte of a reply, or soak-test it with many streams.

    python benchmarks/proxy_speed.py [--rounds N]
    python benchmarks/proxy_speed.py --soak [--streams N] [--seconds S]

Both use an upstream on loopback that answers at once, in a process of its own, and a project of 300 files. The first
sends a history of 1 MB directly and through the proxy in turn. Before each round the history gains a call and a file
changes, so the proxy records a step every time. The soak keeps each stream busy with one agent's requests, compares
every byte both ways, and reads the resident memory of the proxy's two processes. It exits 1 if anything was lost.
"""

import argparse
import asyncio
import hashlib
import http.client
import json
import multiprocessing
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
from aiohttp import web

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.hooked import rows
from tests.proxied import MESSAGES, PATHS, USAGE, History, Proxy, events, turn
from tests.sandbox import Sandbox

# The options, whether someone is watching, and whether each request answers the call in the last reply.
CASES = {
    "Nobody is watching": ((), False, True),
    "Someone is watching": ((), True, True),
    "Someone is watching, and the history must be read first": ((), True, False),
    "With `--brief`": (("--brief",), False, True),
}
OUTPUT = "".join(f"src/m{n}.py:{n}: def price_{n}(amount, rate):  # noqa\n" for n in range(50))
WORDS = 40
STREAM_SECONDS = 10
"""How long a reply streams in the soak test."""
CALLS_KEPT = 8
"""In the soak test an agent keeps only its last calls, so that the load stays even."""


def reply_for(name):
    """Return a reply that depends only on its name, so that the client and the upstream can both compute it."""
    thinking = [hashlib.sha256(f"{name} {n}".encode()).hexdigest()[:12] + " " for n in range(WORDS)]
    return turn(shell=f"./change {name}", thinking=thinking)._replace(id=name.rjust(12, "0"))


def serve_upstream(listener):
    async def answer(request):
        body = await request.read()
        headers = {"Content-Type": "text/event-stream"}
        if duration := float(request.query.get("duration", 0)):
            headers["X-Digest"] = hashlib.sha256(body).hexdigest()
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        for event in (pieces := events(request.path, reply_for(request.query["name"]))):
            await response.write(event)
            await asyncio.sleep(duration / len(pieces))
        return response

    application = web.Application(client_max_size=64 << 20)
    application.router.add_post("/{path:.*}", answer)
    web.run_app(application, sock=listener, print=None)


def first_byte_ms(connection, name, body):
    start = time.perf_counter()
    connection.request("POST", f"{MESSAGES}?name={name}", body, {"X-Driftctl-Task": name.partition("-")[0]})
    reply = connection.getresponse()
    reply.read(1)
    elapsed = time.perf_counter() - start
    reply.read()
    time.sleep(0.1)  # This stands for the time in which an agent runs its tool.
    return elapsed * 1000


def time_first_bytes(project, port, rounds):
    print("| Case | Direct | Through the proxy | Added, median | Added, 90th percentile |\n|---|---|---|---|---|")
    for case, (label, (options, is_watched, answers_last_reply)) in enumerate(CASES.items()):
        project.ctl("config", "set", "proxy.watched", is_watched)
        history, steps = History(MESSAGES), len(project.json("log")["steps"])
        for n in range(360):
            history.add(turn("I will look further.", f"grep -rn price_{n} src"), OUTPUT)
        assert len(json.dumps(history.body())) > 1_000_000
        times = {"direct": [], "proxied": []}
        with Proxy(project, "--upstream", f"http://127.0.0.1:{port}", *options) as proxy:
            ports = {"direct": port, "proxied": proxy.port}
            connections = {route: http.client.HTTPConnection("127.0.0.1", it) for route, it in ports.items()}
            for n in range(-3, rounds):
                project.write({"src/m0.py": f"NAME = {case, n}\n"})
                body = json.dumps(history.body(stream=True)).encode()
                for route in sorted(times, reverse=bool(n % 2)):
                    elapsed = first_byte_ms(connections[route], f"{case}-{n}", body)
                    if n >= 0:  # The first three rounds are a warm-up.
                        times[route].append(elapsed)
                history.add(reply_for(f"{case}-{n}" if answers_last_reply else f"other-{n}"), "changed")
        assert len(project.json("log")["steps"]) - steps >= rounds
        direct, proxied = map(statistics.median, times.values())
        p90 = statistics.quantiles([b - a for a, b in zip(*times.values(), strict=True)], n=10)[-1]
        print(f"| {label} | {direct:.1f} ms | {proxied:.1f} ms | {proxied - direct:.1f} ms | {p90:.1f} ms |")


async def keep_streaming(session, proxy, number, deadline):
    """Send one agent's requests until the deadline. Return how many replies arrived intact, and how many did not."""
    path, intact, lost = PATHS[number % len(PATHS)], 0, 0
    history = History(path, f"Job {number}")
    await asyncio.sleep(number * 0.2 % STREAM_SECONDS)
    while time.monotonic() < deadline:
        name = f"{number}-{intact + lost}"
        body, reply = json.dumps(history.body(stream=True)).encode(), reply_for(name)
        try:
            async with session.post(f"{proxy.url}{path}?name={name}&duration={STREAM_SECONDS}", data=body) as response:
                request_intact = response.headers.get("X-Digest") == hashlib.sha256(body).hexdigest()
                is_intact = request_intact and await response.read() == b"".join(events(path, reply))
        except aiohttp.ClientError:
            is_intact = False
        intact, lost = intact + is_intact, lost + (not is_intact)
        proxy.project.write({f"src/m{number}.py": f"NAME = {name!r}\n"})
        length = len(history.messages)
        history.add(reply, OUTPUT * 4)
        del history.messages[1 : -CALLS_KEPT * (len(history.messages) - length)]
    return intact, lost


def resident_mib(proxy):
    """Return the resident memory of the forwarding process and of the recording process."""
    table = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,rss="], capture_output=True, text=True).stdout
    processes = [list(map(int, line.split())) for line in table.splitlines()]
    return [sum(it[2] for it in processes if it[column] == proxy.process.pid) / 1024 for column in (0, 1)]


async def run_streams(proxy, streams, seconds):
    start = time.monotonic()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        running = asyncio.gather(*(keep_streaming(session, proxy, n, start + seconds) for n in range(streams)))
        print("| After | Forwarding | Recording |\n|---|---|---|")
        for part in range(1, 11):
            await asyncio.sleep(start + seconds * part / 10 - time.monotonic())
            sizes = await asyncio.to_thread(resident_mib, proxy)
            print(f"| {seconds * part / 10:.0f} s | {sizes[0]:.1f} MiB | {sizes[1]:.1f} MiB |", flush=True)
        return map(sum, zip(*await running, strict=True))


def soak(project, port, streams, seconds):
    with Proxy(project, "--upstream", f"http://127.0.0.1:{port}") as proxy:
        intact, lost = asyncio.run(run_streams(proxy, streams, seconds))
    ((calls, tokens),) = rows(project, "SELECT sum(calls), sum(tokens) FROM runs")
    charged, requested = tokens // sum(USAGE), intact + lost
    print(f"\n{intact} replies came whole and {lost} did not; {charged} were charged.")
    print(f"{calls} of {requested - streams} calls were recorded, in {len(project.json('log')['steps'])} steps.")
    return (lost, charged, calls) == (0, requested, requested - streams)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--soak", action="store_true")
    parser.add_argument("--streams", type=int, default=50)
    parser.add_argument("--seconds", type=int, default=300)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        project, port = Sandbox(folder), listener.getsockname()[1]
        project.commit({f"src/m{n}.py": f"NAME = {n}\n" for n in range(300)})
        project.step()
        multiprocessing.Process(target=serve_upstream, args=(listener,), daemon=True).start()
        if options.soak:
            sys.exit(not soak(project, port, options.streams, options.seconds))
        time_first_bytes(project, port, options.rounds)


if __name__ == "__main__":
    main()
