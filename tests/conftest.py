import pytest

from tests.sandbox import Sandbox


@pytest.fixture
def project(tmp_path):
    return Sandbox(tmp_path)
