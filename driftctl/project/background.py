"""Handing work that is too slow for a snapshot to a detached process, which exits when it is done."""

import pickle
import subprocess
from contextlib import suppress

from driftctl.project.project import Project
from driftctl.storage import layout
from driftctl.system.errors import Busy
from driftctl.system.spawn import spawn_self


def start_background(project: Project, lock: str) -> None:
    """Start the process, unless another holds the lock that the work needs.

    It inherits the lock and keeps it while it starts up, so that no second one is started meanwhile.
    """
    with suppress(Busy, OSError), layout.locked(project.location.store, 0, lock) as descriptor:
        module = "driftctl.record.background"
        child = spawn_self(module=module, detached=True, stdin=subprocess.PIPE, pass_fds=[descriptor])
        assert child.stdin
        with child.stdin as request:
            pickle.dump((project.location, project.settings, descriptor), request)
