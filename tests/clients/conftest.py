import os

import pytest

from tests.clients.drivers import CLIENTS

# These tests need the clients and the namespaces that `make test-clients` sets up.
collect_ignore_glob = [] if os.environ.get("DRIFTCTL_CLIENTS") else ["test_*.py"]


@pytest.fixture(params=CLIENTS)
def client(request, project):
    """Yield each client's driver, in a git project with its agent hooks installed and the daemon enabled."""
    project.commit({"README.md": "# Greeter\n"})
    del project.env["DRIFTCTL_DAEMON"]
    driver = CLIENTS[request.param](project)
    project.ctl("hooks", "install", "--agent", driver.agent)
    yield driver
    project.ctl("daemon", "stop", status=None)
