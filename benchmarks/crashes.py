"""Kills driftctl at every call that changes a file and at random moments, and fills its disk at every write.

    python -m benchmarks.crashes [--random 1000] [--every N] [--fault kill|random|full] [COMMAND ...]

It needs Linux and a C compiler. The calls are found by faults.c, so nothing here knows how driftctl writes.
"""

import argparse
import ctypes
import importlib
import os
import random
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from driftctl.config.exclusions import TEMPORARY_PREFIX
from tests.sandbox import Sandbox, files_in

COMMANDS = {
    "first": ("snapshot",),
    "snapshot": ("snapshot", "-m", "new"),
    "restore": ("restore", "--step", "1", "--delete"),
    "gc": ("store", "gc"),
    "purge": ("store", "purge", "key.txt"),
}
FAULTS = ("kill", "random", "full")
SECRET = b"the password is zebracorn\n"
NEVER = 1 << 60


class Trial:
    """One command, on a project that is put back before each run."""

    def __init__(self, base: Path, name: str) -> None:
        self.name, self.words = name, COMMANDS[name]
        (base / "live").mkdir(parents=True)
        self.box = Sandbox(base / "live")
        self._saved, self._plan = base / "saved", base / "plan"
        self._set_up()
        self._store = self.box.store
        shutil.copytree(self.box.base, self._saved, symlinks=True)
        self._history_before, self._files_before = self._history(), files_in(self.box.root)
        self.writes = self.run(NEVER, fills_disk=True)[1]
        start = time.monotonic()
        self.calls = self.run(NEVER)[1]
        self._history_after, self._files_after = self._history(), files_in(self.box.root)
        self.seconds = self._ended - start

    def run(self, at: int, *, fills_disk: bool = False, seconds: float = 0) -> tuple[subprocess.CompletedProcess, int]:
        shutil.rmtree(self.box.base)
        shutil.copytree(self._saved, self.box.base, symlinks=True)
        self._plan.write_bytes(struct.pack("3l", 0, at, fills_disk))

        def arm() -> None:
            os.setsid()
            (shim := ctypes.CDLL(None)).arm()
            if seconds:
                shim.kill_after(ctypes.c_long(int(seconds * 1e9) + 1))

        env = {"LD_PRELOAD": os.environ["LD_PRELOAD"], "FAULT_PLAN": str(self._plan)}
        done = self.box.ctl(*self.words, status=None, env=env, prepare=arm)
        self._ended = time.monotonic()
        return done, struct.unpack("3l", self._plan.read_bytes())[0]

    def judge(self, done: subprocess.CompletedProcess) -> None:
        box, before, after = self.box, self._history_before, self._history_after
        assert done.returncode in (0, 3, -signal.SIGKILL) and b"driftctl itself" not in done.stderr, done.stderr
        history, files = self._history(), files_in(box.root)
        if done.returncode == 0:
            assert (history, files) == (after, self._files_after), "it reported success, and had not finished"
        is_under_way = history[: len(before)] == before and history == after[: len(history)]
        is_partial_restore = self.name == "restore" and history[:-1] == after[:-1] and done.returncode == 3
        assert history in (before, after) or is_under_way or is_partial_restore, f"steps were lost: {history}"
        for path in {*files, *self._files_before}:
            versions = (self._files_before.get(path), self._files_after.get(path))
            assert files.get(path) in versions or TEMPORARY_PREFIX in path, f"{path} is half written"
        if files != self._files_before and not any(TEMPORARY_PREFIX in it for it in files):
            assert history[: len(after) - 1] == after[:-1], "files were changed before their backup was made"
        if (self._store / "shadow.git").exists():
            self._git("fsck", "--strict")
            verified = box.ctl("store", "verify", status=None)
            assert verified.returncode == 0 or (verified.returncode == 3 and not history), (
                verified.stdout + verified.stderr
            )
        again = box.ctl(*self.words, status=None)
        assert again.returncode == 0 or (b"No step holds" in again.stderr and history == after), again.stderr
        assert files_in(box.root) == self._files_after, "the second run left other files"
        assert self.name == "restore" or self._history() == after, "the second run made other steps"
        assert self.name == "first" or box.show("kept", "b.txt") == b"b 2\n"
        if self.name in ("gc", "purge"):
            litter = [it.name for it in self._store.rglob("*") if it.name.startswith(("tmp", "workshop"))]
            assert not litter, litter
        if self.name == "purge":
            assert SECRET not in self._git("cat-file", "--batch-all-objects", "--batch")
            assert not any(SECRET[:-1] in it.read_bytes() for it in self._store.rglob("*") if it.is_file())

    def _set_up(self) -> None:
        box, old = self.box, ("--at", "2020-01-01T10:00:00Z")
        if self.name == "first":
            box.write({f"d{n % 3}/f{n}": f"file {n}\n" for n in range(120)})
            return
        box.ctl("config", "set", "retention.steps", 1)
        box.link("link", "a.py")
        box.step({"a.py": "def a():\n    return 1\n", "b.txt": "b 1\n", "d/e/f": "f", "key.txt": SECRET}, *old)
        box.step({"b.txt": "b 2\n"}, "-m", "kept", "--request", SECRET.decode(), *old)
        box.ctl("store", "gc")
        box.step({"a.py": "def a():\n    return 3\n", "key.txt": None, "link": None}, *old)
        shutil.rmtree(box.root / "d")
        box.step({"b.txt": "b 4\n"}, *old)
        box.step({"added": "5"}, *old)
        box.write({"a.py": "def a():\n    return 6\n", "unsaved": "6"})

    def _git(self, *args: str) -> bytes:
        return self.box.git("--git-dir", self._store / "shadow.git", *args).stdout

    def _history(self) -> list[bytes]:
        """Each step's number and tree, as stock git reads them."""
        if not (self._store / "shadow.git/refs/heads/steps").exists():
            return []
        return self._git("log", "--reverse", "--format=%s %T").splitlines()


