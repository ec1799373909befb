"""Whether some text names a file, or quotes it."""

import json
import re

from driftctl.text.redaction import redact

_SHORTEST = 8
"""Characters. Shorter lines are in every file."""
_FEW = 1000
"""Up to this many lines are also looked for inside other lines."""
_LINE_NUMBER = re.compile(r"^(?:\d+[\t:→|-]|[+-])\s*")
_BREAK = re.compile(r"\n|\\n")
_WORD = re.compile(rf"\w{{{_SHORTEST},}}")
_RANDOM = re.compile(r"(?=.{12})\D*\d+[A-Za-z]\D*\d+[A-Za-z]")
_IDENTIFIER = re.compile(r"[A-Za-z]*(?:_[A-Za-z]*)+")


class Traces:
    def __init__(self) -> None:
        self._names: set[str] = set()
        self._naming: re.Pattern[str] | None = None
        self._hashes: set[int] = set()
        self._few: set[str] = set()

    def add_name(self, name: str) -> None:
        self._names |= _spellings(name)
        self._naming = None

    def add_content(self, text: str) -> None:
        for line in map(str.strip, text.split("\n")):
            if len(line) >= _SHORTEST and any(map(str.isalnum, line)):
                self._hashes.add(hash(line))
                if len(self._hashes) <= _FEW:
                    self._few |= _spellings(line)
        self._hashes.update(map(hash, _secret_words(text)))

    def is_in(self, text: str) -> bool:
        if not self._naming:
            self._naming = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, self._names))})(?![\w-])")
        return bool(self._names and self._naming.search(text)) or self._quotes(text)

    def without_quotes(self, text: str) -> str:
        """Without the lines that quote it. One that only names it stays."""
        return "\n".join(line for line in text.split("\n") if not self._quotes(line))

    def _quotes(self, text: str) -> bool:
        lines = {*map(str.strip, text.split("\n")), *map(str.strip, _BREAK.split(text))}
        if any(hash(it) in self._hashes for line in lines for it in (line, _LINE_NUMBER.sub("", line))):
            return True
        words = (word for line in lines for word in _WORD.findall(line))
        return any(hash(word) in self._hashes for word in words) or any(line in text for line in self._few)


def _secret_words(text: str) -> set[str]:
    """A key or a password is passed around without the rest of its line."""
    words = set(_WORD.findall(text))
    masked = words.difference(_WORD.findall(redact(text)))
    return {it for it in words if _RANDOM.match(it) or (it in masked and not _IDENTIFIER.fullmatch(it))}


def _spellings(text: str) -> set[str]:
    """As it is, and as a tool's input in JSON has it."""
    return {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
