"""All of the guard's rules for one run. Agent hooks, the proxy, the Python API and `audit` all use this."""

from collections.abc import Callable, Sequence

from driftctl.config.settings import Settings
from driftctl.guard.rules.call_rules import CallRules
from driftctl.guard.rules.call_window import CallWindow
from driftctl.guard.rules.message_rules import MessageRules, MessageState
from driftctl.guard.rules.timed_rules import TimedRules, TimedState
from driftctl.model.calls import CallSummary, Message, RuleHit
from driftctl.model.findings import Kind
from driftctl.model.runs import RunState


class RunRules:
    """The rules start from `state`, and `save` writes their progress back to it."""

    def __init__(self, settings: Settings, state: RunState | None = None, *, sees_files: bool = True) -> None:
        self._state = state = state or RunState()
        window = state.watcher or {"files": state.first_tree, "sees_files": sees_files}
        self.calls = CallRules(settings, CallWindow.from_json(window))
        self.messages = MessageRules(settings, MessageState(**state.dialogue or {}))
        self.timed = TimedRules(settings, TimedState(**state.timed or {}))

    def on_call(self, call: CallSummary, files: str | None = None, span: Sequence[float] = ()) -> list[RuleHit]:
        """Judge a call that has ended.

        `files` identifies the state of the files after it, if a snapshot was taken. `span` is its start and its end.
        """
        self.messages.count_call(call)
        hits = self.calls.process_call(call, files)
        self._state.alarm = hits[0].message if hits else self._state.alarm
        if span:  # The change that the agent spoke of may be outside the project.
            has_changed = self.calls.window.changed_at == self.calls.window.calls
            has_acted = call.acts and not call.failed and not call.only_reads
            self.timed.on_call(*span, is_progress=has_changed or call.writes or has_acted)
            self._state.is_check_due |= self.timed.is_due
        return hits

    def add_messages(self, messages: Sequence[Message]) -> None:
        """Save mid-run messages, to be judged with the next `on_message`."""
        self.messages.add_messages([it.text for it in messages])
        for message in messages:
            self.timed.on_message(message.text, message.time)

    def on_message(self, message: Message, exists: Callable[[str], bool], *, files_changed: bool) -> list[RuleHit]:
        self.timed.on_message(message.text, message.time)
        hits = self.messages.check_message(message.text, exists, files_changed)
        if self.messages.state.raised < 0:
            self.timed.state.signals.pop(Kind.UNBACKED_CLAIMS, None)
        self.timed.add_signals(hits)
        return hits

    def on_reasoning(self, text: str) -> list[RuleHit]:
        return self.messages.check_reasoning(text)

    @property
    def explanation(self) -> str | None:
        """Why the run may be long: the loop that it is in, or else the latest hit of a rule about calls."""
        return self.calls.loop or self._state.alarm or None

    def save(self) -> RunState:
        if self.calls.window.calls:  # Until the first call, `first_tree` may still change.
            self._state.watcher = self.calls.window.to_json()
        self._state.dialogue = vars(self.messages.state)
        self._state.timed = vars(self.timed.state)
        return self._state
