"""The rules about calls, applied to one agent's run as it goes."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from driftctl.config.settings import Settings
from driftctl.guard.rules import call_window
from driftctl.guard.rules.call_window import CallWindow, WindowEntry, remember
from driftctl.guard.rules.no_progress import (
    count_new_lines,
    detect_error_free_streak,
    detect_same_failure,
    detect_stagnant_result,
    detect_standstill,
)
from driftctl.guard.rules.repetition import detect_cycle, detect_loop, detect_near_repeat
from driftctl.model.calls import CallSummary, RuleHit
from driftctl.model.findings import Kind, Severity

_REPETITION_RULES = {Kind.LOOP: detect_loop, Kind.NEAR_REPEAT: detect_near_repeat, Kind.CYCLE: detect_cycle}
"""One episode raises one alarm among these."""
_OTHER_RULES = {
    Kind.SAME_FAILURE: detect_same_failure,
    Kind.STAGNANT_RESULT: detect_stagnant_result,
    Kind.STANDSTILL: detect_standstill,
    Kind.ERROR_FREE_STREAK: detect_error_free_streak,
}


class CallRules:
    """`saved` is an earlier `to_json()`. Without it a run starts, on the state of the files named by `files`."""

    def __init__(self, settings: Settings, saved: Mapping[str, Any] | None = None, files: str = "") -> None:
        self._settings = settings
        self._memory = CallWindow(saved or {"files": files})

    def to_json(self) -> dict[str, Any]:
        return self._memory.to_json()

    @property
    def calls(self) -> int:
        """Those that were passed over included, so that numbers match the transcript's."""
        return self._memory.calls

    @property
    def episode(self) -> str | None:
        """The message of the alarm that began the open episode."""
        return self._memory.episode if self._memory.repeated_at else None

    @property
    def has_changed_files(self) -> bool:
        return self._memory.epoch > 0

    def is_repeat(self, key: str | None, files: str | None = None) -> bool:
        """Whether a call about to be made is one that repeats in the open episode, on the same files."""
        memory = self._memory
        return bool(memory.repeated_at) and key in memory.repeated and files in (None, memory.files)

    def process_call(self, call: CallSummary, files: str | None = None) -> list[RuleHit]:
        """The alarms that this call raises. `files` names their state after it; without that, it is inferred."""
        memory, settings = self._memory, self._settings
        memory.calls += 1
        call_window.follow(memory, call, files)
        if call.cancelled:
            return []
        polls, memory.waited = call.waits or memory.waited, call.waits
        if any(fnmatchcase(call.tool, pattern) for pattern in settings.loop_exempt_tools):
            return []
        self._add(call, polls)
        alarms = [self._follow_episode(call)]
        alarms += [
            rule(memory, call, settings) for kind, rule in _OTHER_RULES.items() if kind not in settings.rules_off
        ]
        return [alarm for alarm in alarms if alarm]

    def _add(self, call: CallSummary, polls: bool) -> None:
        memory, settings = self._memory, self._settings
        new_lines = count_new_lines(memory, call)
        seen = WindowEntry(
            *(memory.calls, call.tool, call.key, call.result, call.failed, polls, memory.epoch),
            *(list(call.words), call.line_count, new_lines),
        )
        size = max(
            settings.loop_window,
            settings.loop_wait_window,
            settings.cycle_length * settings.cycle_rounds,
            settings.standstill_calls,
            settings.stagnant_inputs + 1,
        )
        memory.window = [*memory.window, seen][-size:]

    def _follow_episode(self, call: CallSummary) -> RuleHit | None:
        """An episode lasts until the files reach a new state, or a window of calls passes without a repeat."""
        memory, settings = self._memory, self._settings
        latest = memory.window[-1]
        for kind, detect in _REPETITION_RULES.items():
            if kind not in settings.rules_off and (found := detect(memory, call, settings)):
                was_open, memory.repeated_at = memory.repeated_at, memory.calls
                keys = [it.key for it in found.calls if it.key]
                memory.repeated = remember(memory.repeated if was_open else [], keys, len(memory.window))
                if was_open:
                    return None
                memory.episode = found.message
                return RuleHit(kind, Severity.WARNING, memory.calls, found.message, found.calls[0].number)
        if memory.repeated_at and latest.key in memory.repeated:
            if any(latest.repeats(it) for it in memory.window[:-1]):
                memory.repeated_at = memory.calls
            else:  # It gave something new, so it is worth making again.
                memory.repeated.remove(latest.key)
        if sum(it.number > memory.repeated_at for it in memory.window) >= settings.loop_window:
            memory.repeated_at = 0
        return None
