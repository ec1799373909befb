"""The rules about calls, applied to one agent's run as it goes."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from importlib import import_module
from typing import Any

from driftctl.guard import file_states, standstill
from driftctl.guard.memory import Memory, Seen, remember
from driftctl.model.alarms import Alarm, Observation
from driftctl.model.kinds import Kind, Severity
from driftctl.model.settings import Settings

_REPETITIONS = (Kind.LOOP, Kind.NEAR_REPEAT, Kind.CYCLE)
"""One episode raises one alarm among these."""
_OTHERS = (Kind.SAME_FAILURE, Kind.STAGNANT_RESULT, Kind.STANDSTILL, Kind.ERROR_FREE_STREAK)


class Watcher:
    """`saved` is an earlier `to_json()`. Without it a run starts, on the state of the files named by `files`."""

    def __init__(self, settings: Settings, saved: Mapping[str, Any] | None = None, files: str = "") -> None:
        self._settings = settings
        self._memory = Memory(saved or {"files": files})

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

    def see(self, call: Observation, files: str | None = None) -> list[Alarm]:
        """The alarms that this call raises. `files` names their state after it; without that, it is inferred."""
        memory, settings = self._memory, self._settings
        memory.calls += 1
        file_states.follow(memory, call, files)
        if call.cancelled:
            return []
        polls, memory.waited = call.waits or memory.waited, call.waits
        if any(fnmatchcase(call.tool, pattern) for pattern in settings.loop_exempt_tools):
            return []
        self._add(call, polls)
        alarms = [self._follow_episode(call)]
        alarms += [detect(memory, call, settings) for detect in self._rules(_OTHERS, call).values()]
        return [alarm for alarm in alarms if alarm]

    def _rules(self, kinds: Sequence[Kind], call: Observation) -> dict[Kind, Callable[..., Any]]:
        """Those that are on and could concern this call. Each is a module, which a hook imports only then."""
        memory = self._memory
        is_known = sum(it.key == call.key for it in memory.window) > 1
        concerns = {
            Kind.LOOP: is_known,
            Kind.NEAR_REPEAT: call.failed,
            Kind.CYCLE: is_known or memory.changed_at == memory.calls,
            Kind.SAME_FAILURE: call.check is not None,
            Kind.STAGNANT_RESULT: call.failed,
        }
        chosen = (it for it in kinds if it not in self._settings.rules_off and concerns.get(it, True))
        return {it: import_module(f"driftctl.guard.{it.name.lower()}").detect for it in chosen}

    def _add(self, call: Observation, polls: bool) -> None:
        memory, settings = self._memory, self._settings
        new_lines = standstill.count_new_lines(memory, call)
        seen = Seen(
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

    def _follow_episode(self, call: Observation) -> Alarm | None:
        """An episode lasts until the files reach a new state, or a window of calls passes without a repeat."""
        memory, settings = self._memory, self._settings
        latest = memory.window[-1]
        for kind, detect in self._rules(_REPETITIONS, call).items():
            if found := detect(memory, call, settings):
                was_open, memory.repeated_at = memory.repeated_at, memory.calls
                keys = [it.key for it in found.calls if it.key]
                memory.repeated = remember(memory.repeated if was_open else [], keys, len(memory.window))
                if was_open:
                    return None
                memory.episode = found.message
                return Alarm(kind, Severity.WARNING, memory.calls, found.message, found.calls[0].number)
        if memory.repeated_at and latest.key in memory.repeated:
            if any(latest.repeats(it) for it in memory.window[:-1]):
                memory.repeated_at = memory.calls
            else:  # It gave something new, so it is worth making again.
                memory.repeated.remove(latest.key)
        if sum(it.number > memory.repeated_at for it in memory.window) >= settings.loop_window:
            memory.repeated_at = 0
        return None
