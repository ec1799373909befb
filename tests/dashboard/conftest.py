import pytest
from playwright.sync_api import expect

from tests.dashboard.running import Dashboard


@pytest.fixture
def start(project):
    """Starts a dashboard in the project. The test fails if one ends badly, or complains."""
    started = []

    def start(*args, **options):
        started.append(Dashboard(project, *args, **options))
        return started[-1]

    yield start
    for dashboard in started:
        dashboard.stop()


@pytest.fixture
def visit(browser):
    """The test fails if the page asks another server for anything, breaks its own policy, or raises an error."""
    contexts, errors = [], []
    expect.set_options(timeout=30_000)

    def visit(dashboard, **options):
        contexts.append(context := browser.new_context(**options))
        context.on("request", lambda it: it.url.startswith((dashboard.origin, "file:")) or errors.append(it.url))
        context.on("console", lambda it: "Content Security Policy" in it.text and errors.append(it.text))
        context.on("weberror", lambda it: errors.append(it.error))
        (page := context.new_page()).goto(dashboard.link)
        expect(page.locator("#connection")).to_have_text("Live")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not errors
