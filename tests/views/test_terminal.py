"""Pipes, terminals, and text that must stay text."""

import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from driftctl.views import terminal
from tests.sandbox import DRIFTCTL

HOSTILE = "[bold]x[red] \x1b]0;title\x07\r\x9b"


def on_terminal(project, *args, streams=(1, 2), env=None):
    """Return what the command sends to a real terminal. A progress bar appears at once."""
    master, slave = pty.openpty()

    def attach():
        terminal._PROGRESS_DELAY = 0
        for stream in streams:
            os.dup2(slave, stream)

    def drain():
        sent = b""
        with suppress(OSError):
            while chunk := os.read(master, 4096):
                sent += chunk
        return sent.decode()

    with ThreadPoolExecutor(1) as pool:
        screen = pool.submit(drain)
        try:
            project.ctl(*args, prepare=attach, env={"TERM": "xterm"} | (env or {}))
        finally:
            os.close(slave)
    os.close(master)
    return screen.result()


def with_closed_pipe(project, stream, *args):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: writer}
    done = subprocess.run([*DRIFTCTL, *args], cwd=project.root, env=project.env, **streams)
    os.close(writer)
    return done


@pytest.mark.parametrize("words", [["log"], ["diff"], ["--help"]], ids=" ".join)
def test_a_closed_pipe_is_not_an_error(project, words):
    project.step({"a": "line\n" * 50_000})
    done = with_closed_pipe(project, "stdout", *words)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_warning_that_nobody_reads_does_not_stop_the_snapshot(project):
    project.write({".driftctl.toml": "[broken"})
    assert with_closed_pipe(project, "stderr", "snapshot").returncode == 0
    assert project.json("status")["steps"] == 1


def test_a_snapshot_needs_no_streams_at_all(project):
    project.follow("driftctl snapshot <&- >&- 2>&-")
    assert project.json("status")["steps"] == 1


def test_user_text_is_neither_markup_nor_control(project):
    project.step({"a": "a"})
    project.write({f"app/[slug]/{HOSTILE}": HOSTILE, f"{HOSTILE}\n.key": "k"})
    done = project.ctl("snapshot", "-m", HOSTILE, "--actor", HOSTILE)
    assert len(done.stderr.splitlines()) == 1
    screens = [done.stdout.decode(), done.stderr.decode(), project.error("log", HOSTILE)]
    screens += [on_terminal(project, command) for command in ("log", "status", "diff")]
    for screen in screens:
        assert "[bold]x[red]" in screen
        assert not any(control in screen for control in ("\x1b]", "\x07", "\x9b"))
    assert project.show(2, f"app/[slug]/{HOSTILE}") == HOSTILE.encode()


def test_color_is_used_only_on_a_terminal_that_allows_it(project):
    project.step({"a": "a\n"})
    assert "\x1b[32m+a" in on_terminal(project, "diff")
    assert "\x1b" not in on_terminal(project, "diff", env={"NO_COLOR": "1"})
    assert "\x1b" not in on_terminal(project, "diff", env={"TERM": "dumb"})
    assert "\x1b" not in project.text("log", env={"FORCE_COLOR": "1"})


def test_a_progress_bar_is_drawn_on_stderr_and_restores_the_cursor(project):
    project.write({f"f{n}": str(n) for n in range(30)})
    screen = on_terminal(project, "snapshot", streams=[2])
    assert "Storing files" in screen
    assert "Step 1" not in screen
    assert screen.rindex("\x1b[?25h") > screen.rindex("\x1b[?25l")


def test_an_ascii_terminal_gets_escapes_and_plain_symbols(project):
    project.step({"日本語": "a"})
    project.step({"日本語": None, "b": "a"})
    assert b"\\u65e5\\u672c\\u8a9e > b" in project.run(*DRIFTCTL, "log", env={"PYTHONIOENCODING": "ascii"}).stdout
