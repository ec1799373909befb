"""The latest calls of an agent in Python. They are queued, and the loop rules run only when a result is needed."""

import os
from collections import deque
from collections.abc import Mapping

from driftctl.config.settings import Settings
from driftctl.guard.rules.run_rules import RunRules
from driftctl.model.calls import ToolUse
from driftctl.text.redaction import secret_values
from driftctl.toolcalls.call_summary import summarize_call

MAX_CALLS = 60
_MAX_TEXT = 10_000
_MAX_FIELDS = 100


class RecentCalls:
    def __init__(self) -> None:
        self.repeats = 0
        """How many calls have continued the current loop since it was reported."""
        self._queue: deque[ToolUse] = deque(maxlen=MAX_CALLS)
        self._rules: RunRules | None = None

    def add(self, tool: str, arguments: object, result: object, *, failed: bool) -> None:
        """Queue a call as text, because the agent may change these objects later."""
        try:
            if isinstance(arguments, Mapping) and len(arguments) <= _MAX_FIELDS:
                arguments = {str(name): _text(value) for name, value in arguments.items()}
            elif arguments is not None:
                arguments = _text(arguments)
            self._queue.append(ToolUse(tool, arguments, _text(result), failed))
        except Exception:  # A call whose `repr` fails matches no other.
            self._queue.append(ToolUse(tool, failed=failed))

    def run_rules(self, settings: Settings) -> list[str]:
        """Run the rules on the queued calls, and return their messages."""
        rules = self._rules = self._rules or RunRules(settings, sees_files=False)
        secrets, messages = secret_values(os.environ), []
        while self._queue:
            call = summarize_call(self._queue.popleft(), secrets)
            was_repeat = rules.calls.is_repeat(call.key)
            messages += [hit.message for hit in rules.on_call(call)]
            self.repeats = self.repeats + (was_repeat and rules.calls.is_repeat(call.key)) if rules.calls.loop else 0
        return messages

    def explanation(self) -> str | None:
        return self._rules.explanation if self._rules else None


def _text(value: object) -> str:
    is_error = isinstance(value, BaseException)
    text = value if type(value) is str else f"{type(value).__name__}: {value}" if is_error else repr(value)
    if len(text) <= _MAX_TEXT:
        return text
    # With the hash, two texts that differ only in the part that is cut still differ.
    return f"{hash(text) & 0xFFFFFFF}\n{text[: _MAX_TEXT // 2]}\n{text[-_MAX_TEXT // 2 :]}"
