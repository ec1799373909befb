"""The latest calls of a task in Python, kept as they are until the rules about loops are wanted.

The guard for one run of an agent in Python. A call costs a count in memory, and no fault gets out.
"""

import logging
import operator
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from driftctl.config.settings import Settings
from driftctl.guard.brake import limits
from driftctl.guard.brake.named_brake import NamedBrake
from driftctl.guard.brake.target import PYTHON
from driftctl.model.agent_events import Ending
from driftctl.model.calls import ToolUse
from driftctl.model.runs import LimitOffsets, Measure, RunRecord
from driftctl.storage.guard_state import Mode

if TYPE_CHECKING:
    from driftctl.guard.rules.call_rules import CallRules

KEPT = 60
_LONGEST = 10_000
_LONGEST_FIELDS = 100


class RecentCalls:
    def __init__(self) -> None:
        self.repeats = 0
        """Calls in the open episode that came after its alarm."""
        self._waiting: deque[ToolUse] = deque(maxlen=KEPT)
        self._watcher: CallRules | None = None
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
        from driftctl.guard.rules.call_rules import CallRules
        from driftctl.text.redaction import secret_values
        from driftctl.toolcalls.call_summary import observe

        watcher = self._watcher = self._watcher or CallRules(settings)
        secrets, found = secret_values(os.environ), []
        while self._waiting:
            seen = observe(self._waiting.popleft(), secrets)
            was_repeat = watcher.is_repeat(seen.key)
            found += [_without_files(it.message) for it in watcher.process_call(seen)]
            self.repeats = self.repeats + (was_repeat and watcher.is_repeat(seen.key)) if watcher.episode else 0
        self._latest = found[-1] if found else self._latest
        return found

    @property
    def loop(self) -> str | None:
        """As of the last `judge`."""
        return _without_files(it) if (it := self._watcher and self._watcher.episode) else self._latest


def _without_files(fact: str) -> str:
    """No files are watched here, so nothing may be said of them."""
    from driftctl.guard.rules.repetition import UNCHANGED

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


Ask = Callable[[str], object]
_LOOK_EVERY = 1.0
"""Seconds. This often a busy run says how far it is, and hears what the user has changed."""


class InProcessRun:
    def __init__(self, desk: NamedBrake, task: str, ask: Ask | None, log: logging.Logger, subagent: str = "") -> None:
        self.id = os.urandom(5).hex()
        self.brake = desk.site.name
        self.calls = 0
        self.tokens: int | None = None
        self.has_begun = self.is_open = False
        self.stopped_because = ""
        self._desk, self._task, self._subagent, self._ask, self._log = desk, task, subagent, ask, log
        self._orders = desk.orders()
        self._meter = LimitOffsets()
        self._trail = RecentCalls()
        self._cut_short, self._reason = False, ""
        self._is_passed_on = False
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._started, self._next_look = time.time(), 0.0

    @property
    def allowed(self) -> int | None:
        return self._meter.allowed(limit) if (limit := self._orders.limit) else None

    @property
    def wants_calls(self) -> bool:
        """Only the calls just before a stop explain it."""
        limit = self._orders.limit
        if self._orders.mode is Mode.ENFORCE or (limit and limit.measure is Measure.TOKENS):
            return True
        return limit is not None and self._meter.refuses_next(limit, self.calls + KEPT, None)

    def begin(self) -> None:
        self.has_begun = self.is_open = True
        self._started = time.time()

    def permit(self, *, counts: bool = True) -> str | None:
        """Why the next call may not be made. It is counted before it runs, so calls side by side cannot slip past."""
        with self._lock:
            try:
                is_due = time.monotonic() >= self._next_look
                if is_due:
                    self._reload_config()
                reason = self._objection()
                self.calls += counts and not reason
                if is_due:
                    self._save()
                return reason
            except Exception as error:
                self._desk.fault("let a call through", error)
                return None

    def note(self, tool: str, given: object, result: object, *, failed: bool) -> None:
        self._trail.add(tool, given, result, failed=failed)
        if self._orders.mode is Mode.ENFORCE:
            with self._lock:
                for message in self._judged():
                    self._log.warning("Run %s of the brake %r: %s.", self.id, self.brake, message)

    def add_tokens(self, tokens: int) -> None:
        try:
            if (count := operator.index(tokens)) < 0:
                raise ValueError("they are below 0")
        except Exception as error:
            self._desk.fault("passed over some tokens", error)
            return
        with self._lock:
            self.tokens = (self.tokens or 0) + count

    def end(self, *, by_itself: bool, success: object = None) -> None:
        self.is_open = False
        with self._lock:
            try:
                label = None if success is None else bool(success)
            except Exception as error:
                self._desk.fault("passed over a label", error)
                label = None
            self._save(Ending.FINISHED if by_itself else Ending.INTERRUPTED, label)
            self._trail = RecentCalls()
        self._log.debug("Run %s of the brake %r ended after %d calls.", self.id, self.brake, self.calls)

    def _reload_config(self) -> None:
        orders, self._next_look = self._desk.orders(), time.monotonic() + _LOOK_EVERY
        if orders is self._orders:
            return
        if orders.reset != self._orders.reset:
            self._meter, self._trail = LimitOffsets(self.calls, self.tokens or 0), RecentCalls()
        self._orders, self.stopped_because = orders, ""

    def _objection(self) -> str | None:
        if not self._is_over() and not self._is_looping():
            return None
        self._reload_config()  # Nobody is stopped by a limit that has just been lifted.
        if self.stopped_because:
            return self.stopped_because
        self._judged()
        if (limit := self._orders.limit) and self._is_over():
            reached = limits.fact(limit, self._meter.allowed(limit), self._trail.loop)
            further = self._meter.doubled(limit, self.calls, self.tokens)
            if self._user_approves(limits.question(reached, further.allowed(limit), limit.measure)):
                self._meter = further
                return None
            self._cut_short, self.stopped_because = True, limits.stop(reached)
        elif self._is_looping():
            self.stopped_because = f"The run is stopped: {self._trail.loop}, and it went on repeating that."
        else:
            return None
        self._reason = self.stopped_because
        self._log.warning("Run %s of the brake %r: %s", self.id, self.brake, self.stopped_because)
        self._save()
        return self.stopped_because

    def _is_over(self) -> bool:
        return (limit := self._orders.limit) is not None and self._meter.refuses_next(limit, self.calls, self.tokens)

    def _is_looping(self) -> bool:
        return self._orders.mode is Mode.ENFORCE and self._trail.repeats >= self._orders.settings.guard_refusals

    def _user_approves(self, question: str) -> bool:
        try:
            return bool(self._ask and self._ask(question))
        except Exception as error:  # As `input` does where nobody is there.
            self._desk.fault("got no answer", error)
            return False

    def _judged(self) -> list[str]:
        try:
            return self._trail.judge(self._orders.settings)
        except Exception as error:
            self._desk.fault("could not look for loops", error)
            return []

    def _save(self, ending: Ending | None = None, success: bool | None = None) -> None:
        if self._orders.is_off or os.getpid() != self._process:  # A fork has only a copy of the count.
            return
        run = RunRecord(
            *(self.id, PYTHON, self._task, self._started, time.time(), self.calls, self.tokens),
            ending=Ending.STOPPED if self._reason else ending,
            cut_short=self._cut_short,
            reason=self._reason,
            meter=self._meter,
            success=success,
            budget=self._desk.budget,
            subagent=self._subagent,
        )
        self._desk.save(run)
        if run.ending and not self._is_passed_on:
            self._is_passed_on = True
            self._desk.notify(run, run.ending, self._orders.settings)
