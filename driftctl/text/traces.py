"""Whether some text names a file, or quotes it."""

import json
import re

_SHORTEST = 8
"""Characters. Shorter lines are in every file."""
_FEW = 1000
"""Up to this many lines are also looked for inside other lines."""
_LINE_NUMBER = re.compile(r"^(?:\d+[\t:→|-]|[+-])\s*")
_BREAK = re.compile(r"\n|\\n")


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
        return any(line in text for line in self._few)


def _spellings(text: str) -> set[str]:
    """As it is, and as a tool's input in JSON has it."""
    return {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
