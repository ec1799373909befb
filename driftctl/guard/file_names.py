"""Which words name a source file. `os.path` and `key.pub` have a dot too."""

SOURCE_EXTENSIONS = frozenset(
    """py pyi ipynb js jsx mjs cjs ts tsx vue svelte go rs java kt kts scala swift c h cc cpp hpp cs rb php lua pl sh
    bash ps1 sql html css scss yaml yml toml ini cfg conf proto tf gradle dart ex exs zig graphql prisma""".split()  # noqa: SIM905
)
_OTHER_EXTENSIONS = frozenset(
    ("md", "mdx", "rst", "txt", "json", "jsonl", "xml", "csv", "tsv", "lock", "svg", "png", "jpg", "gif", "pdf")
)
_BARE_NAMES = frozenset(("Makefile", "Dockerfile", "Gemfile", "Procfile", "Justfile", ".gitignore", ".dockerignore"))


def extension_of(path: str) -> str:
    stem, _, extension = path.rpartition("/")[2].rpartition(".")
    return extension if stem else ""


def is_file_name(word: str) -> bool:
    return extension_of(word) in SOURCE_EXTENSIONS | _OTHER_EXTENSIONS or word.rpartition("/")[2] in _BARE_NAMES
