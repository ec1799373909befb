"""One Chromium for each test module. It cannot live longer, because Playwright keeps an event loop running."""

import shutil

import pytest

from fixtures.demo.play import chromium


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    with chromium() as started:
        yield started
