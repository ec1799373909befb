"""What may be kept of a call: a hash, and a short, redacted excerpt."""

import hashlib
import re
import shlex
from collections.abc import Sequence

from driftctl.model.calls import Trace
from driftctl.model.paths import encode
from driftctl.text.decoding import well_formed
from driftctl.text.redaction import redact

_EXCERPT = 300
_REDACTED_SPAN = 16_000
"""Characters. Far more than an excerpt, so that a secret which the excerpt would cut in two is seen whole."""
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)")
_VOLATILE = re.compile(
    r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*|\b\d\d?:\d\d:\d\d[\d.,]*"
    r"|\b\d+(?:\.\d+)? ?(?:[mµn]?s|secs?|seconds?)\b|\b(?:pid|PID)[ =:]*\d+|\b0x[0-9a-f]{6,}"
    r"|(?:/private)?/(?:tmp|var/folders|var/tmp)/\S+"
)


def plain(output: str) -> str:
    """Without colours, and with plain line ends."""
    return re.sub(r"\r+\n?", "\n", _ESCAPE.sub("", output))


def digest(*parts: str) -> str:
    return hashlib.sha256(encode("\0".join(parts))).hexdigest()[:16]


def command_trace(argv: Sequence[str], folder: str, secrets: Sequence[str] = ()) -> Trace:
    # Each word first, because quoting can split a secret, and then the line, for an option and its value.
    line = redact(shlex.join(redact(word[:_REDACTED_SPAN], secrets) for word in argv)[:_REDACTED_SPAN])
    return Trace(digest(folder, *argv), well_formed(line[:_EXCERPT]))


def result_trace(output: str, secrets: Sequence[str] = ()) -> Trace:
    """The hash is the same whatever the times, process ids, temporary paths and order of the lines."""
    text = plain(output)
    lines = sorted(_VOLATILE.sub("_", text).splitlines())
    return Trace(digest(*lines), well_formed(redact(text[-_REDACTED_SPAN:], secrets).strip()[-_EXCERPT:]))
