"""Running the command line without starting Python: in a forked process, or where that is safe, in this one.

A fork costs more than most commands do, because the child copies each page of memory that it touches.
"""

import gc
import importlib
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest import mock

import driftctl
from driftctl.__main__ import main
from driftctl.source.source_cache import FileVersion
from driftctl.system.arguments import parse_args

_TIMEOUT = 120
_IN_PROCESS = {
    *("snapshot", "agent-event", "replay", "drift", "log", "show", "diff", "trace", "status", "store", "config"),
    *("restore", "undo", "prompts", "check", "guard", "goal", "brief", "audit", "hooks", "report"),
}
"""Commands that leave the process as they found it: they set no signal handler, and start no program of the user's."""


def _preload():
    """Import driftctl once, so that forked processes start quickly. Modules that need an extra are left out."""
    for module in pkgutil.walk_packages(driftctl.__path__, "driftctl."):
        if not module.name.startswith(("driftctl.dashboard.", "driftctl.proxy.", "driftctl.notify.")):
            importlib.import_module(module.name)
    for library in ("charset_normalizer", "markdown_it", "pathspec", "tomlkit", "tomllib"):
        importlib.import_module(library)
    for sample in (Path(__file__).parents[1] / "fixtures/languages").iterdir():
        assert FileVersion(sample.name, "", sample.read_bytes()).outline.functions


_preload()


def invoke(words, stdin, cwd, env, prepare=None):
    """Run driftctl, and return a `CompletedProcess`. With `prepare`, it always gets a process of its own."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        arguments = words, (given, out, errors), cwd, env
        code = _run_forked(*arguments, prepare) if prepare or _needs_fork(words, env) else _run_here(*arguments)
        out.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(words, code, out.read(), errors.read())


def _needs_fork(words, env):
    # A test's other threads would see the command's folder and environment, and their forks would inherit its locks.
    threads = [thread for thread in threading.enumerate() if not thread.name.startswith("driftctl-sync")]
    return len(threads) > 1 or env.get("DRIFTCTL_DAEMON") != "0" or _IN_PROCESS.isdisjoint(parse_args(words)[0][:1])


def _run_forked(words, streams, cwd, env, prepare):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    code = 70
    try:
        gc.disable()  # A collection would copy every page of the test process.
        signal.alarm(_TIMEOUT)
        code = _run(words, streams, cwd, env, prepare)
    finally:
        os._exit(code)


def _run_here(words, streams, cwd, env):
    pid, exit_process = os.getpid(), os._exit
    with ExitStack() as undo:
        for number in range(3):
            saved = os.dup(number)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, number)
        undo.enter_context(chdir("."))
        undo.enter_context(mock.patch.dict(os.environ))
        undo.callback(vars(sys).update, {name: getattr(sys, name) for name in ("stdin", "stdout", "stderr", "argv")})
        undo.enter_context(
            mock.patch.object(os, "_exit", lambda code: (sys.exit if os.getpid() == pid else exit_process)(code))
        )
        # At its end a process closes all that it has open. Here, a collection of the new objects does that.
        undo.enter_context(mock.patch.object(gc, "freeze", lambda: None))
        undo.callback(gc.collect, 0)
        undo.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, signal.default_int_handler))
        signal.alarm(_TIMEOUT)
        code = _run(words, streams, cwd, env)
        assert signal.alarm(0), f"{words} timed out."
    return code


def _run(words, streams, cwd, env, prepare=None):
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
    sys.stdin, sys.stdout, sys.stderr = (
        open(number, mode, encoding="utf-8", closefd=False)  # noqa: SIM115
        for number, mode in enumerate("rww")
    )
    try:
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        if prepare:
            prepare()
        sys.argv = [str(Path(sys.executable).with_name("driftctl")), *words]
        main()
    except SystemExit as system_exit:
        return system_exit.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 70
