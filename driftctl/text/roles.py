"""What a path says about its file."""

import re

_TEST = re.compile(
    r"(?:^|/)(?:tests?|testing|specs?|__tests__|testdata|e2e|\w+Tests?)/"
    r"|(?:^|/)(?:test_[^/]*|tests?|conftest|[^/]*[._-](?:tests?|specs?)|[^/]*[a-z0-9](?:Tests?|Spec|IT))\.\w+$"
)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))