def runs(trial: Trial, fault: str, options: argparse.Namespace) -> Iterator[tuple[str, subprocess.CompletedProcess]]:
    if fault != "random":
        for at in range(1 + options.every // 2, 1 + (trial.calls if fault == "kill" else trial.writes), options.every):
            yield f"call {at}", trial.run(at, fills_disk=fault == "full")[0]
        return
    chance, left = random.Random(trial.name), -(-options.random // len(options.commands))
    while left:
        done = trial.run(NEVER, seconds=(seconds := chance.uniform(0, trial.seconds)))[0]
        if done.returncode:
            left -= 1
            yield f"{seconds:.4f} s", done
        else:  # It finished first, so the time that it takes was put too high.
            trial.seconds *= 0.97


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commands", nargs="*", default=list(COMMANDS), metavar="COMMAND", help=", ".join(COMMANDS))
    parser.add_argument("--fault", action="append", choices=FAULTS, help="by default, all three")
    parser.add_argument("--random", type=int, default=1000, help="kills at random moments, over all the commands")
    parser.add_argument("--every", type=int, default=1, help="try only every Nth call")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if "FAULTS_LOADED" not in os.environ:
            shim = f"{scratch}/faults.so"
            subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, Path(__file__).with_name("faults.c")], check=True)
            env = os.environ | {"LD_PRELOAD": shim, "FAULTS_LOADED": "1"}
            return subprocess.run([sys.executable, "-m", "benchmarks.crashes", *sys.argv[1:]], env=env).returncode
        for module in ("gc", "purge", "verify", "stores"):  # So that each fork starts at once.
            importlib.import_module(f"driftctl.maintenance.{module}")
        failures = 0
        trials = [Trial(Path(scratch, name), name) for name in options.commands]
        for fault in options.fault or FAULTS:
            for trial in trials:
                count = failed = 0
                for moment, done in runs(trial, fault, options):
                    count += 1
                    try:
                        trial.judge(done)
                    except AssertionError as error:
                        failed += 1
                        print(f"FAILED {trial.name}, {fault} at {moment}: {error}", flush=True)
                print(f"{trial.name:<10}{fault:<8}{count:>6} runs{failed:>6} failed", flush=True)
                failures += failed
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
