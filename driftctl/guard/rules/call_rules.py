"""The rules about calls, applied to one agent's run as it goes."""

from fnmatch import fnmatchcase

from driftctl.config.settings import Settings
from driftctl.guard.rules import no_progress, repetition
from driftctl.guard.rules.call_window import CallWindow, WindowEntry, append_bounded, track_files
from driftctl.model.calls import CallSummary, RuleHit
from driftctl.model.findings import Kind, Severity

_REPETITION_RULES = {
    repetition.detect_loop: Kind.LOOP,
    repetition.detect_near_repeat: Kind.NEAR_REPEAT,
    repetition.detect_call_cycle: Kind.CYCLE,
    repetition.detect_file_cycle: Kind.CYCLE,
    repetition.detect_write_cycle: Kind.CYCLE,
}
"""A loop is reported once, by the first of these that sees it."""
_OTHER_RULES = {
    no_progress.detect_same_failure: Kind.SAME_FAILURE,
    no_progress.detect_stagnant_result: Kind.STAGNANT_RESULT,
    no_progress.detect_standstill: Kind.STANDSTILL,
    no_progress.detect_error_free_streak: Kind.ERROR_FREE_STREAK,
}


class CallRules:
    def __init__(self, settings: Settings, window: CallWindow) -> None:
        self._settings = settings
        self.window = window

    @property
    def loop(self) -> str | None:
        """The message about the loop that the run is in."""
        return self.window.episode if self.window.repeated_at else None

    def is_repeat(self, key: str | None, files: str | None = None) -> bool:
        """Whether a call that is about to be made would continue the current loop, on the same files."""
        window = self.window
        return bool(window.repeated_at) and key in window.repeated and files in (None, window.files)

    def process_call(self, call: CallSummary, files: str | None = None) -> list[RuleHit]:
        """Run the rules on a call. `files` identifies the state of the files after it, if a snapshot was taken."""
        window, settings = self.window, self._settings
        window.calls += 1  # Skipped calls count too, so that the numbers match the transcript's.
        track_files(window, call, files)
        if call.cancelled:
            return []
        polls, window.waited = call.waits or window.waited, call.waits
        if any(fnmatchcase(call.tool, pattern) for pattern in settings.loop_exempt_tools):
            return []
        self._add(call, polls)
        hits = [self._track_loop(call)]
        hits += [rule(window, call, settings) for rule, kind in _OTHER_RULES.items() if kind not in settings.rules_off]
        return [hit for hit in hits if hit]

    def _add(self, call: CallSummary, polls: bool) -> None:
        window, settings = self.window, self._settings
        new_lines = no_progress.count_new_lines(window, call)
        entry = WindowEntry(
            *(window.calls, call.tool, call.key, call.result, call.failed, polls, window.epoch),
            *(list(call.words), call.line_count, new_lines),
        )
        size = max(
            settings.loop_window,
            settings.loop_wait_window,
            settings.cycle_length * settings.cycle_rounds,
            settings.standstill_calls,
            settings.stagnant_inputs + 1,
        )
        window.entries = [*window.entries, entry][-size:]

    def _track_loop(self, call: CallSummary) -> RuleHit | None:
        """Report a new loop. It lasts until the files reach a new state, or a window passes without a repeat."""
        window, settings = self.window, self._settings
        latest = window.entries[-1]
        for detect, kind in _REPETITION_RULES.items():
            if kind not in settings.rules_off and (found := detect(window, call, settings)):
                was_open, window.repeated_at = window.repeated_at, window.calls
                keys = [it.key for it in found.calls if it.key]
                window.repeated = append_bounded(window.repeated if was_open else [], keys, len(window.entries))
                if was_open:
                    return None
                window.episode = found.message
                return RuleHit(kind, Severity.WARNING, window.calls, found.message, found.calls[0].number)
        if window.repeated_at and latest.key in window.repeated:
            if any(latest.repeats(it) for it in window.entries[:-1]):
                window.repeated_at = window.calls
            else:  # It gave something new, so it is worth making again.
                window.repeated.remove(latest.key)
        if sum(it.number > window.repeated_at for it in window.entries) >= settings.loop_window:
            window.repeated_at = 0
        return None
