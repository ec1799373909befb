"""Detects text that names a file or quotes its content."""

import json
import re

from driftctl.text.redaction import redact

_MIN_LENGTH = 8
"""Lines with fewer characters occur in every file."""
_MAX_SUBSTRINGS = 1000
"""Up to this many lines are also searched for inside longer lines."""
_LINE_NUMBER = re.compile(r"^(?:\d+[\t:→|-]|[+-])\s*")
_BREAK = re.compile(r"\n|\\n")
_WORD = re.compile(rf"\w{{{_MIN_LENGTH},}}")
_RANDOM = re.compile(r"(?=.{12})\D*\d+[A-Za-z]\D*\d+[A-Za-z]")
_IDENTIFIER = re.compile(r"[A-Za-z]*(?:_[A-Za-z]*)+")


class QuoteMatcher:
    def __init__(self) -> None:
        self._names: set[str] = set()
        self._hashes: set[int] = set()
        self._substrings: set[str] = set()

    def add_name(self, name: str) -> None:
        self._names |= _spellings(name)

    def add_content(self, text: str) -> None:
        for line in map(str.strip, text.split("\n")):
            if len(line) >= _MIN_LENGTH and any(map(str.isalnum, line)):
                self._hashes.add(hash(line))
                if len(self._hashes) <= _MAX_SUBSTRINGS:
                    self._substrings |= _spellings(line)
        self._hashes.update(map(hash, _secret_words(text)))

    def matches(self, text: str) -> bool:
        pattern = rf"(?<![\w-])(?:{'|'.join(map(re.escape, self._names))})(?![\w-])"
        return bool(self._names and re.search(pattern, text)) or self._has_quote(text)

    def without_quotes(self, text: str) -> str:
        """Drop the lines that quote the file. Lines that only name it are kept."""
        return "\n".join(line for line in text.split("\n") if not self._has_quote(line))

    def _has_quote(self, text: str) -> bool:
        lines = {*map(str.strip, text.split("\n")), *map(str.strip, _BREAK.split(text))}
        if any(hash(it) in self._hashes for line in lines for it in (line, _LINE_NUMBER.sub("", line))):
            return True
        words = (word for line in lines for word in _WORD.findall(line))
        return any(hash(word) in self._hashes for word in words) or any(line in text for line in self._substrings)


def _secret_words(text: str) -> set[str]:
    """Return the words that look like keys or passwords, which may be quoted without the rest of their line."""
    words = set(_WORD.findall(text))
    masked = words.difference(_WORD.findall(redact(text)))
    return {it for it in words if _RANDOM.match(it) or (it in masked and not _IDENTIFIER.fullmatch(it))}


def _spellings(text: str) -> set[str]:
    """Return the text as it is, and as it would be escaped in a tool call's JSON input."""
    return {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
