"""Recognizing a file that is a private key, as opposed to code or documentation that mentions or embeds one."""

import json
import re
from contextlib import suppress

from driftctl.text.decoding import as_utf8

MAX_KEY_FILE = 1 << 20
"""In bytes. It leaves room for a key that is bundled with many certificates."""
_OWN_FORMATS = (b"PuTTY-User-Key-File-", b"Private-Key: (", b"RSA Private-Key: (", b"\0GITCRYPT")
_KEY = re.compile(
    rb"""^(?:
        -{4,5}\ ?BEGIN\ [A-Z0-9 ]*PRIVATE\ KEY(?:\ BLOCK)?\ ?-{4,5}
        (?: \ *[\r\n]\s* (?:[\w-]+:\ [^\n]*\n\s*)* [A-Za-z0-9+/=]+\s*$ | (?:\s|\\[rn])* [A-Za-z0-9+/]{40} )
      | AGE-SECRET-KEY-[A-Z0-9-]+\s*$
    )""",
    re.VERBOSE | re.MULTILINE,
)
# What tools write around a key: other blocks, comments, and the dumps of `openssl pkcs12` and `openssl -text`.
_KEY_FILE_LINE = re.compile(
    rb"""-{4,5}\ ?(?:BEGIN|END)\ .* | [A-Za-z0-9+/=]* | \#.* | AGE-SECRET-KEY-.* | (?:ssh|ecdsa)-.* | \s[^"'`]*
      | (?:(?:Bag|Key)\ Attributes|Certificate:|Proc-Type:|DEK-Info:|Version:|Comment:|subject=|issuer=).*""",
    re.VERBOSE,
)


def is_private_key(content: bytes) -> bool:
    """Recognize PEM, OpenSSH, PuTTY, PGP, age and git-crypt files, and the JSON key of a service account."""
    if len(content) > MAX_KEY_FILE:
        return False
    text = as_utf8(content).lstrip()
    if text.startswith(_OWN_FORMATS):
        return True
    if b"PRIVATE KEY" not in text and b"AGE-SECRET-KEY-" not in text:
        return False
    if text.startswith(b"{"):
        with suppress(ValueError, KeyError, RecursionError):
            text = str(json.loads(text)["private_key"]).encode()
    if not (key := _KEY.search(text)):
        return False
    return key.start() == 0 or all(_KEY_FILE_LINE.fullmatch(line.rstrip()) for line in text.splitlines())
