import pytest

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
