"""Text as people save it, and text that is safe to put on a terminal."""

import codecs
import re

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Control characters, the marks that reorder text, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def as_utf8(raw: bytes) -> bytes:
    """Without a byte-order mark, and out of UTF-16 if the mark says so."""
    if raw.startswith(_UTF16_MARKS):
        return raw.decode("utf-16", "replace").encode()
    return raw.removeprefix(codecs.BOM_UTF8)


def read_text(raw: bytes) -> str:
    """A file that a person typed, with plain line ends."""
    sample = raw[:200]
    if not raw.startswith(_UTF16_MARKS) and sample.count(0) * 3 > len(sample):
        text = raw.decode("utf-16-le" if sample[1::2].count(0) >= sample[::2].count(0) else "utf-16-be", "replace")
    else:
        try:
            text = as_utf8(raw).decode()
        except UnicodeDecodeError:
            text = raw.decode("cp1252", "replace")
    return re.sub(r"\r+\n?", "\n", text)


def printable(text: str, keep: str = "") -> str:
    """The text with every character that a terminal would act on spelt out."""

    def spell(found: re.Match[str]) -> str:
        character, point = found[0], ord(found[0])
        if character in keep:
            return character
        if 0xDC80 <= point <= 0xDCFF:
            point -= 0xDC00
        return _NAMED.get(character) or (f"\\x{point:02x}" if point < 256 else f"\\u{point:04x}")

    return _UNSAFE.sub(spell, text)


def well_formed(text: str) -> str:
    """An argument with its stray bytes replaced, so that it can be stored as text."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)
