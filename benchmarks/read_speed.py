"""Time the everyday read commands as whole processes: against a bare Python start, and at 5,000 steps against 500.

python benchmarks/read_speed.py [--project FOLDER FILE]... [--shape NAME]... [--steps 5000] [--cpu]

A --project is one that has a store, with a file to blame. Without any, histories of each shape are made, as
`long_history.py` makes them. The figures are medians of the ratios of neighboring runs.
"""

import argparse
import fcntl
import os
import pty
import resource
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median

from long_history import edit, record_steps
from plumbing import SCRIPT, driftctl

SHAPES = {
    "sessions": {"session_steps": 50},
    "one-session": {"session_steps": sys.maxsize},
    "one-prompt": {"session_steps": sys.maxsize, "prompt_steps": sys.maxsize},
    "findings": {"session_steps": sys.maxsize, "prompt_steps": 0},
}
COMMANDS = ("prompts", "drift", "drift tree", "log -n 20", "status", "blame")
Run = Callable[[str], float]


class Timer:
    def __init__(self, rounds: int, *, cpu: bool) -> None:
        self._rounds, self._cpu = rounds, cpu
        self.servers: list[int] = []

    def _now(self) -> float:
        if not self._cpu:
            return time.perf_counter()
        served = sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in self.servers)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + served / 1e9

    def seconds(self, command: Sequence[str | Path], folder: Path, *, terminal: bool = False) -> float:
        reading, writing = pty.openpty() if terminal else os.pipe()
        if terminal:
            fcntl.ioctl(writing, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        start = self._now()
        with subprocess.Popen(command, cwd=folder, stdout=writing, stderr=writing) as process:
            os.close(writing)
            with suppress(OSError):  # That is how a terminal ends.
                while os.read(reading, 1 << 16):
                    pass
        seconds = self._now() - start
        os.close(reading)
        if process.returncode:
            sys.exit(f"{command} failed in {folder}.")
        return seconds

    def reader(self, root: Path, file: str, *, terminal: bool) -> Run:
        return lambda name: self.seconds([SCRIPT, *name.split(), *[file] * (name == "blame")], root, terminal=terminal)

    def compare(self, title: str, ours: Run, peer: Run) -> None:
        runs = [[(ours(name), peer(name)) for _ in range(self._rounds + 1)][1:] for name in COMMANDS]
        ratios = "".join(f"{median(a / b for a, b in pairs):>12.2f}" for pairs in runs)
        print(f"  {title:<46}{ratios}{median(b for pairs in runs for _, b in pairs) * 1000:>10.0f}", flush=True)

    def python(self, _: str) -> float:
        return self.seconds([sys.executable, "-c", "pass"], Path("/"))

    def against_python(self, root: Path, file: str, title: str) -> None:
        for terminal, name in ((True, "terminal"), (False, "piped")):
            self.compare(f"{title}, daemon, {name} / Python", self.reader(root, file, terminal=terminal), self.python)

    @contextmanager
    def daemons(self, *roots: Path) -> Iterator[None]:
        try:
            for root in roots:
                driftctl("store", "gc", "--auto", "-C", root)  # Or the daemon would start it during the measurement.
                pidfile = Path(driftctl("daemon", "start", "-C", root)["socket"]).with_suffix(".pid")
                self.servers += (int(it.read_text().split()[0]) for it in (pidfile, pidfile.with_suffix(".read.pid")))
            yield
            if sys.platform == "linux":
                print(f"  the daemon and its reader: {_memory(self.servers[:2], 'Rss')} MB resident,", end=" ")
                print(f"{_memory(self.servers[:2], 'Pss')} MB with shared pages divided among their users")
        finally:
            self.servers = []
            for root in roots:
                driftctl("daemon", "stop", "-C", root)


def _memory(pids: Sequence[int], field: str) -> str:
    sizes = (Path(f"/proc/{pid}/smaps_rollup").read_text().partition(f"\n{field}:")[2].split()[0] for pid in pids)
    return " + ".join(f"{int(it) * 1024 / 1e6:.0f}" for it in sizes)


def heading(title: object) -> None:
    print(f"{title!s:<48}{''.join(f'{it:>12}' for it in COMMANDS)}{'peer, ms':>10}")


def compare_lengths(timer: Timer, shape: str, steps: int, long: Path, short: Path) -> None:
    file = "part0/rates0.py"
    heading(shape)
    title, runs = f"{steps} / {steps // 10} steps", [timer.reader(it, file, terminal=True) for it in (long, short)]
    timer.compare(f"{title}, terminal", *runs)
    with timer.daemons(long, short):
        timer.compare(f"{title}, daemon, terminal", *runs)
        timer.against_python(short, file, f"{steps // 10} steps")

        def after_step(read: Run, name: str) -> float:
            edit(short, 0, 0, time.time_ns())
            task = f"task {(steps // 10 - 1) // SHAPES[shape]['session_steps']}"
            subprocess.run([SCRIPT, "snapshot", "--task", task], cwd=short, capture_output=True, check=True)
            return read(name)

        for terminal, name in ((True, "terminal"), (False, "piped")):
            read = partial(after_step, timer.reader(short, file, terminal=terminal))
            timer.compare(f"each after a step, daemon, {name} / Python", read, timer.python)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--project", nargs=2, action="append", default=[], metavar=("FOLDER", "FILE"))
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--cpu", action="store_true", help="on a busy Linux machine: count CPU time, the daemon's too")
    args = parser.parse_args()
    timer = Timer(args.rounds, cpu=args.cpu)
    os.environ.update(TERM="xterm")
    for folder, file in args.project:
        heading(Path(folder).name)
        with timer.daemons(Path(folder)):
            timer.against_python(Path(folder), file, f"{driftctl('status', '-C', folder)['steps']} steps")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DRIFTCTL_HOME"] = f"{scratch}/stores"
        for shape in args.shape or (() if args.project else SHAPES):
            roots = {count: Path(scratch, f"{shape}-{count}").resolve() for count in (args.steps, args.steps // 10)}
            for count, root in roots.items():
                record_steps(root, count, **SHAPES[shape])
            compare_lengths(timer, shape, args.steps, *roots.values())


if __name__ == "__main__":
    main()
