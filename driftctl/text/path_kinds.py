"""Recognizes tests and documentation by their paths."""

import re

_TEST = re.compile(
    r"(?:^|/)(?:[Tt]est(?:s|ing|suite|data|cases|[_-]\w+)?|specs?|__tests__|e2e|[\w.-]+(?:Tests?|[_-]tests?))/"
    r"|(?:^|/)(?:test_[^/]*|tests?|conftest|[^/]*[._-](?:tests?|specs?)|[^/]*(?:\w(?:Tests?|Spec)|[a-z]IT))\.\w+$"
)
_TEST_AFFIX = re.compile(r"^[Tt]est_?|[._-]?(?:[Tt]ests?|[Ss]pecs?)$")


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_documentation(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown", ".mdx", ".rst", ".adoc"))


def subject_of(path: str) -> str:
    """Return the name that a source file shares with its test: `rates` for `test_rates.py` and `RatesTest.java`."""
    folder, _, name = path.rpartition("/")
    stem = _TEST_AFFIX.sub("", name.rpartition(".")[0] or name)
    return (folder.rpartition("/")[2] if stem in ("__init__", "index", "mod") else stem).lower().strip("_")
