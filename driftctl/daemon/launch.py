"""Starting a daemon in the background."""

import os
from typing import TYPE_CHECKING

from driftctl.daemon import pidfile, protocol
from driftctl.storage.location import Location

if TYPE_CHECKING:
    from subprocess import Popen

PIDFILE_VARIABLE = "DRIFTCTL_PIDFILE_FD"
"""Names the file descriptor on which a daemon inherits its pid file, already locked."""
_KEPT_ENV = ("PATH", "HOME", "LANG", "LC_", "XDG_", "GIT_CONFIG_", "DRIFTCTL_", "TMPDIR", "LD_LIBRARY_PATH", "PYTHON")
"""Prefixes of the variables that a daemon inherits. It must not hold the API keys in an agent hook's environment."""


def daemon_address(location: Location) -> str:
    return protocol.socket_path(str(location.store if location.store_named else location.root))


def launch(location: Location, *, stderr: int | None = None) -> "Popen[bytes] | None":
    """Start a daemon without waiting for it. Return None if there is one already, or none is allowed.

    The pid file is locked here, so that the daemon can be found and stopped at once, and no second one starts.
    """
    if not protocol.is_allowed() or pidfile.read_owner(address := daemon_address(location)):
        return None
    from driftctl.system.spawn import spawn_self

    if (descriptor := pidfile.lock_pidfile(address)) is None:
        return None
    try:
        arguments = ["daemon", "start", "--foreground", "--repo", str(location.root), *location.store_option]
        env = {name: value for name, value in os.environ.items() if name.startswith(_KEPT_ENV)}
        env[PIDFILE_VARIABLE] = str(descriptor)
        child = spawn_self(arguments, detached=True, stderr=stderr, pass_fds=[descriptor], env=env)
        pidfile.write_pidfile(descriptor, child.pid, str(location.store))
    finally:
        os.close(descriptor)
    return child
