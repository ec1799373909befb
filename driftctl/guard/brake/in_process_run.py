"""The guard for one run of an agent in Python. A call costs only a count in memory, and no error escapes."""

import logging
import operator
import os
import threading
import time
from collections.abc import Callable

from driftctl.guard.brake.limit_check import check_limit
from driftctl.guard.brake.named_brake import NamedBrake
from driftctl.guard.brake.recent_calls import MAX_CALLS, RecentCalls
from driftctl.guard.brake.target import PYTHON
from driftctl.model.agent_events import Ending
from driftctl.model.runs import LimitOffsets, Measure, RunRecord
from driftctl.storage.guard_state import Mode

Ask = Callable[[str], object]
_RELOAD_INTERVAL = 1.0
"""How often, in seconds, a busy run saves its progress and reloads the brake's settings."""


class InProcessRun:
    def __init__(self, brake: NamedBrake, task: str, ask: Ask | None, log: logging.Logger, subagent: str = "") -> None:
        self.id = os.urandom(5).hex()
        self.brake = brake.target.name
        self.calls = 0
        self.tokens: int | None = None
        self.has_begun = self.is_open = False
        self.stopped_because = ""
        self._brake, self._task, self._subagent, self._ask, self._log = brake, task, subagent, ask, log
        self._config = brake.config()
        self._offsets = LimitOffsets()
        self._recent = RecentCalls()
        self._cut_short, self._reason = False, ""
        self._has_notified = False
        self._lock = threading.RLock()
        self._pid = os.getpid()
        self._started, self._next_reload = time.time(), 0.0

    @property
    def allowed(self) -> int | None:
        return self._offsets.allowed(limit) if (limit := self._config.limit) else None

    @property
    def wants_calls(self) -> bool:
        """Whether to pass calls to `add_call`. Only the calls just before a stop are needed to explain it."""
        limit = self._config.limit
        if self._config.mode is Mode.ENFORCE or (limit and limit.measure is Measure.TOKENS):
            return True
        return limit is not None and self._offsets.refuses_next(limit, self.calls + MAX_CALLS, None)

    def begin(self) -> None:
        self.has_begun = self.is_open = True
        self._started = time.time()

    def admit_call(self, *, counts: bool = True) -> str | None:
        """Return why the next call is refused, or None. Count it now, so that parallel calls cannot pass the limit."""
        with self._lock:
            try:
                is_due = time.monotonic() >= self._next_reload
                if is_due:
                    self._reload_config()
                reason = self._refusal_reason()
                self.calls += counts and not reason
                if is_due:
                    self._save()
                return reason
            except Exception as error:
                self._brake.report_error("let a call through", error)
                return None

    def add_call(self, tool: str, arguments: object, result: object, *, failed: bool) -> None:
        self._recent.add(tool, arguments, result, failed=failed)
        if self._config.mode is Mode.ENFORCE:
            with self._lock:
                for message in self._run_rules():
                    self._log.warning("Run %s of the brake %r: %s.", self.id, self.brake, message)

    def add_tokens(self, tokens: int) -> None:
        try:
            if (count := operator.index(tokens)) < 0:
                raise ValueError("it is negative")
        except Exception as error:
            self._brake.report_error("ignored a token count", error)
            return
        with self._lock:
            self.tokens = (self.tokens or 0) + count

    def end(self, *, by_itself: bool, success: object = None) -> None:
        self.is_open = False
        with self._lock:
            label = None
            with self._brake.reporting_errors("ignored a success label"):
                label = None if success is None else bool(success)
            self._save(Ending.FINISHED if by_itself else Ending.INTERRUPTED, label)
            self._recent = RecentCalls()
        self._log.debug("Run %s of the brake %r ended after %d calls.", self.id, self.brake, self.calls)

    def _reload_config(self) -> None:
        config, self._next_reload = self._brake.config(), time.monotonic() + _RELOAD_INTERVAL
        if config is self._config:
            return
        if config.reset != self._config.reset:
            self._offsets, self._recent = LimitOffsets(self.calls, self.tokens or 0), RecentCalls()
        self._config, self.stopped_because = config, ""

    def _refusal_reason(self) -> str | None:
        if not self._is_over() and not self._is_looping():
            return None
        self._reload_config()  # The limit may just have been lifted.
        if self.stopped_because:
            return self.stopped_because
        self._run_rules()
        if over := check_limit(self._config.limit, self._offsets, self.calls, self.tokens, self._recent.explanation):
            if self._user_approves(over.question):
                self._offsets = over.extended
                return None
            self._cut_short, self.stopped_because = True, over.stop_reason
        elif self._is_looping():
            self.stopped_because = f"The run is stopped: {self._recent.explanation()}, and it went on repeating that."
        else:
            return None
        self._reason = self.stopped_because
        self._log.warning("Run %s of the brake %r: %s", self.id, self.brake, self.stopped_because)
        self._save()
        return self.stopped_because

    def _is_over(self) -> bool:
        return (limit := self._config.limit) is not None and self._offsets.refuses_next(limit, self.calls, self.tokens)

    def _is_looping(self) -> bool:
        return self._config.mode is Mode.ENFORCE and self._recent.repeats >= self._config.settings.guard_refusals

    def _user_approves(self, question: str) -> bool:
        with self._brake.reporting_errors("got no answer"):  # For example `input` with no terminal.
            return bool(self._ask and self._ask(question))
        return False

    def _run_rules(self) -> list[str]:
        with self._brake.reporting_errors("could not look for loops"):
            return self._recent.run_rules(self._config.settings)
        return []

    def _save(self, ending: Ending | None = None, success: bool | None = None) -> None:
        if self._config.is_off or os.getpid() != self._pid:  # A fork has only a copy of the count.
            return
        run = RunRecord(
            *(self.id, PYTHON, self._task, self._started, time.time(), self.calls, self.tokens),
            ending=Ending.STOPPED if self._reason else ending,
            cut_short=self._cut_short,
            reason=self._reason,
            meter=self._offsets,
            success=success,
            budget=self._brake.budget,
            subagent=self._subagent,
        )
        self._brake.save(run)
        if run.ending and not self._has_notified:
            self._has_notified = True
            with self._brake.reporting_errors("cannot send a run to alerts or export"):
                self._brake.notify(run, self._config.settings)
