"""One run of an agent in Python, with a count of its own."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from types import TracebackType
from typing import ParamSpec, Self, TypeVar

from driftctl.api.logs import log
from driftctl.guard.brake.in_process_run import Ask, InProcessRun
from driftctl.guard.brake.named_brake import NamedBrake
from driftctl.system.errors import UsageError

P = ParamSpec("P")
T = TypeVar("T")

_innermost: ContextVar["Task | None"] = ContextVar("driftctl_task", default=None)


class Stopped(Exception):
    """A task has reached its limit. The message says why, and `run` is the id that `guard feedback` takes."""

    def __init__(self, reason: str, run: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.run = run


class Task:
    """What `Brake.task` gives. Calls are counted between entering and leaving it."""

    success: bool | None
    """Set it to say whether the run was good. Left at None, it is good if it made a call and ended without error."""

    def __init__(self, desk: NamedBrake, name: str, ask: Ask | None) -> None:
        self.success = None
        self._tally = InProcessRun(desk, name, ask, log)
        self._outer: Task | None = None

    @property
    def id(self) -> str:
        """The run, as `guard feedback` names it."""
        return self._tally.id

    @property
    def calls(self) -> int:
        return self._tally.calls

    @property
    def tokens(self) -> int | None:
        return self._tally.tokens

    @property
    def limit(self) -> int | None:
        """How long it may get, in calls or in tokens, whichever the brake was calibrated on."""
        return self._tally.allowed

    @property
    def stopped(self) -> bool:
        return bool(self._tally.stopped_because)

    def check(self) -> None:
        """Raise `Stopped` if one more call would pass the limit. It counts nothing."""
        if reason := self._tally.permit(counts=False):
            raise Stopped(reason, self.id)

    def record(
        self, tool: str, input: object = None, result: object = "", *, failed: bool = False, tokens: int | None = None
    ) -> None:
        """Count a call that no wrapped tool made, and raise `Stopped` if it is past the limit.

        `input` and `result` serve only to explain a stop. `tokens` are those spent on deciding to make the call.
        """
        self.add_tokens(tokens)
        if self._admit():
            self._tally.note(tool, input, result, failed=failed)

    def add_tokens(self, tokens: int | None) -> None:
        """Count the tokens of one reply of the model. They are held against the limit at the next call."""
        if tokens is not None:
            self._tally.add_tokens(tokens)

    def bind(self, function: Callable[P, T]) -> Callable[P, T]:
        """A function that runs inside this task in any thread. A new thread does not inherit a task by itself."""

        @functools.wraps(function)
        def bound(*args: P.args, **kwargs: P.kwargs) -> T:
            token = _innermost.set(self)
            try:
                return function(*args, **kwargs)
            finally:
                _innermost.reset(token)

        return bound

    def __enter__(self) -> Self:
        if self._tally.has_begun:
            raise UsageError("A task is entered once. Call brake.task() again for another.")
        self._tally.begin()
        outer = _innermost.get()
        while outer and not outer._tally.is_open:
            outer = outer._outer
        self._outer = outer
        _innermost.set(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if _innermost.get() is self:  # A generator or a fixture may leave in another context than it entered.
            _innermost.set(self._outer)
        self._tally.end(by_itself=kind is None, success=self.success)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, trace)

    def _admit(self) -> bool:
        """Counts a call. Whether its input and result are wanted."""
        if reason := self._tally.permit():
            raise Stopped(reason, self.id)
        return self._tally.wants_calls


def current(name: str) -> Task | None:
    """The innermost open task of this brake. Brakes with one name are one brake."""
    task = _innermost.get()
    while task and not (task._tally.is_open and task._tally.brake == name):
        task = task._outer
    return task
