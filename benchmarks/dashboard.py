"""Measure the dashboard's idle CPU use, how soon it shows a step, and how much it slows a snapshot.

python benchmarks/dashboard.py [--projects N] [--steps N] [--first-view]

It needs Linux. --first-view instead uses Chromium on 50 and on 500 prompts, of three steps each and ten to a session.
"""

import argparse
import asyncio
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from statistics import median

import aiohttp
from long_history import record_steps
from playwright.sync_api import sync_playwright
from plumbing import DRIFTCTL, driftctl, timed

from driftctl.agents.hook import respond
from driftctl.config.settings import Settings
from driftctl.project.open import open_project
from driftctl.record.snapshot import SnapshotOptions, take_snapshot
from driftctl.storage.location import OpenMode, locate

IDLE_SECONDS, ROUNDS, STEPS_PER_ROUND, FIRST_VIEWS = 20, 4, 6, 7


def edit(root: Path, number: int) -> None:
    (root / f"export_{number % 30}.py").write_text(f"def export_{number}(invoices):\n    return invoices[{number}]\n")


def make_project(root: Path, steps: int) -> None:
    root.mkdir()
    (root / "GOAL.md").write_text("# Export invoices\n")
    with open_project(locate(root), OpenMode.CREATE, settings=Settings()) as project:
        for number in range(steps):
            edit(root, number)
            take_snapshot(project, SnapshotOptions(), finish_analysis=True)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def measure(root: Path, steps: int, link: str, pid: int, client: aiohttp.ClientSession) -> None:
    html = await (await client.get(link)).text()
    key, address = re.findall(r'data-key="(.+?)" data-address="/(.*?)"', html)[0]
    origin = link.partition("/?")[0]
    latest_shown = 0

    @asynccontextmanager
    async def open_page() -> AsyncIterator[None]:
        async def read() -> None:
            nonlocal latest_shown
            async for message in socket:
                latest_shown = max(
                    [latest_shown, *map(int, re.findall(r'id="step-(\d+)"', message.json().get("body", "")))]
                )

        options = {"protocols": ["driftctl", key], "origin": origin}
        async with client.ws_connect(f"{origin}/live{address}", **options) as socket:
            reader = asyncio.create_task(read())
            await asyncio.sleep(8)
            yield
            reader.cancel()

    async def idle_cpu_share() -> float:
        before = cpu_seconds(pid)
        await asyncio.sleep(IDLE_SECONDS)
        return (cpu_seconds(pid) - before) / IDLE_SECONDS

    async def timed_step() -> float:
        nonlocal steps
        edit(root, steps := steps + 1)
        return await asyncio.to_thread(timed, "snapshot", "-C", root)

    delays, without_page, with_page = [], [], []
    async with open_page():
        print(f"CPU while nothing changes: {await idle_cpu_share():.1%} of a core with a page open")
        for _ in range(STEPS_PER_ROUND):
            await timed_step()
            recorded = time.monotonic()
            while latest_shown < steps:
                await asyncio.sleep(0.01)
            delays.append(time.monotonic() - recorded)
            await asyncio.sleep(2)
    print(f"{await idle_cpu_share():.1%} with none\nFrom a snapshot's end to the page: {median(delays):.2f} s")
    for _ in range(ROUNDS):
        without_page += [await timed_step() for _ in range(STEPS_PER_ROUND)]
        async with open_page():
            with_page += [await timed_step() for _ in range(STEPS_PER_ROUND)]
    print(f"Snapshots back to back, with a page open over without: {median(with_page) / median(without_page):.2f}")


@contextmanager
def serving(root: Path) -> Iterator[tuple[str, int]]:
    """Yield a new dashboard's link and process id."""
    command = [*DRIFTCTL, "dashboard", "-C", root, "--port", "0", "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield server.stdout.readline().strip(), server.pid
        finally:
            server.terminate()


async def serve_and_measure(root: Path, steps: int) -> None:
    with serving(root) as (link, pid):
        async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as client:
            await measure(root, steps, link, pid, client)


def record_prompts(root: Path, prompts: int) -> None:
    record_steps(root, 3 * prompts, session_steps=30, prompt_steps=3)
    for session in range(prompts // 10):
        payload = {"session_id": f"task {session}", "cwd": str(root), "hook_event_name": "Stop"}
        respond(["agent-event", "claude-code", "-C", str(root)], json.dumps(payload).encode())
    driftctl("drift", "tree", "-C", root)


def compare_first_views(scratch: Path) -> None:
    """Time a new server from following its link until the browser has the list of prompts, and then the tree."""
    times: dict[int, list[tuple[float, float]]] = {50: [], 500: []}
    for prompts in times:
        os.environ["DRIFTCTL_HOME"] = f"{scratch}/stores-{prompts}"
        record_prompts(scratch / f"prompts-{prompts}", prompts)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for prompts in list(times) * FIRST_VIEWS:
            os.environ["DRIFTCTL_HOME"] = f"{scratch}/stores-{prompts}"
            with serving(scratch / f"prompts-{prompts}") as (link, _), browser.new_page() as page:
                start, seconds = time.perf_counter(), []
                page.goto(link)
                for part in (f"prompt-{prompts}", "tree"):
                    page.wait_for_function("id => document.getElementById(id)", arg=part)
                    seconds.append(time.perf_counter() - start)
                times[prompts].append((seconds[0], seconds[1]))
    for column, name in enumerate(("The list of prompts", "The tree below it")):
        short, long = (median(it[column] for it in rounds) for rounds in times.values())
        print(f"{name}: {long:.2f} s at 500 prompts against {short:.2f} s at 50; ratio {long / short:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--projects", type=int, default=20)
    parser.add_argument("--steps", type=int, default=500, help="in the project that is shown")
    parser.add_argument("--first-view", action="store_true", help="time only the first view")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(DRIFTCTL_HOME=f"{scratch}/stores", XDG_CONFIG_HOME=scratch, DRIFTCTL_DAEMON="0")
        if args.first_view:
            compare_first_views(Path(scratch))
            return
        for number in range(args.projects):
            make_project(Path(scratch, str(number)), 1 if number else args.steps)
        driftctl("drift", "tree", "-C", root := Path(scratch, "0"))
        asyncio.run(serve_and_measure(root, args.steps))


if __name__ == "__main__":
    main()
