import fcntl
import os
import pty
import signal
import struct
import subprocess
import termios
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.daemon.test_daemon import THIN, snapshot
from tests.sandbox import DRIFTCTL, has_ended, wait_until

COLD = {"DRIFTCTL_DAEMON": "0"}


def reader_pid(project):
    for file in (project.base / "stores/daemons").glob("*.read.sock"):
        with suppress(OSError, ValueError):
            return int(file.with_suffix(".pid").read_bytes().partition(b"\n")[0])
    return None


def on_terminal(project, command, columns, env):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with subprocess.Popen(command, cwd=project.root, env=project.env | env, stdout=slave, stderr=slave) as process:
        os.close(slave)
        output = b""
        with suppress(OSError):
            while part := os.read(master, 1 << 16):
                output += part
    os.close(master)
    return process.returncode, output


@contextmanager
def waiting_read(project, program):
    """Yield a `log` that the reader has begun, and that waits for the store's lock."""
    descriptors = Path(f"/proc/{reader_pid(project)}/fd")
    with (project.store / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with subprocess.Popen([*program, "log"], cwd=project.root, env=project.env, stdout=subprocess.PIPE) as read:
            wait_until(lambda: any(os.path.realpath(it).endswith("/lock") for it in descriptors.glob("*")))
            yield read, lock


def test_reads_give_the_same_bytes_and_status_as_without_it(served):
    served.step({}, "--request", "Zähle die Äpfel " * 9, "--cost", "1")
    for text in ("ä\n", "2\n", "ä\n"):
        served.step({"sub/b.txt": text})
    served.write({".driftctl.toml": "unknown = 1\n"})
    commands = ["prompts", "drift --fail-on note", "drift tree", "log -n 2 --json", "status", "blame b.txt"]
    commands += ["blame missing.txt", "log --nonsense", "diff", "show --step 2 b.txt", "-C .. brief"]
    for command in map(str.split, commands):
        warm = served.run(*THIN, *command, env={"TZ": "XYZ-5"}, cwd="sub", status=None)
        cold = served.ctl(*command, env={"TZ": "XYZ-5"} | COLD, cwd="sub", status=None, prepare=time.tzset)
        assert (warm.returncode, warm.stdout, warm.stderr) == (cold.returncode, cold.stdout, cold.stderr), command

    for columns, env in ((57, {"COLUMNS": "wide"}), (0, {"NO_COLOR": "1", "PYTHONIOENCODING": "ascii"})):
        env |= {"TERM": "xterm"}
        warm = on_terminal(served, [*THIN, "drift", "tree"], columns, env)
        assert warm == on_terminal(served, [*DRIFTCTL, "drift", "tree"], columns, env | COLD)
        assert (b"\x1b[" in warm[1]) == ("NO_COLOR" not in env)

    served.ctl("config", "set", "rules.file-reverted", "off")
    assert b"No open findings" in served.run(*THIN, "drift").stdout
    served.run(*THIN, "drift", "dismiss", "--before", "last", status=3)
    served.run("bash", "-o", "pipefail", "-c", '"$@" | true', "bash", *THIN, "log")


def test_a_long_analysis_is_left_to_the_client(served):
    served.step({f"notes/{n}.txt": f"{n}\n" for n in range(30)})
    os.kill(served.pid, signal.SIGSTOP)
    try:
        for part in served.store.glob("index.db*"):
            part.unlink()
        served.run(*THIN, "drift", status=3)
        assert b"No open findings" in served.run(*DRIFTCTL, "drift").stdout
        served.run(*THIN, "drift")
    finally:
        os.kill(served.pid, signal.SIGCONT)


def test_a_stuck_read_delays_no_snapshot_and_its_client_takes_over_when_the_reader_dies(served):
    pid = reader_pid(served)
    with waiting_read(served, DRIFTCTL) as (read, lock):
        os.kill(pid, signal.SIGSTOP)
        lock.close()
        served.write({"a.txt": "2\n"})
        assert snapshot(served)["step"] == 2
        os.kill(pid, signal.SIGKILL)
        assert b"a.txt" in read.communicate()[0]

    wait_until(lambda: reader_pid(served) not in (pid, None))
    served.run(*THIN, "log")


def test_it_gives_up_an_interrupted_read_and_ends_with_a_killed_daemon(served):
    pid = reader_pid(served)
    with waiting_read(served, THIN) as (read, _):
        read.send_signal(signal.SIGINT)
        assert read.wait() == 130
        wait_until(lambda: has_ended(pid))

    wait_until(lambda: reader_pid(served) not in (pid, None))
    pid = reader_pid(served)
    os.kill(served.pid, signal.SIGKILL)
    wait_until(lambda: has_ended(pid))
