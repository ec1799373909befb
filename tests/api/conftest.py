import os
from unittest import mock

import pytest


@pytest.fixture(autouse=True)
def sandbox_environment(project, monkeypatch):
    """The API runs in this process, so give this process the sandbox's environment and folder."""
    monkeypatch.chdir(project.root)
    with mock.patch.dict(os.environ, project.env, clear=True):
        yield
