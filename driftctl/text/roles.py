"""What a path says about its file."""

import re

_TEST = re.compile(
    r"(?:^|/)(?:[Tt]est(?:s|ing|suite|data|cases|[_-]\w+)?|specs?|__tests__|e2e|[\w.-]+(?:Tests?|[_-]tests?))/"
    r"|(?:^|/)(?:test_[^/]*|tests?|conftest|[^/]*[._-](?:tests?|specs?)|[^/]*[a-z0-9](?:Tests?|Spec|IT))\.\w+$"
)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_documentation(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown", ".mdx", ".rst", ".adoc"))
