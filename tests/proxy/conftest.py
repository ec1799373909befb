import pytest

from tests.proxied import Proxy, Upstream
from tests.sandbox import Sandbox


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """One proxy for a whole file, because it takes a second to start. A busy machine must not make it give up."""
    project = Sandbox(tmp_path_factory.mktemp("proxied"))
    project.commit({"total.py": "TOTAL = 0\n"})
    project.ctl("config", "set", "proxy.store_wait", "30s")
    with Upstream() as upstream, Proxy(project, "--upstream", upstream.url) as proxy:
        yield proxy, upstream


@pytest.fixture
def proxy(running):
    return running[0]


@pytest.fixture
def upstream(running):
    running[1].script.clear()
    running[1].seen.clear()
    return running[1]
