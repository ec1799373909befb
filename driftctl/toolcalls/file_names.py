"""Classifies file names: which words name a file, and which changed files make a test run out of date."""

import re

from driftctl.text.path_kinds import is_documentation

_PROSE_FILE = re.compile(
    r"(?:^|/)(?:README|CHANGELOG|CHANGES|LICEN[SC]E|COPYING|NOTICE|AUTHORS|NOTES|TODO)(?:\.txt)?$", re.I
)
_RUNNER_OUTPUT = re.compile(
    r"(?:^|/)(?:htmlcov|\.nyc_output|\.hypothesis|\.gradle|test-results|[^/]*\.egg-info|target/(?:debug|release|classes))/"
    r"|(?:^|/)(?:\.coverage(?:\.[^/]*)?|(?:coverage|junit[^/]*)\.(?:xml|json|out)|lcov\.info|\.phpunit\.result\.cache)$"
    r"|\.(?:log|py[co]|o|class|gcda|gcno|tsbuildinfo)$"
)


def affects_tests(path: str) -> bool:
    """Return False for prose and test runners' output. Data and settings count, because a test may read them."""
    return not (is_documentation(path) or _PROSE_FILE.search(path) or _RUNNER_OUTPUT.search(path))


SOURCE_EXTENSIONS = frozenset(
    """py pyi ipynb js jsx mjs cjs ts tsx vue svelte go rs java kt kts scala swift c h cc cpp hpp cs rb php lua pl sh
    bash ps1 sql html css scss yaml yml toml ini cfg conf proto tf gradle dart ex exs zig graphql prisma""".split()  # noqa: SIM905
)
_OTHER_EXTENSIONS = frozenset(
    ("md", "mdx", "rst", "txt", "json", "jsonl", "xml", "csv", "tsv", "lock", "svg", "png", "jpg", "gif", "pdf")
)
_WITHOUT_LOGIC = _OTHER_EXTENSIONS | {
    *("", "yaml", "yml", "toml", "ini", "cfg", "conf", "jsonc", "properties", "env", "example", "mod", "sum", "plist"),
    *("html", "css", "scss", "sass", "less", "jpeg", "webp", "ico", "woff", "woff2", "ttf", "pen", "po"),
}
_BARE_NAMES = frozenset(("Makefile", "Dockerfile", "Gemfile", "Procfile", "Justfile", ".gitignore", ".dockerignore"))


def extension_of(path: str) -> str:
    stem, _, extension = path.rpartition("/")[2].rpartition(".")
    return extension if stem else ""


def holds_logic(path: str) -> bool:
    """Return False for settings, data, styles and images, which a check seldom covers. Unknown languages count."""
    is_dotfile = path.rpartition("/")[2].startswith(".")
    return affects_tests(path) and not is_dotfile and extension_of(path).lower() not in _WITHOUT_LOGIC


def is_file_name(word: str) -> bool:
    """Go by known extensions and names, because `os.path` and `key.pub` have a dot too."""
    return extension_of(word) in SOURCE_EXTENSIONS | _OTHER_EXTENSIONS or word.rpartition("/")[2] in _BARE_NAMES
