"""The parts of a call that may be stored: hashes, and short, redacted excerpts."""

import re
import shlex
from collections.abc import Iterable, Sequence
from hashlib import sha256
from zlib import crc32

from driftctl.model.calls import Excerpt
from driftctl.text.decoding import well_formed, with_lf
from driftctl.text.redaction import redact

_MAX_EXCERPT = 300
_REDACTED_SPAN = 16_000
"""Characters. Far more than an excerpt, so that a secret which the excerpt would cut in two is seen whole."""
_MASKED_SPAN = 1 << 18
"""Characters at each end of a result. Between them every digit is dropped, which is a hundred times faster."""
_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)"
_MASK = "\x01"
# A pattern is compiled and run only on the lines that, in lower case, have one of the strings before it.
_VOLATILE = (
    (
        ("tmp", "/var/folders/", "\\temp\\"),
        r"""(?:(?<![\w.])(?:/private)?/(?:tmp|var/folders|var/tmp)/|\\Temp\\)[^\s:'"(),]+|\btmp\w{8}\b""",
    ),
    (("pid", "pgid", "process"), r"(?i)\b(?:p?pid|pgid|process(?: id)?)\"?[ =:]{0,3}\d+"),
    (("(node:", "==", "0x"), r"\(node:\d+\)|==\d+==|\b0x[0-9a-fA-F]{6,}"),
    (
        ("request", "trace", "correlation", "span"),
        r"(?i)\b(?:request|trace|correlation|span)[ _-]?id\\?[\"']?[ =:]{1,3}\\?[\"']?[\w-]{6,}",
    ),
    (("chunk id: ",), r"(?m)^Chunk ID: \w+"),
    (("duration", "elapsed", "timestamp"), r"(?i)(?:duration|elapsed|timestamp)\w{0,12}\"?[ =:]{1,3}\d[\d.]*+(?![-:])"),
    (
        [f":{it}" for it in range(10)],
        r"(?<!\d)(?:\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*|(?<![\w:])\d\d?:\d\d(?::\d\d[\d.,]*|\.\d+| ?[AP]M))",
    ),
)
_DURATION = r"\d(?<![\w.]\d)\d*(?:[hm] ?\d+){0,2}(?:\.\d+)? ?(?:[mµμun]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?)\b"
"""It starts with the digit, which lets the search skip other text quickly."""
_RANDOM_ID = (
    r"(?<![^\W_])(?:[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
    r"|(?=\d*+[a-f])[0-9a-f]{8,}+|\d{12,}+|(?=[a-zA-Z]*+\d)(?=[a-z\d]*+[A-Z])[a-zA-Z\d]{20,}+)(?![^\W_])"
)
"""A UUID, a hexadecimal number, a very long decimal one, or a long run of letters and digits."""


def strip_escapes(output: str) -> str:
    """Remove terminal escape sequences, and normalize line endings."""
    if "\x1b" in output:
        output = re.sub(_ESCAPE, "", output)
    return with_lf(output)


def digest(*parts: str) -> str:
    return sha256(_encode("\0".join(parts))).hexdigest()[:16]


def sample(items: Iterable[str], size: int) -> list[int]:
    """Return the smallest of the items' hashes, so that the samples of two sets overlap as the sets do."""
    return sorted({crc32(_encode(item)) >> 4 for item in items})[:size]


def name_hash(path: str) -> int:
    """Hash only the base name, because one call may give a full path, and the next a relative one."""
    return crc32(_encode(path.rstrip("/.").rpartition("/")[2]))


def mask_volatile(text: str) -> str:
    """Mask times, durations, process ids and temporary paths."""
    if len(text) > 2 * _MASKED_SPAN:
        # Cut between lines, so that a longer duration does not move the cut.
        head = text.rfind("\n", 0, _MASKED_SPAN) + 1 or _MASKED_SPAN
        tail = text.find("\n", -_MASKED_SPAN, -1) + 1 or len(text) - _MASKED_SPAN
        middle = _encode(text[head:tail]).translate(None, b"0123456789")
        return f"{mask_volatile(text[:head])}\n{sha256(middle).hexdigest()}\n{mask_volatile(text[tail:])}"
    lower, lines = text.lower(), text.split("\n")
    lower_lines = lower.split("\n")
    for markers, pattern in _VOLATILE:
        for number in {n for it in markers if it in lower for n, line in enumerate(lower_lines) if it in line}:
            lines[number] = re.sub(pattern, _MASK, lines[number])
    return re.sub(_DURATION, _MASK, "\n".join(lines))


def mask_ids(text: str) -> str:
    """Mask random ids. That suits only an error, because a new id in any other result may be what the call is for."""
    return re.sub(_RANDOM_ID, _MASK, text) if len(text) <= 2 * _MASKED_SPAN else text


def result_lines(masked_text: str) -> list[str]:
    """Return the non-empty lines sorted, because stdout and stderr interleave."""
    return sorted(filter(None, map(str.rstrip, masked_text.split("\n"))))


def start_of(text: str) -> str:
    return text[:_REDACTED_SPAN]


def redacted_start(text: str, secrets: Sequence[str] = ()) -> str:
    return redact(start_of(text), secrets)


def first_part(redacted: str) -> str:
    return well_formed(redacted.strip()[:_MAX_EXCERPT])


def last_part(text: str, secrets: Sequence[str] = ()) -> str:
    return well_formed(redact(text[-_REDACTED_SPAN:], secrets).strip()[-_MAX_EXCERPT:])


def excerpt_of_command(argv: Sequence[str], folder: str, secrets: Sequence[str] = ()) -> Excerpt:
    # Redact each word first, because quoting can split a secret, and then the line, for an option and its value.
    line = redacted_start(shlex.join(redacted_start(word, secrets) for word in argv))
    return Excerpt(digest(folder, *argv), first_part(line))


def excerpt_of_result(output: str, secrets: Sequence[str] = ()) -> Excerpt:
    """Return an excerpt whose hash ignores times, process ids, temporary paths and the order of the lines."""
    text = strip_escapes(output)
    return Excerpt(digest(*result_lines(mask_volatile(text))), last_part(text, secrets))


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
