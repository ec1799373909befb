"""Starting another driftctl process."""

import subprocess
import sys
from collections.abc import Mapping, Sequence

_children: list[subprocess.Popen[bytes]] = []


def spawn_self(
    arguments: Sequence[str] = (),
    *,
    module: str = "driftctl",
    detached: bool = False,
    stdin: int = subprocess.DEVNULL,
    stdout: int = subprocess.DEVNULL,
    stderr: int | None = None,
    pass_fds: Sequence[int] = (),
    env: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Run a module of this installation, without waiting for it. A detached process has a session of its own.

    It inherits none of the caller's pipes, because an agent client waits until each pipe of its hook is closed.
    """
    _children[:] = [child for child in _children if child.poll() is None]  # Reap zombies, for the daemon.
    # -P keeps the current directory, which is the user's project, off the import path.
    python = [sys.executable, "-P", *(["-E"] if sys.flags.ignore_environment else [])]
    child = subprocess.Popen(
        [*python, "-m", module, *arguments],
        stdin=stdin,
        stdout=stdout,
        stderr=subprocess.DEVNULL if stderr is None else stderr,
        pass_fds=pass_fds,
        env=env,
        start_new_session=detached,
    )
    _children.append(child)
    return child
