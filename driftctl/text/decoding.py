"""Decoding files as people save them, and escaping text for a terminal."""

import codecs
import re
from typing import NamedTuple

_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_PREFERRED_ENCODINGS = {"ascii": 0, "utf_8": 0, "cp1252": 1, "latin_1": 2, "utf_16_le": 3, "utf_16_be": 3}
"""Lowest first. The library's own ranking takes a short line such as `.env*` for UTF-16. Latin-1 fits any bytes."""
_MAX_CHAOS = 2.5
"""The library's score for text that is about one third NUL characters, as UTF-16 is when read byte by byte."""
# Control characters, the marks that reorder text, and bytes that were not UTF-8.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


class Decoded(NamedTuple):
    text: str
    """The text, with LF line endings."""
    encoding: str


def decode_file(raw: bytes) -> Decoded:
    """Decode a file that a person typed: a goal, a plan, settings or ignore patterns."""
    from charset_normalizer import from_bytes

    encodings = list(_PREFERRED_ENCODINGS)
    matches = from_bytes(as_utf8(raw), cp_isolation=encodings, threshold=float("inf"), preemptive_behaviour=False)
    best = min(matches, key=lambda it: (it.chaos > _MAX_CHAOS, _PREFERRED_ENCODINGS[it.encoding], it.chaos))
    return Decoded(with_lf(str(best)), best.encoding.replace("ascii", "utf_8"))


def with_lf(text: str) -> str:
    return re.sub(r"\r+\n?", "\n", text) if "\r" in text else text


def read_text(raw: bytes) -> str:
    return decode_file(raw).text


def byte_order_mark(raw: bytes) -> tuple[bytes, str]:
    """Return a file's byte-order mark, if any, and the encoding that it declares. It is needed to rewrite the file."""
    mark = next(filter(raw.startswith, _BYTE_ORDER_MARKS), b"")
    return mark, _BYTE_ORDER_MARKS.get(mark, "utf-8")


def as_utf8(raw: bytes) -> bytes:
    """Remove the byte-order mark, and convert from UTF-16 if it says so. Other bytes stay exactly as they are."""
    mark, encoding = byte_order_mark(raw)
    return raw[len(mark) :] if encoding == "utf-8" else raw[len(mark) :].decode(encoding, "replace").encode()


def is_binary(raw: bytes) -> bool:
    """The test that git uses."""
    return b"\0" in raw[:8000]


def printable(text: str, keep: str = "") -> str:
    """Escape every character that a terminal would act on."""
    if text.isprintable():
        return text

    def spell(found: re.Match[str]) -> str:
        character, point = found[0], ord(found[0])
        if character in keep:
            return character
        if 0xDC80 <= point <= 0xDCFF:
            point -= 0xDC00
        return _NAMED.get(character) or (f"\\x{point:02x}" if point < 256 else f"\\u{point:04x}")

    return re.sub(_UNSAFE, spell, text)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which come from undecodable bytes or truncated JSON, so that the text can be stored."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)
