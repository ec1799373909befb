"""Kill driftctl at every call that changes a file and at random moments, and simulate a full disk at every write.

    python -m benchmarks.crashes [--random 1000] [--every N] [--fault kill|random|full] [COMMAND ...]

It needs Linux and a C compiler. faults.c intercepts the calls, so this script need not know how driftctl writes.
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
from unittest.mock import patch

from driftctl.config.exclusions import TEMPORARY_PREFIX
from driftctl.project import deferred, scan_plan
from driftctl.record import snapshot
from tests.hooked import Agent
from tests.sandbox import Sandbox, files_in

COMMANDS = {
    "first": ("snapshot",),
    "snapshot": ("snapshot", "-m", "new"),
    "deferred": ("drift",),
    "restore": ("restore", "--step", "1", "--delete"),
    "gc": ("store", "gc"),
    "purge": ("store", "purge", "key.txt"),
}
FAULTS = ("kill", "random", "full")
SECRET = b"the password is zebracorn\n"
NEVER = 1 << 60


class Scenario:
    """One command to interrupt, in a project that is reset before each run."""

    def __init__(self, base: Path, name: str) -> None:
        self.name, self.args = name, COMMANDS[name]
        (base / "live").mkdir(parents=True)
        self.sandbox = Sandbox(base / "live")
        self._saved, self._plan = base / "saved", base / "plan"
        self._set_up()
        self._store = self.sandbox.store
        shutil.copytree(self.sandbox.base, self._saved, symlinks=True)
        self._history_before, self._files_before = self._history(), files_in(self.sandbox.root)
        self.writes = self.run(NEVER, fills_disk=True)[1]
        start = time.monotonic()
        self.calls = self.run(NEVER)[1]
        self._history_after, self._files_after = self._history(), files_in(self.sandbox.root)
        self.seconds = self._ended - start

    def run(
        self, fault_at: int, *, fills_disk: bool = False, seconds: float = 0
    ) -> tuple[subprocess.CompletedProcess, int]:
        """Run the command with a fault at call number `fault_at`, or a kill after `seconds`.

        Return its result and the number of calls that faults.c counted.
        """
        shutil.rmtree(self.sandbox.base)
        shutil.copytree(self._saved, self.sandbox.base, symlinks=True)
        self._plan.write_bytes(struct.pack("3l", 0, fault_at, fills_disk))

        def arm() -> None:
            os.setsid()
            (shim := ctypes.CDLL(None)).arm()
            if seconds:
                shim.kill_after(ctypes.c_long(int(seconds * 1e9) + 1))

        env = {"LD_PRELOAD": os.environ["LD_PRELOAD"], "FAULT_PLAN": str(self._plan)}
        result = self.sandbox.ctl(*self.args, status=None, env=env, prepare=arm)
        self._ended = time.monotonic()
        return result, struct.unpack("3l", self._plan.read_bytes())[0]

    def assert_recoverable(self, result: subprocess.CompletedProcess) -> None:
        """Assert that the interrupted command lost nothing, and that running it again finishes the job."""
        sandbox, before, after = self.sandbox, self._history_before, self._history_after
        is_internal_error = b"DRIFTCTL_DEBUG" in result.stderr  # Only that message suggests the variable.
        assert result.returncode in (0, 3, -signal.SIGKILL) and not is_internal_error, result.stderr
        history, files = self._history(), files_in(sandbox.root)
        if result.returncode == 0:
            assert (history, files) == (after, self._files_after), "it reported success without finishing"
        is_partly_recorded = history[: len(before)] == before and history == after[: len(history)]
        is_partial_restore = self.name == "restore" and history[:-1] == after[:-1] and result.returncode == 3
        assert history in (before, after) or is_partly_recorded or is_partial_restore, f"steps were lost: {history}"
        for path in {*files, *self._files_before}:
            versions = (self._files_before.get(path), self._files_after.get(path))
            assert files.get(path) in versions or TEMPORARY_PREFIX in path, f"{path} is half written"
        if files != self._files_before and not any(TEMPORARY_PREFIX in it for it in files):
            assert history[: len(after) - 1] == after[:-1], "files were changed before their backup was made"
        if (self._store / "shadow.git").exists():
            self._git("fsck", "--strict")
            verified = sandbox.ctl("store", "verify", status=None)
            assert verified.returncode == 0 or (verified.returncode == 3 and not history), (
                verified.stdout + verified.stderr
            )
        retry = sandbox.ctl(*self.args, status=None)
        assert retry.returncode == 0 or (b"No step holds" in retry.stderr and history == after), retry.stderr
        assert files_in(sandbox.root) == self._files_after, "the second run left other files"
        assert self.name == "restore" or self._history() == after, "the second run made other steps"
        assert self.name == "first" or sandbox.show("kept", "b.txt") == b"b 2\n"
        if self.name in ("gc", "purge"):
            leftovers = [it.name for it in self._store.rglob("*") if it.name.startswith(("tmp", "workshop"))]
            assert not leftovers, leftovers
        if self.name == "purge":
            assert SECRET not in self._git("cat-file", "--batch-all-objects", "--batch")
            assert not any(SECRET[:-1] in it.read_bytes() for it in self._store.rglob("*") if it.is_file())

    def _set_up(self) -> None:
        sandbox, old = self.sandbox, ("--at", "2020-01-01T10:00:00Z")
        if self.name == "first":
            sandbox.write({f"d{n % 3}/f{n}": f"file {n}\n" for n in range(120)})
            return
        sandbox.ctl("config", "set", "retention.steps", 1)
        sandbox.link("link", "a.py")
        sandbox.step({"a.py": "def a():\n    return 1\n", "b.txt": "b 1\n", "d/e/f": "f", "key.txt": SECRET}, *old)
        sandbox.step({"b.txt": "b 2\n"}, "-m", "kept", "--request", SECRET.decode(), *old)
        sandbox.ctl("store", "gc")
        sandbox.step({"a.py": "def a():\n    return 3\n", "key.txt": None, "link": None}, *old)
        shutil.rmtree(sandbox.root / "d")
        sandbox.step({"b.txt": "b 4\n"}, *old)
        sandbox.step({"added": "5"}, *old)
        sandbox.write({"a.py": "def a():\n    return 6\n", "unsaved": "6"})

    def _git(self, *args: str) -> bytes:
        return self.sandbox.git("--git-dir", self._store / "shadow.git", *args).stdout

    def _history(self) -> list[bytes]:
        """Return each step's number and tree, as plain git reads them."""
        if not (self._store / "shadow.git/refs/heads/steps").exists():
            return []
        return self._git("log", "--reverse", "--format=%s %T").splitlines()


