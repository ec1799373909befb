"""What an open dashboard costs: CPU while nothing changes, the delay of a step, and a snapshot's time beside it. Linux.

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

IDLE, ROUNDS, BURST = 20, 4, 6


def edit(root: Path, number: int) -> None:
    (root / f"export_{number % 30}.py").write_text(f"def export_{number}(invoices):\n    return invoices[{number}]\n")


def make(root: Path, steps: int) -> None:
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
    shown = 0

    @asynccontextmanager
    async def page() -> AsyncIterator[None]:
        async def read() -> None:
            nonlocal shown
            async for message in socket:
                shown = max([shown, *map(int, re.findall(r'id="step-(\d+)"', message.json().get("body", "")))])

        options = {"protocols": ["driftctl", key], "origin": origin}
        async with client.ws_connect(f"{origin}/live{address}", **options) as socket:
            reading = asyncio.create_task(read())
            await asyncio.sleep(8)
            yield
            reading.cancel()

    async def idle_share() -> float:
        before = cpu_seconds(pid)
        await asyncio.sleep(IDLE)
        return (cpu_seconds(pid) - before) / IDLE

    async def step() -> float:
        nonlocal steps
        edit(root, steps := steps + 1)
        return await asyncio.to_thread(timed, "snapshot", "-C", root)

    delays, alone, watched = [], [], []
    async with page():
        print(f"CPU while nothing changes: {await idle_share():.1%} of a core with a page open")
        for _ in range(BURST):
            await step()
            recorded = time.monotonic()
            while shown < steps:
                await asyncio.sleep(0.01)
            delays.append(time.monotonic() - recorded)
            await asyncio.sleep(2)
    print(f"{await idle_share():.1%} with none\nFrom a snapshot's end to the page: {median(delays):.2f} s")
    for _ in range(ROUNDS):
        alone += [await step() for _ in range(BURST)]
        async with page():
            watched += [await step() for _ in range(BURST)]
    print(f"Snapshots back to back, with a page open over without: {median(watched) / median(alone):.2f}")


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
            make(Path(scratch, str(number)), 1 if number else args.steps)
        driftctl("drift", "tree", "-C", root := Path(scratch, "0"))
        asyncio.run(serve_and_measure(root, args.steps))


if __name__ == "__main__":
    main()
