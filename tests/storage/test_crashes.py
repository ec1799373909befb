"""A sample of the crash test in benchmarks/crashes.py, and commands on a full tmpfs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sandbox import DRIFTCTL

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It needs LD_PRELOAD and mount namespaces")


@pytest.mark.skipif(not shutil.which("cc"), reason="It needs a C compiler")
def test_kills_and_a_full_disk_lose_nothing():
    options = ("--every", "170", "--random", "4", "snapshot", "restore", "gc", "purge")
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.crashes", *options],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(int(row.split()[2]) for row in done.stdout.splitlines()), done.stdout


def test_commands_fail_on_a_full_disk_and_work_once_it_is_freed(project):
    (disk := project.base / "stores").mkdir()
    mounted = ("unshare", "-rm", "sh", "-ec")
    mount = f"mount -t tmpfs -o size=3m none {disk}"
    if not shutil.which("unshare") or project.run(*mounted, mount, status=None).returncode:
        pytest.skip("Mounting is not allowed")
    project.write({"a": "1"})
    (project.base / "big").write_bytes(os.urandom(500_000))
    script = f"""{mount}
        "$@" snapshot -q
        cp ../big big
        cat /dev/zero > {disk}/filler 2>/dev/null || true
        for command in snapshot "store gc" "store purge a"; do "$@" $command || echo "status $?"; done
        rm {disk}/filler
        "$@" snapshot && "$@" store verify && "$@" show --step 1 a"""
    done = project.run(*mounted, script, "sh", *DRIFTCTL)
    assert done.stdout.decode().splitlines()[:4] == ["status 3"] * 3 + ["Step 2: added big"]
    assert done.stdout.endswith(b"\n1")
    assert done.stderr.count(b"disk full") + done.stderr.count(b"No space left") == 3
