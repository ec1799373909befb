import os
from unittest import mock

import pytest


@pytest.fixture(autouse=True)
def inside(project, monkeypatch):
    """The API runs in this process, so this process takes the sandbox's home and folder."""
    monkeypatch.chdir(project.root)
    with mock.patch.dict(os.environ, project.env, clear=True):
        yield
