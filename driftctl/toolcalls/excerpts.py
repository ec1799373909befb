"""What may be kept of a call: a hash, and a short, redacted excerpt.

Every hook comes through here in a new process, so patterns are compiled only for a text that may match them.
"""

import re
from collections.abc import Iterable, Sequence
from hashlib import sha256
from zlib import crc32

from driftctl.model.calls import Excerpt
from driftctl.text.decoding import well_formed
from driftctl.text.redaction import redact

_EXCERPT = 300
_REDACTED_SPAN = 16_000
"""Characters. Far more than an excerpt, so that a secret which the excerpt would cut in two is seen whole."""
_MASKED_SPAN = 1 << 18
"""Characters at each end of a result. Between them every digit is dropped, which is a hundred times faster."""
_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)"
_TEMPORARY = r"""(?:(?<![\w.])(?:/private)?/(?:tmp|var/folders|var/tmp)/|\\Temp\\)[^\s:'"(),]+|\btmp\w{8}\b"""
_MASK = "\x01"
# Each pattern, after the words of which a text must have one, in lower case, to match it.
_VOLATILE = (
    (("tmp", "temp", "/var/folders/"), _TEMPORARY),
    (("pid", "process"), r"(?i)\b(?:p?pid|pgid|process(?: id)?)\"?[ =:]{0,3}\d+"),
    (("(node:", "==", "0x"), r"\(node:\d+\)|==\d+==|\b0x[0-9a-fA-F]{6,}"),
    (("chunk id: ",), r"(?m)^Chunk ID: \w+"),
    (("duration", "elapsed", "timestamp"), r"(?i)(?:duration|elapsed|timestamp)\w{0,12}\"?[ =:]{1,3}\d[\d.]*+(?![-:])"),
    ((":",), r"(?<!\d)(?:\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*|(?<![\w:])\d\d?:\d\d(?::\d\d[\d.,]*|\.\d+| ?[AP]M))"),
    (("s", "m"), r"(?<![\w.])(?:\d+[hm] ?){0,2}\d+(?:\.\d+)? ?(?:[mµμun]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?)\b"),
)


def plain(output: str) -> str:
    """Without colours, and with plain line ends."""
    if "\x1b" in output:
        output = re.sub(_ESCAPE, "", output)
    return re.sub(r"\r+\n?", "\n", output) if "\r" in output else output


def digest(*parts: str) -> str:
    return sha256(_bytes("\0".join(parts))).hexdigest()[:16]


def sample(items: Iterable[str], size: int) -> list[int]:
    """The smallest of their hashes, so that the samples of two sets overlap as the sets do."""
    return sorted({crc32(_bytes(item)) >> 4 for item in items})[:size]


def name_hash(path: str) -> int:
    """Of its last part alone: one call may give a full path, and the next a relative one."""
    return crc32(_bytes(path.rstrip("/.").rpartition("/")[2]))


def masked(text: str) -> str:
    """Without times, durations, process ids and temporary paths."""
    if len(text) > 2 * _MASKED_SPAN:
        # Cut between lines, so that a longer duration does not move the cut.
        head = text.rfind("\n", 0, _MASKED_SPAN) + 1 or _MASKED_SPAN
        tail = text.find("\n", -_MASKED_SPAN, -1) + 1 or len(text) - _MASKED_SPAN
        middle = _bytes(text[head:tail]).translate(None, b"0123456789")
        return f"{masked(text[:head])}\n{sha256(middle).hexdigest()}\n{masked(text[tail:])}"
    lower = text.lower()
    has_digits = any(digit in text for digit in "0123456789")
    for n, (signs, pattern) in enumerate(_VOLATILE):
        if (has_digits or n == 0) and any(sign in lower for sign in signs):
            text = re.sub(pattern, _MASK, text)
    return text


def result_lines(masked_text: str) -> list[str]:
    """In an order of their own, because stdout and stderr interleave."""
    return sorted(filter(None, map(str.rstrip, masked_text.split("\n"))))


def redacted_start(text: str, secrets: Sequence[str] = ()) -> str:
    return redact(text[:_REDACTED_SPAN], secrets)


def first_part(redacted: str) -> str:
    return well_formed(redacted.strip()[:_EXCERPT])


def last_part(text: str, secrets: Sequence[str] = ()) -> str:
    return well_formed(redact(text[-_REDACTED_SPAN:], secrets).strip()[-_EXCERPT:])


def command_trace(argv: Sequence[str], folder: str, secrets: Sequence[str] = ()) -> Excerpt:
    import shlex

    # Each word first, because quoting can split a secret, and then the line, for an option and its value.
    line = redacted_start(shlex.join(redacted_start(word, secrets) for word in argv))
    return Excerpt(digest(folder, *argv), first_part(line))


def result_trace(output: str, secrets: Sequence[str] = ()) -> Excerpt:
    """The hash is the same whatever the times, process ids, temporary paths and order of the lines."""
    text = plain(output)
    return Excerpt(digest(*result_lines(masked(text))), last_part(text, secrets))


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
