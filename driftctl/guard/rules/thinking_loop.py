"""The rule for reasoning that repeats itself, within a block or from one block to the next."""

import re
from collections.abc import Sequence
from itertools import combinations

from driftctl.config.settings import Settings
from driftctl.guard.rules.claims import prose_lines
from driftctl.guard.rules.repetition import quote
from driftctl.model.calls import RuleHit
from driftctl.model.findings import Kind, Severity
from driftctl.text.redaction import redact
from driftctl.text.similarity import jaccard, sampled_jaccard
from driftctl.toolcalls.excerpts import sample

_MAX_TEXT = 100_000
_SAMPLE = 128
_LONG_LINE = 400
"""Characters. A longer line is read by sentences, since a model may repeat itself without ever ending the line."""
_SENTENCE_END = r"(?<=[.!?])\s+|(?<=。)(?=.)"
_CODE = r"^[\w.\[\]]+(?:\(.*\)| [-+|:]?= .*)$|^(?:import|from \S+ import|assert|return|def|#include) "


def in_stream(text: str, settings: Settings) -> RuleHit | None:
    """Check a block that is still streaming. Repetition is a warning, and twice as much of it is an error."""
    lines = lines_of(text)
    if not text.endswith("\n"):
        del lines[-1:]
    for severity, times in ((Severity.ERROR, 2), (Severity.WARNING, 1)):
        if message := within_block(lines, settings, times):
            return RuleHit(Kind.THINKING_LOOP, severity, 0, message)
    return None


def fingerprint(lines: Sequence[str], settings: Settings) -> list[int] | None:
    """Return a sample of the block's words, or None if the block is too short to compare."""
    prose = "\n".join(lines)
    return sample(_words(redact(prose)), _SAMPLE) if len(prose) >= settings.thinking_block_size else None


def across_blocks(blocks: Sequence[Sequence[int]], settings: Settings) -> str | None:
    if len(blocks) < max(2, settings.thinking_blocks):
        return None
    least = min(sampled_jaccard(first, second, _SAMPLE) for first, second in combinations(blocks, 2))
    if least < settings.thinking_similarity:
        return None
    return f"the last {len(blocks)} blocks of reasoning have {least:.0%} of their words in common"


def lines_of(text: str) -> list[str]:
    prose = (line for line in prose_lines(text[-_MAX_TEXT:]) if not re.match(_CODE, line))
    return [part for line in prose for part in (re.split(_SENTENCE_END, line) if len(line) > _LONG_LINE else [line])]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def within_block(lines: Sequence[str], settings: Settings, times: int = 1) -> str | None:
    # The number of a list item does not make it new.
    words = [_words(re.sub(r"^\d+[.)] ", "", line)) for line in lines]
    needed, first = max(2, settings.thinking_lines) * times, 0
    for at in range(1, len(lines)):
        if jaccard(set(words[first]), set(words[at])) < settings.thinking_similarity:
            first = at
        elif at - first + 1 >= needed:
            return f"reasoning has {needed} lines in a row like {quote(redact(lines[first]))}"
    window = settings.thinking_window * times
    keys = list(map(" ".join, words))
    for end in range(len(keys), window - 1, -max(1, window // 10)):
        if (share := (window - len(set(keys[end - window : end]))) / window) >= settings.thinking_repeated_share:
            return f"{share:.0%} of {window} lines of reasoning repeat an earlier one"
    return None
