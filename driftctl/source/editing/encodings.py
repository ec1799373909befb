"""Gives restored text the encoding and the line ends of the file that it goes into."""

import io
import tokenize
from contextlib import suppress

from driftctl.model.source import FileKind, Function
from driftctl.source.editing.syntax_members import excerpt
from driftctl.source.editing.whitespace import common_length, with_line_end
from driftctl.source.source_cache import FileVersion
from driftctl.system.errors import DriftError
from driftctl.text.decoding import as_utf8, byte_order_mark, decode_file


def transcode(old: FileVersion, function: Function, current: FileVersion, content: bytes) -> FileVersion:
    """Return the old file in the encoding of the current one, whose bytes on disk are `content`."""
    text = old.raw[excerpt(old, function)]
    if text.isascii():
        return old
    encoding = "utf_8" if byte_order_mark(content)[0] else _encoding_of(current, current.raw)
    if encoding in (None, _encoding_of(old, old.raw)):
        return old
    old_encoding = _encoding_of(old, text)
    assert encoding and old_encoding
    try:
        text.decode(old_encoding).encode(encoding)
    except UnicodeError as error:
        raise DriftError(
            f"{function.qualified} has characters that cannot be written in {encoding}, the encoding of {current.path}."
            "\nNothing was changed. Convert the file, or restore the whole file."
        ) from error
    return FileVersion(old.path, "", old.raw.decode(old_encoding, "replace").encode(encoding, "replace"), FileKind.CODE)


def apply_edit(content: bytes, before: bytes, after: bytes) -> bytes:
    """Make the same edit in a file's bytes as was made in its `FileVersion.raw`."""
    if (original := as_utf8(content)) != before:  # Its lines end in CR.
        head = common_length(before, after)
        tail = common_length(before[head:][::-1], after[head:][::-1])
        after = original[:head] + with_line_end(after[head : len(after) - tail], b"\r") + original[len(before) - tail :]
    return encode_like(after, content)


def encode_like(raw: bytes, original: bytes) -> bytes:
    """Encode UTF-8 content with the original file's byte-order mark and encoding."""
    mark, encoding = byte_order_mark(original)
    if encoding == "utf-8":
        return mark + raw
    if original.decode(encoding, "replace").encode(encoding) != original:
        raise DriftError("The file is not valid UTF-16, so it cannot be edited safely. Nothing was changed.")
    return mark + raw.decode(errors="replace").encode(encoding)


def _encoding_of(version: FileVersion, text: bytes) -> str | None:
    """Return the encoding of some of a file's text, or None if any would do. Python source declares its own."""
    if version.language == "python":
        with suppress(SyntaxError):
            declared = tokenize.detect_encoding(io.BytesIO(version.raw).readline)[0]
            if declared != "utf-8" or text.isascii():
                return declared.replace("-", "_")
    return None if text.isascii() else decode_file(text).encoding
