"""The process that `start_background` starts. Killing it loses nothing: the next snapshot starts another."""

import gc
import os
import pickle
import sys
from contextlib import closing

from driftctl.drift.analyzer import catch_up
from driftctl.notify.trigger import notify_after
from driftctl.project.deferred import complete_steps
from driftctl.project.project import Project
from driftctl.storage.error_log import log_error
from driftctl.system.errors import RetryCommand
from driftctl.system.reporter import SILENT

_NICENESS = 10


def _main() -> None:
    gc.set_threshold(200_000, 20, 100)
    location, settings, inherited_lock = pickle.load(sys.stdin.buffer)
    os.chdir("/")
    try:
        with notify_after(location), closing(Project(location, settings, SILENT)) as project:
            project.reopens = False  # With settings that are out of date, it would throw the new index away.
            os.close(inherited_lock)
            complete_steps(project, wait=False)
            os.nice(_NICENESS)
            catch_up(project, in_background=True)
    except RetryCommand:
        pass
    except Exception as error:
        if location.has_store:
            log_error(location.root, error)


if __name__ == "__main__":
    _main()
