"""Other systems' rules, enforced by stand-ins."""

import errno
import fcntl
import os
import sys
from contextlib import closing

import pytest

from driftctl.model.llm_messages import HoldReason
from driftctl.storage import approvals
from driftctl.storage.database import Database
from driftctl.storage.location import Location
from driftctl.system import atomic_write
from tests.hooked import start_agent
from tests.sandbox import DRIFTCTL

NFS_FLOCK = """
import errno, fcntl, os, stat
def flock(file, operation, real=fcntl.flock):
    access = fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE
    is_folder = stat.S_ISDIR(os.fstat(file if isinstance(file, int) else file.fileno()).st_mode)
    if is_folder or access == (os.O_RDONLY if operation & fcntl.LOCK_EX else os.O_WRONLY):
        raise OSError(errno.EBADF, "Bad file descriptor")
    real(file, operation)
fcntl.flock = flock
"""


@pytest.fixture
def nfs(project, monkeypatch):
    """Make `flock` as strict as on NFS, in this process and in those that it starts."""
    monkeypatch.setattr(fcntl, "flock", fcntl.flock)
    exec(NFS_FLOCK, {})
    (project.base / "sitecustomize.py").write_text(NFS_FLOCK)
    project.env["PYTHONPATH"] = str(project.base)
    return project


def test_commands_hooks_and_the_daemon_lock_as_nfs_allows(nfs):
    nfs.commit({"a.py": "a = 1\n"})
    start_agent(nfs).edit({"a.py": "a = 2\n"})
    for command in ("check", "undo", "store gc", "store verify", "store repair", "store purge total.py", "replay"):
        nfs.ctl(*command.split())
    del nfs.env["DRIFTCTL_DAEMON"]
    pid = nfs.json("daemon", "start")["pid"]
    nfs.run(*DRIFTCTL, "snapshot")
    assert nfs.json("daemon", "stop")["stopped"] == pid
    assert nfs.json("status")["degraded"] == []
    nfs.ctl("store", "remove", "--yes")


def test_a_held_call_locks_as_nfs_allows(nfs):
    location = Location(nfs.root, nfs.base, store_named=True)
    hold = approvals.Hold(location, HoldReason("task", 1, "reason", None), 60)
    assert approvals.held_calls(location) == [hold.call]
    hold.release()


@pytest.mark.parametrize("error", [None, errno.ENOTSUP, errno.EIO])
def test_macos_flushes_the_drive_where_it_can(tmp_path, monkeypatch, error):
    calls = []

    def control(descriptor, command):
        calls.append(command)
        if error:
            raise OSError(error, os.strerror(error))

    (tmp_path / "a").touch()
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    if error == errno.EIO:
        with pytest.raises(OSError, match="Input/output"):
            atomic_write.write_atomic(tmp_path / "a", b"1")
        return
    flush = [51, "fsync"] if error else [51]
    atomic_write.write_atomic(tmp_path / "a", b"1")
    atomic_write.sync_files([str(tmp_path / "a")], tmp_path)
    assert calls == [*flush, *flush, "fsync", "fsync", "fsync", *flush]
    with closing(Database(tmp_path / "db", durable=True)) as db:
        assert db.value("PRAGMA fullfsync") == 1


def test_the_finders_files_do_no_harm(project):
    def browse():
        for folder, _, _ in os.walk(project.base / "stores"):
            with open(f"{folder}/.DS_Store", "wb") as file:
                file.write(b"\0\0\0\1Bud1")

    project.store.mkdir(parents=True)
    browse()
    start_agent(project).edit({"a": "1"})
    for command in ("snapshot", "store verify", "store gc", "store purge a", "store repair", "store verify", "log"):
        browse()
        project.ctl(*command.split())
    assert project.json("status")["degraded"] == []
    assert len(project.json("store", "list")["stores"]) == 1
    project.ctl("store", "remove", "--yes")


@pytest.mark.parametrize(
    ("command", "status"),
    [("snapshot", 3), ("--help", 3), ("guard statusline", 3), ("agent-event codex", 0), ("check --hook", 0)],
)
def test_native_windows_is_sent_to_wsl(project, command, status):
    program = "import sys; sys.platform = 'win32'; sys.modules['fcntl'] = None; import driftctl.__main__ as m; m.main()"
    done = project.run(sys.executable, "-c", program, *command.split(), status=status)
    assert (done.stdout, b"use WSL" in done.stderr) == (b"", True)