class DeferredFiles(Scenario):
    """Hooks have recorded a baseline without most of its files, and then an edit. The command stores the rest."""

    def assert_recoverable(self, result: subprocess.CompletedProcess) -> None:
        sandbox = self.sandbox
        is_internal_error = b"DRIFTCTL_DEBUG" in result.stderr
        assert result.returncode in (0, 3, -signal.SIGKILL) and not is_internal_error, result.stderr
        assert len(self._history()) == 2, "steps were lost"
        assert result.returncode or self._history() == self._history_after, "it reported success without finishing"
        self._git("fsck", "--strict")
        sandbox.ctl("store", "verify")
        sandbox.ctl("snapshot")
        assert (sandbox.show(1, "d2/f29"), sandbox.show(2, "d2/f29")) == (b"file 29\n", b"edited\n")
        stored = {path: (self._git("show", f"HEAD:{path}"), False) for path in sandbox.stored()}
        assert stored == self._files_before == files_in(sandbox.root), "a file was never stored"

    def _set_up(self) -> None:
        self.sandbox.write({f"d{n % 3}/f{n}": f"file {n}\n" for n in range(30)})
        deferred._BATCH_FILES = 14
        with patch.object(scan_plan, "_MAX_FILES", 8), patch.object(snapshot, "start_background"):
            Agent(self.sandbox).prompt().run("./edit d2/f29", files={"d2/f29": "edited\n"})


def faulted_runs(
    scenario: Scenario, fault: str, options: argparse.Namespace
) -> Iterator[tuple[str, subprocess.CompletedProcess]]:
    if fault != "random":
        for fault_at in range(
            1 + options.every // 2, 1 + (scenario.calls if fault == "kill" else scenario.writes), options.every
        ):
            yield f"call {fault_at}", scenario.run(fault_at, fills_disk=fault == "full")[0]
        return
    rng, remaining = random.Random(scenario.name), -(-options.random // len(options.commands))
    while remaining:
        result = scenario.run(NEVER, seconds=(seconds := rng.uniform(0, scenario.seconds)))[0]
        if result.returncode:
            remaining -= 1
            yield f"{seconds:.4f} s", result
        else:  # The command finished before the kill, so the estimate of its duration was too high.
            scenario.seconds *= 0.97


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
        for module in ("gc", "purge", "verify", "stores"):  # Import once here instead of in every fork.
            importlib.import_module(f"driftctl.maintenance.{module}")
        failures = 0
        scenarios = [
            (DeferredFiles if it == "deferred" else Scenario)(Path(scratch, it), it) for it in options.commands
        ]
        for fault in options.fault or FAULTS:
            for scenario in scenarios:
                count = failed = 0
                for moment, result in faulted_runs(scenario, fault, options):
                    count += 1
                    try:
                        scenario.assert_recoverable(result)
                    except AssertionError as error:
                        failed += 1
                        print(f"FAILED {scenario.name}, {fault} at {moment}: {error}", flush=True)
                print(f"{scenario.name:<10}{fault:<8}{count:>6} runs{failed:>6} failed", flush=True)
                failures += failed
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
