"""Which changes to the files take away what a check has shown."""

import re

from driftctl.text.roles import is_documentation

_NOTICE = re.compile(
    r"(?:^|/)(?:README|CHANGELOG|CHANGES|LICEN[SC]E|COPYING|NOTICE|AUTHORS|NOTES|TODO)(?:\.txt)?$", re.I
)
_LEFT_BY_RUNNERS = re.compile(
    r"(?:^|/)(?:htmlcov|\.nyc_output|\.hypothesis|\.gradle|test-results|[^/]*\.egg-info|target/(?:debug|release|classes))/"
    r"|(?:^|/)(?:\.coverage(?:\.[^/]*)?|(?:coverage|junit[^/]*)\.(?:xml|json|out)|lcov\.info|\.phpunit\.result\.cache)$"
    r"|\.(?:log|py[co]|o|class|gcda|gcno|tsbuildinfo)$"
)


def voids_a_check(path: str) -> bool:
    """Prose does not, nor what runners leave behind. Data and settings do: a test may read them."""
    return not (is_documentation(path) or _NOTICE.search(path) or _LEFT_BY_RUNNERS.search(path))
