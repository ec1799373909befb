"""Measure the dashboard's idle CPU use, how soon it shows a step, and how much it slows a snapshot. Needs Linux.

python benchmarks/dashboard.py [--projects N] [--steps N]
"""

import argparse
import asyncio
import os
import re
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median

import aiohttp
from plumbing import DRIFTCTL, driftctl, timed

from driftctl.config.settings import Settings
from driftctl.project.open import open_project
from driftctl.record.snapshot import SnapshotOptions, take_snapshot
from driftctl.storage.location import OpenMode, locate

IDLE_SECONDS, ROUNDS, STEPS_PER_ROUND = 20, 4, 6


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


async def serve_and_measure(root: Path, steps: int) -> None:
    command = [*DRIFTCTL, "dashboard", "-C", root, "--port", "0", "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as client:
                await measure(root, steps, server.stdout.readline().strip(), server.pid, client)
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--projects", type=int, default=20)
    parser.add_argument("--steps", type=int, default=500, help="in the project that is shown")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(DRIFTCTL_HOME=f"{scratch}/stores", XDG_CONFIG_HOME=scratch, DRIFTCTL_DAEMON="0")
        for number in range(args.projects):
            make_project(Path(scratch, str(number)), 1 if number else args.steps)
        driftctl("drift", "tree", "-C", root := Path(scratch, "0"))
        asyncio.run(serve_and_measure(root, args.steps))


if __name__ == "__main__":
    main()
