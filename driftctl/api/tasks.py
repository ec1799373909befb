"""One run of an agent in Python, with its own count of calls and tokens."""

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
    """One run, made by `Brake.task`. Calls are counted between entering and leaving it."""

    success: bool | None
    """Set it to say whether the run was good. Left at None, it is good if it made a call and ended without error."""

    def __init__(self, brake: NamedBrake, name: str, ask: Ask | None) -> None:
        self.success = None
        self._run = InProcessRun(brake, name, ask, log)
        self._outer: Task | None = None

    @property
    def id(self) -> str:
        """The ID of the run, which `guard feedback` takes."""
        return self._run.id

    @property
    def calls(self) -> int:
        return self._run.calls

    @property
    def tokens(self) -> int | None:
        return self._run.tokens

    @property
    def limit(self) -> int | None:
        """The longest that the run may get, in calls or in tokens, whichever the brake was calibrated on."""
        return self._run.allowed

    @property
    def stopped(self) -> bool:
        return bool(self._run.stopped_because)

    def check(self) -> None:
        """Raise `Stopped` if one more call would pass the limit. It counts nothing."""
        if reason := self._run.admit_call(counts=False):
            raise Stopped(reason, self.id)

    def record(
        self, tool: str, input: object = None, result: object = "", *, failed: bool = False, tokens: int | None = None
    ) -> None:
        """Count a call that no wrapped tool made, and raise `Stopped` if it is past the limit.

        `input` and `result` are used only to explain a stop. `tokens` are those spent on deciding to make the call.
        """
        self.add_tokens(tokens)
        if self._count_call():
            self._run.add_call(tool, input, result, failed=failed)

    def add_tokens(self, tokens: int | None) -> None:
        """Count the tokens of one reply of the model. They are compared with the limit at the next call."""
        if tokens is not None:
            self._run.add_tokens(tokens)

    def bind(self, function: Callable[P, T]) -> Callable[P, T]:
        """Wrap a function so that it runs inside this task in any thread. A new thread does not inherit a task."""

        @functools.wraps(function)
        def bound(*args: P.args, **kwargs: P.kwargs) -> T:
            token = _innermost.set(self)
            try:
                return function(*args, **kwargs)
            finally:
                _innermost.reset(token)

        return bound

    def __enter__(self) -> Self:
        if self._run.has_begun:
            raise UsageError("A task is entered once. Call brake.task() again for another.")
        self._run.begin()
        outer = _innermost.get()
        while outer and not outer._run.is_open:
            outer = outer._outer
        self._outer = outer
        _innermost.set(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if _innermost.get() is self:  # A generator or a fixture may exit in a different context.
            _innermost.set(self._outer)
        self._run.end(by_itself=kind is None, success=self.success)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, trace)

    def _count_call(self) -> bool:
        """Count a call or raise `Stopped`. Return whether the call's input and result should be recorded."""
        if reason := self._run.admit_call():
            raise Stopped(reason, self.id)
        return self._run.wants_calls


def current(name: str) -> Task | None:
    """Return the innermost open task of a brake. Brakes with the same name share their tasks."""
    task = _innermost.get()
    while task and not (task._run.is_open and task._run.brake == name):
        task = task._outer
    return task
