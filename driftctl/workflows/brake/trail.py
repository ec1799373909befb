"""The latest calls of a task in Python, kept as they are until the rules about loops are wanted."""

import os
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING

from driftctl.model.activity import ToolUse
from driftctl.model.settings import Settings

if TYPE_CHECKING:
    from driftctl.guard.watcher import Watcher

KEPT = 60
_LONGEST = 10_000
_LONGEST_FIELDS = 100


class Trail:
    def __init__(self) -> None:
        self.repeats = 0
        """Calls in the open episode that came after its alarm."""
        self._waiting: deque[ToolUse] = deque(maxlen=KEPT)
        self._watcher: Watcher | None = None
        self._latest: str | None = None

    def add(self, tool: str, given: object, result: object, *, failed: bool) -> None:
        """As text, because the agent may change these objects later. What cannot be shown matches no other call."""
        try:
            is_fields = isinstance(given, Mapping) and len(given) <= _LONGEST_FIELDS
            shown = {str(name): _text(it) for name, it in given.items()} if is_fields else _text(given)  # type: ignore[attr-defined]
            self._waiting.append(ToolUse(tool, None if given is None else shown, _text(result), failed))
        except Exception:
            self._waiting.append(ToolUse(tool, failed=failed))

    def judge(self, settings: Settings) -> list[str]:
        """Puts the waiting calls to the rules. What they found."""
        from driftctl.guard.observe import observe
        from driftctl.guard.watcher import Watcher
        from driftctl.text.redaction import secret_values

        watcher = self._watcher = self._watcher or Watcher(settings)
        secrets, found = secret_values(os.environ), []
        while self._waiting:
            seen = observe(self._waiting.popleft(), secrets)
            was_repeat = watcher.is_repeat(seen.key)
            found += [_without_files(it.message) for it in watcher.see(seen)]
            self.repeats = self.repeats + (was_repeat and watcher.is_repeat(seen.key)) if watcher.episode else 0
        self._latest = found[-1] if found else self._latest
        return found

    @property
    def loop(self) -> str | None:
        """As of the last `judge`."""
        return _without_files(it) if (it := self._watcher and self._watcher.episode) else self._latest


def _without_files(fact: str) -> str:
    """No files are watched here, so nothing may be said of them."""
    from driftctl.guard.wording import UNCHANGED

    return fact.replace(UNCHANGED, "").replace(" changed no file, and ", " were made, and ")


def _text(value: object) -> str:
    text = value if type(value) is str else f"{type(value).__name__}: {value}" if _is_error(value) else repr(value)
    # The hash stands for what is cut, so that two texts that differ only there still differ.
    return (
        text
        if len(text) <= _LONGEST
        else f"{hash(text) & 0xFFFFFFF}\n{text[: _LONGEST // 2]}\n{text[-_LONGEST // 2 :]}"
    )


def _is_error(value: object) -> bool:
    return isinstance(value, BaseException)
