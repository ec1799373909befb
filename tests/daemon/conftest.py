import pytest


@pytest.fixture
def served(project):
    """A project with a baseline and a daemon. `project.run(*DRIFTCTL, ...)` goes through the thin client."""
    del project.env["DRIFTCTL_DAEMON"]
    project.step({"a.txt": "1\n"})
    project.pid = project.json("daemon", "start")["pid"]
    yield project
    project.root.mkdir(exist_ok=True)
    project.ctl("daemon", "stop")
