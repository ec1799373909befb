"""Recognizes tests, documentation, samples, migrations and platform variants by their paths."""

import re
from functools import lru_cache

_TEST = re.compile(
    r"(?:^|/)(?:[Tt]est(?:s|ing|suite|data|cases|[_-]\w+)?|specs?|__tests__|e2e|[\w.-]+(?:Tests?|[_-]tests?))/"
    r"|(?:^|/)(?:test_[^/]*|tests?|conftest|[^/]*[._-](?:tests?|specs?)|[^/]*(?:\w(?:Tests?|Spec)|[a-z]IT))\.\w+$"
)
_TEST_AFFIX = re.compile(r"^[Tt]est_?|[._-]?(?:[Tt]ests?|[Ss]pecs?)$")
_SAMPLE = re.compile(
    r"(?:^|/)(?:examples|samples|demos?|evals?|bench(?:es|marks?)?|_*fixtures_*|seeds)/|\.(?:stories|eval|bench)\.\w+$"
    r"|(?:^|/)(?:e2e|test|smoke)-[^/]*\.sh$"
)
_MIGRATION = re.compile(
    r"(?i)(?:^|/)(?:migrations?|migrate|alembic/versions)/(?:.*/)?(?:\d|v\d|[0-9a-f]{12}_|version\d)"
)
_PLATFORM = re.compile(
    r"(?i)(?<![a-z0-9])(?:linux|windows|win(?:32|64)?|darwin|mac(?:os)?|osx|unix|posix|(?:free|open|net)?bsd|solaris"
    r"|plan9|android|ios|wasm|wasi|amd64|arm(?:64)?|aarch64|x86(?:_64)?|riscv64|other)(?![a-z0-9])"
)


@lru_cache(maxsize=1024)
def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_documentation(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown", ".mdx", ".rst", ".adoc"))


def is_sample(path: str) -> bool:
    """Whether it is an example, a benchmark, a fixture or a test script. These are written to stand alone."""
    return bool(_SAMPLE.search(path))


def is_migration(path: str) -> bool:
    """Whether it is a numbered database migration, which has to stay as it is and so cannot share code."""
    return bool(_MIGRATION.search(path))


def are_platform_twins(first: str, second: str) -> bool:
    """Whether two paths differ only in a platform's name, as `size_linux.go` and `size_windows.go` do."""
    return first != second and _PLATFORM.sub("*", first) == _PLATFORM.sub("*", second)


def subject_of(path: str) -> str:
    """Return the name that a source file shares with its test: `rates` for `test_rates.py` and `RatesTest.java`."""
    folder, _, name = path.rpartition("/")
    stem = _TEST_AFFIX.sub("", name.rpartition(".")[0] or name)
    return (folder.rpartition("/")[2] if stem in ("__init__", "index", "mod") else stem).lower().strip("_")
