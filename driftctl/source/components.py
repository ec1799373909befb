"""Finds the scripts in Vue, Svelte and Astro files."""

import re
from typing import NamedTuple

_SUFFIXES = (".vue", ".svelte", ".astro")
_FRONTMATTER = re.compile(rb"\s*(---)[ \t]*\r?\n(.*?)(?:^---|\Z)", re.DOTALL | re.MULTILINE)
_SCRIPT_OR_COMMENT = re.compile(
    rb"""<!--.*?(?:-->|\Z)|^[ \t]*(<script(?=[\s>])(?:[^>"']|"[^"]*+"|'[^']*+')*+(?<!/)>)(.*?)(?:</script\s*>|\Z)""",
    re.DOTALL | re.MULTILINE,
)
_OTHER_LANGUAGE = re.compile(rb"""\s(?:lang|type)=(?!["']?(?:[jt]sx?|module|(?:\w+/)?(?:java|type)script)\b)""")
_TYPESCRIPT = re.compile(rb"""\slang=["']?(?:ts|typescript)\b""")
_SCOPE = re.compile(rb"^---|\bsetup\b|(?<!type=[\"'])\bmodule\b")
_BLANKS = bytes(byte if byte in b"\r\n" else ord(" ") for byte in range(256))


class Script(NamedTuple):
    opening: bytes
    """The `<script>` tag, or the `---` that opens Astro's frontmatter."""
    span: range

    @property
    def scope(self) -> list[bytes]:
        """What tells it from the file's other scripts, such as `setup` or `module`."""
        return _SCOPE.findall(self.opening)

    def emptied(self) -> bytes:
        return self.opening + (b"\n---\n" if self.opening == b"---" else b"\n</script>\n")


def is_component(path: str) -> bool:
    return path.lower().endswith(_SUFFIXES)


def find_scripts(path: str, raw: bytes) -> list[Script]:
    frontmatter = _FRONTMATTER.match(raw) if path.lower().endswith(".astro") else None
    tags = _SCRIPT_OR_COMMENT.finditer(raw, frontmatter.end() if frontmatter else 0)
    found = (it for it in (frontmatter, *tags) if it and it[1] and not _OTHER_LANGUAGE.search(it[1]))
    return [Script(it[1], range(*it.span(2))) for it in found]


def has_typescript(path: str, raw: bytes) -> bool:
    return any(it.opening == b"---" or _TYPESCRIPT.search(it.opening) for it in find_scripts(path, raw))


def only_scripts(path: str, raw: bytes) -> bytes:
    """Blank out the markup and the styles. Every offset and line number stays the same."""
    result = bytearray(blank(raw))
    for span in (it.span for it in find_scripts(path, raw)):
        result[span.start : span.stop] = raw[span.start : span.stop]
    return bytes(result)


def blank(raw: bytes) -> bytes:
    """Replace everything but line ends with spaces."""
    return raw.translate(_BLANKS)
