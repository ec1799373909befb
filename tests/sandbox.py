"""A throw-away project under a private HOME, and helpers that run driftctl on it."""

import ctypes
import json
import os
import stat
import subprocess
import sys
import time
from pathlib import Path

from tests.invoke import invoke

DRIFTCTL = (sys.executable, "-m", "driftctl")


class Sandbox:
    def __init__(self, base):
        self.base = Path(base).resolve()
        self.root = self.base / "project"
        self.home = self.base / "home"
        self.root.mkdir()
        self.home.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "XDG_CONFIG_HOME": str(self.home / ".config"),
            "LANG": "C.UTF-8",
            "DRIFTCTL_HOME": str(self.base / "stores"),
            "DRIFTCTL_DAEMON": "0",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self._notes = 0

    def write(self, files):
        """Write text or bytes to each path. None deletes the file."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def link(self, name, target):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(target)

    def permissions(self, name):
        return stat.S_IMODE((self.root / name).stat().st_mode)

    def run(self, *argv, status=0, stdin=b"", cwd=".", env=None):
        """Run any program, and assert its exit status unless `status` is None."""
        words = [os.fspath(word) if isinstance(word, Path) else str(word) for word in argv]
        done = subprocess.run(
            words, input=stdin, cwd=self.root / cwd, env=self.env | (env or {}), capture_output=True, timeout=120
        )
        return _checked(done, status)

    def ctl(self, *args, status=0, stdin=b"", cwd=".", env=None, prepare=None):
        """Run driftctl without starting Python. With `prepare`, it runs in a forked process, after that function."""
        words = [str(word) for word in args]
        return _checked(invoke(words, stdin, self.root / cwd, self.env | (env or {}), prepare), status)

    def text(self, *args, **options):
        return self.ctl(*args, **options).stdout.decode()

    def error(self, *args, status=3, **options):
        return self.ctl(*args, status=status, **options).stderr.decode()

    def json(self, *args, **options):
        return json.loads(self.ctl("--json", *args, **options).stdout)

    def git(self, *args, **options):
        identity = ("-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "init.defaultBranch=main")
        return self.run("git", *identity, *args, **options)

    def commit(self, files, message="work"):
        if not (self.root / ".git").exists():
            self.git("init")
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", message)

    def step(self, files=None, *args):
        """Write the files and take a snapshot. An error in the analysis fails the test."""
        self.write(files or {})
        return self.json("snapshot", *args, env={"DRIFTCTL_DEBUG": "1"})

    def idle(self, steps=3):
        """Record unrelated steps, so that what follows cannot be the second half of a move."""
        for _ in range(steps):
            self._notes += 1
            self.step({"notes.txt": f"note {self._notes}\n"})

    def show(self, step, name):
        return self.ctl("show", "--step", step, "--", name).stdout

    @property
    def store(self):
        return Path(self.json("store", "path")["path"])

    def shadow(self, *args):
        return self.git("--git-dir", self.store / "shadow.git", *args).stdout

    def stored(self):
        return {os.fsdecode(name) for name in self.shadow("ls-tree", "-rz", "--name-only", "HEAD").split(b"\0") if name}

    def findings(self, kind=None, state="open"):
        found = self.json("drift", "--all", env={"DRIFTCTL_DEBUG": "1"})["findings"]
        return [it for it in found if state in (None, it["state"]) and kind in (None, it["kind"])]

    def alarms(self):
        """Return the kinds of all open findings above a note."""
        return sorted(it["kind"] for it in self.findings() if it["severity"] != "note")

    def follow(self, command, **options):
        """Run a command as driftctl printed it, through a shell."""
        return self.run("sh", "-c", f'driftctl() {{ "{sys.executable}" -m driftctl "$@"; }}; {command}', **options)


def files_in(folder):
    """Return each file's bytes and whether it is executable, and each link's target."""
    found = {}
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *names)):
            if path.is_symlink():
                found[str(path.relative_to(folder))] = os.readlink(path)
            elif path.is_file():
                found[str(path.relative_to(folder))] = (path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))
    return found


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "Timed out waiting for the condition."
        time.sleep(0.03)
    return result


def has_ended(pid):
    """Return whether a process has exited. A zombie counts as exited."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] in ("", "Z")


def obey_permissions():
    """Drop root's capability to bypass file permissions, in this process and its children. Pass it as `prepare`."""
    if os.geteuid() == 0:
        libc = ctypes.CDLL(None)
        drop_from_bounding_set, override, read_search, version_3 = 24, 1, 2, 0x20080522
        for capability in (override, read_search):
            libc.prctl(drop_from_bounding_set, capability, 0, 0, 0)
        assert libc.capset((ctypes.c_uint32 * 2)(version_3, 0), (ctypes.c_uint32 * 6)()) == 0


def before_call(owner, name, action, call=1):
    """Return a `prepare` function that runs the action just before the given call of a function or method."""

    def prepare():
        original, calls = getattr(owner, name), []

        def patched(*args, **options):
            calls.append(args)
            if len(calls) == call:
                action()
            return original(*args, **options)

        setattr(owner, name, patched)

    return prepare


def _checked(done, status):
    errors = done.stderr.decode(errors="replace")[-3000:]
    assert ("Traceback" not in errors and "Internal error" not in errors) or status is None, errors
    assert status in (None, done.returncode), f"{done.args}: exit {done.returncode}\n{errors}"
    return done
